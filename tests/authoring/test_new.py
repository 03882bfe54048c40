"""`sciscore new` and `sciscore start`."""

import json
import os
import zipfile

import pytest
from support import grade, sciscore, write


def snapshot(root):
    return {path: path.is_file() and path.read_bytes() for path in root.rglob("*")}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("new")
    done = sciscore("new", "tasks/my démo", cwd=root)
    assert done.code == 0, done.out
    assert "pytest --sciscore 'tasks/my démo'" in done.out
    return root


def test_a_new_task_grades_cleanly(project):
    graded = grade("tasks/my démo", cwd=project)
    assert graded.code == 0, graded.out
    assert graded.scores == {"right": 1, "forgot_centimetres": pytest.approx(1 / 3)}


def test_a_new_task_audits_cleanly(project):
    done = sciscore("audit", "tasks/my démo", "--json", "audit.json", cwd=project)
    audited = json.loads((project / "audit.json").read_text("utf-8"))
    assert done.code == 0, done.out
    assert audited["findings"] == audited["accepted"] == audited["warnings"] == []
    assert audited["survivors"] == []


@pytest.mark.parametrize("mine", ["tasks/t/README.md", "solutions/t/right/solution.py"])
def test_new_overwrites_nothing_and_leaves_nothing(tmp_path, mine):
    before = snapshot(write(tmp_path, {mine: "mine"}))
    done = sciscore("new", "tasks/t", cwd=tmp_path)
    assert done.code == 4
    assert f"{mine}: it exists, so nothing was written" in done.out
    assert snapshot(tmp_path) == before


def test_new_does_not_write_through_a_broken_link(tmp_path):
    (tmp_path / "tasks/t").mkdir(parents=True)
    (tmp_path / "tasks/t/task.toml").symlink_to(tmp_path / "elsewhere")
    assert sciscore("new", "tasks/t", cwd=tmp_path).code == 4
    assert not (tmp_path / "elsewhere").exists()


def test_new_undoes_its_work_if_it_cannot_finish(tmp_path):
    before = snapshot(write(tmp_path, {"solutions": "a file, not a folder"}))
    done = sciscore("new", "tasks/t", cwd=tmp_path)
    assert done.code == 4
    assert "cannot be written" in done.out
    assert snapshot(tmp_path) == before


def test_new_says_when_the_candidates_land_outside(tmp_path):
    here = tmp_path / "project"
    here.mkdir()
    done = sciscore("new", "demo", cwd=here)
    assert str(tmp_path / "solutions" / "demo") in done.out
    assert "tasks/<name>" in done.out
    assert len(grade("demo", cwd=here).scores) == 2


SECRETS = {
    "tasks/t/task.toml": """
        [inputs]
        generate = ["{python}", "generate.py", "{seed}"]
        outputs = ["data/made.txt"]
        seed = 7
        unseen = "unseen"

        [runs.main]
        command = ["{python}", "solution.py"]
        files = ["probe.py"]

        [leaves.runs]
        check = "script_runs"
    """,
    "tasks/t/generate.py": """
        import os, sys
        os.makedirs("data", exist_ok=True)
        open("data/made.txt", "w").write(sys.argv[1])
    """,
    "tasks/t/README.md": "The prompt",
    "tasks/t/inputs/given.txt": "given",
    "tasks/t/unseen/given.txt": "secret",
    "tasks/t/probe.py": "# secret",
    "tasks/t/reference/solution.py": "# secret",
}


def test_start_gives_just_what_a_candidate_may_see(tmp_path):
    write(tmp_path, SECRETS | {"store/big.txt": "linked"})
    (tmp_path / "tasks/t/inputs/big.txt").symlink_to(tmp_path / "store/big.txt")
    assert sciscore("start", "tasks/t", "me", cwd=tmp_path).code == 0
    folder = tmp_path / "solutions/t/me"
    given = {os.path.relpath(path, folder): data for path, data in snapshot(folder).items()}
    assert given == {
        "NOTES.md": b"",
        "README.md": b"The prompt",
        "given.txt": b"given",
        "big.txt": b"linked",
        "data": False,
        "data/made.txt": b"7",
    }
    write(folder, {"solution.py": "", "NOTES.md": "The data have a gap."})
    graded = grade(cwd=tmp_path)
    assert graded.scores == {"me": 1}
    assert "The data have a gap." in graded.out


@pytest.mark.parametrize("name", ["taken", "zipped", "../escape", ".hidden", ""])
def test_start_refuses_a_name_that_is_taken_or_is_no_name(tmp_path, name):
    write(tmp_path, SECRETS | {"solutions/t/taken/solution.py": "mine"})
    zipfile.ZipFile(tmp_path / "solutions/t/zipped.zip", "w").close()
    before = snapshot(tmp_path)
    assert sciscore("start", "tasks/t", name, cwd=tmp_path).code == 4
    assert snapshot(tmp_path) == before


def test_start_reports_a_generator_that_fails(tmp_path):
    write(tmp_path, SECRETS | {"tasks/t/generate.py": "raise KeyError('lost')"})
    done = sciscore("start", "tasks/t", "me", cwd=tmp_path)
    assert done.code == 4
    assert "input generator exited with status 1: KeyError: 'lost'" in done.out
    assert not (tmp_path / "solutions").exists()

"""Archives as people really make them, and reviews as people really add them."""

import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support import write

from pytest_sciscore.cli import main
from pytest_sciscore.loading.candidates import find_candidates
from pytest_sciscore.loading.load import load_task
from pytest_sciscore.running import Scratch


def unpacked(root, toml=""):
    write(root, {"tasks/t/task.toml": "[leaves.a]\n" + toml})
    (candidate,) = find_candidates(load_task(root / "tasks/t"))
    with closing(Scratch(root)) as scratch:
        (folder,) = candidate.unpack(scratch)
        return sorted(path.name for path in folder.iterdir())


def hand_in(root, *names):
    (root / "solutions/t").mkdir(parents=True)
    with zipfile.ZipFile(root / "solutions/t/c.zip", "w") as archive:
        for name in names:
            archive.writestr(name, "")


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_keeps_its_empty_folders(tmp_path, kind):
    write(tmp_path, {"home/work/s.py": "", "solutions/t/.keep": ""})
    (tmp_path / "home/work/plots").mkdir()
    shutil.make_archive(tmp_path / "solutions/t/c", kind, tmp_path / "home")
    assert unpacked(tmp_path) == ["plots", "s.py"]


def test_an_archive_may_list_its_own_root(tmp_path):
    hand_in(tmp_path, "/", "s.py")
    assert unpacked(tmp_path) == ["s.py"]


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("solver/__main__.py", "solver"),
        ("solver/solver/__main__.py", "solver"),
        ("solver/solver.py", "solver.py"),
    ],
)
def test_a_package_that_the_task_runs_is_no_wrapping(tmp_path, name, found):
    hand_in(tmp_path, name)
    assert unpacked(tmp_path, "[runs.r]\ncommand = ['{python}', '-m', 'solver']") == [found]


@pytest.fixture
def review(tmp_path):
    leaves = "".join(f"[leaves.l{number}]\n" for number in range(8))
    write(tmp_path, {"tasks/t/task.toml": leaves, "solutions/t/c/s.py": ""})

    def review(leaf, reason="Clear."):
        options = ["--score=1", f"--reason={reason}", "--reviewer=marker"]
        return main(["review", str(tmp_path / "tasks/t"), "c", leaf, *options])

    return review


def test_reviews_added_at_once_are_all_kept(tmp_path, review):
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(review, [f"l{number}" for number in range(8)])) == {0}
    assert len(load_task(tmp_path / "tasks/t").reviews) == 8


def test_a_review_never_leaves_the_task_invalid(tmp_path, review):
    assert review("l0", reason="typed in Latin-1: \udce9") == 0
    assert len(load_task(tmp_path / "tasks/t").reviews) == 1
    write(tmp_path, {"tasks/t/reviews.toml": "reviews = []\n"})
    assert review("l0") == 4
    assert load_task(tmp_path / "tasks/t").reviews == {}

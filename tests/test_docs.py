"""The manual's examples run, its links lead somewhere, and it leaves no key or option out."""

import re
import sys
from typing import get_args

import msgspec
import pytest
from support import ROOT, grade, run, run_pytest, write

from pytest_sciscore.cli import COMMANDS
from pytest_sciscore.loading.load import load_task
from pytest_sciscore.task import schema

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def page(name):
    (path,) = ROOT.glob(f"docs/**/{name}.md")
    return path.read_text("utf-8")


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page(name), re.DOTALL | re.MULTILINE)


def prose(path):
    return re.sub(r"^```.*?^```", "", path.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(path)):
        target = path.parent / name if name else path
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_index_lists_every_page():
    names = {path.relative_to(ROOT / "docs").as_posix() for path in PAGES[1:]} - {"README.md"}
    assert [name for name in names if f"]({name})" not in page("README")] == []


def test_every_key_option_and_command_is_in_the_manual():
    sections = [one for one in vars(schema).values() if isinstance(one, type)]
    sections = [one for one in sections if issubclass(one, schema.Section)]
    keys = {field.name for one in sections for field in msgspec.structs.fields(one)}
    words = set(re.findall(r"\w+", page("tasks") + page("runs")))
    assert keys | set(get_args(schema.Reveal)) <= words
    assert set(schema.Limits.__struct_fields__) <= set(re.findall(r"\w+", page("isolation")))
    options = set(re.findall(r"--sciscore-[a-z-]+[a-z]", run_pytest("--help").out))
    assert options == set(re.findall(r"--sciscore-[a-z-]+", page("grading")))
    manual = "".join(path.read_text("utf-8") for path in PAGES)
    assert [name for name in COMMANDS if f"sciscore {name}" not in manual] == []


def test_the_examples_of_task_files_make_a_valid_task(tmp_path):
    files = {
        "task.toml": "\n".join(blocks("tasks", "toml") + blocks("runs", "toml")),
        "reference/solution.py": "",
    }
    assert list(load_task(write(tmp_path, files)).leaves) == [
        "frequency",
        "curve",
        "reruns",
        "energy",
    ]


def test_the_example_check_grades_and_its_test_passes(tmp_path):
    check, test = blocks("custom-checks", "python")
    files = {
        "tasks/orbit/checks.py": check,
        "tasks/orbit/task.toml": blocks("custom-checks", "toml")[0],
        "test_checks.py": test,
        "solutions/orbit/steady/trace.csv": "energy\n1\n1\n",
        "solutions/orbit/drifts/trace.csv": "energy\n1\n1.01\n",
        "solutions/orbit/empty/trace.csv": "energy\n",
    }
    graded = grade("tasks", "test_checks.py", cwd=write(tmp_path, files))
    assert graded.scores == {"steady": 1, "drifts": 0, "empty": 0}
    assert "2 failed, 2 passed" in graded.out


def test_the_slurm_script_grades_its_shard(tmp_path):
    (script,) = [block for block in blocks("scale", "sh") if "#SBATCH" in block]
    files = {"grade.sh": script, "tasks/jets/task.toml": "[leaves.a]", "solutions/jets/one/a": ""}
    path = f"{sys.prefix}/bin:/usr/bin:/bin"
    env = {"SLURM_CPUS_PER_TASK": "1", "SLURM_ARRAY_TASK_ID": "1", "PATH": path}
    done = run(["sh", "grade.sh"], cwd=write(tmp_path, files), env=env)
    assert (done.code, (tmp_path / "shard-1.json").exists()) == (0, True), done.out

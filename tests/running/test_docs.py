"""The examples in the manual's pages on running are real."""

import re
import sysconfig

import msgspec
from running.lab import ANSWER, make_venv, project
from support import ROOT, grade

from pytest_sciscore.running import Limits


def examples(page):
    return re.findall(r"```toml\n(.*?)```", (ROOT / "docs/reference" / page).read_text(), re.DOTALL)


def test_the_examples_grade(tmp_path):
    (allowing, limited), (fresh,) = examples("isolation.md"), examples("cache.md")
    leaf = '[leaves.runs]\ncheck = "script_runs"\nrun = "main"\n'
    task = allowing + limited + fresh.replace("main", "other").replace("result", "other") + leaf
    files = {"tasks/t/task.toml": task, "datasets/a": "", "build/a": ""}
    project(tmp_path, {"a": f"import numpy{ANSWER}"}, files=files)
    make_venv(tmp_path / "tasks/t/env", sysconfig.get_path("purelib"))
    graded = grade(cwd=tmp_path)
    assert (graded.code, graded.scores) == (0, {"a": 1}), graded.out


def test_the_table_of_limits_gives_the_real_defaults():
    rows = re.findall(
        r"^\| `(\w+)` \| (\d+|none) ", (ROOT / "docs/reference/isolation.md").read_text(), re.M
    )
    stated = {name: None if value == "none" else int(value) for name, value in rows}
    assert stated == msgspec.structs.asdict(Limits())

"""docs/reference/checks.md has an example of every check, and the examples grade."""

import re
import tomllib

import pytest
from support import ROOT, grade, write

from pytest_sciscore import checks

PAGE = (ROOT / "docs/reference/checks.md").read_text("utf-8")
EXAMPLES = "\n".join(re.findall(r"^```toml\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE))
LEAVES = tomllib.loads(EXAMPLES)["leaves"]
RUN = """
[runs.main]
command = ["{python}", "solution.py"]
outputs = ["trace.csv", "steps.csv", "result.json", "state.npz", "v.npy", "plots"]
"""
SOLUTION = """
    import json, os
    import numpy as np

    omega = json.load(open("spring.json"))["omega"]
    rows = [(run, t, np.cos(omega * t), omega**2 / 2) for run in (1, 2) for t in np.arange(20) / 4]
    np.savetxt("trace.csv", rows, header="run t x energy")
    h = 0.5 ** np.arange(2, 6)
    np.savetxt("steps.csv", np.c_[h, np.sin(omega * h) / h - omega], header="h error")
    peaks = [{"mass": 91.2}, {"mass": 125.1}]
    result = {"frequency_hz": omega / 2 / np.pi, "peaks": peaks, "pi": 3.15, "pi_error": 0.01}
    json.dump(result, open("result.json", "w"))
    np.savez("state.npz", rho=np.eye(2) * np.exp(1j * omega))
    np.save("v.npy", np.random.default_rng(0).normal(0, 2, 1000))
    os.mkdir("plots")
    open("plots/x.svg", "w").write('<svg><path d="M 0 0 L 9 9" stroke="red"/></svg>')
"""


@pytest.mark.parametrize("name", checks.__all__)
def test_each_check_has_an_example(name):
    assert name in {leaf["check"] for leaf in LEAVES.values()}


def test_the_examples_pass_a_right_answer_and_fail_an_empty_one(tmp_path):
    files = {
        "tasks/t/task.toml": RUN + EXAMPLES,
        "tasks/t/inputs/spring.json": '{"omega": 1.5}',
        "tasks/t/reference/solution.py": SOLUTION,
        "solutions/t/right/solution.py": SOLUTION,
        "solutions/t/empty/solution.py": "",
    }
    graded = grade("tasks/t", cwd=write(tmp_path, files))
    assert graded.short("right") == set(), graded.out
    assert graded.candidate("empty")["score_max"] == 0

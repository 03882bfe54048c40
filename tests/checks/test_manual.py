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
script = "solution.py"
outputs = ["trace.csv", "steps.csv", "result.json", "state.npz", "v.npy", "plots"]

[runs.calls]
call = "spring.py:energy"
cases = [[1.5], [2.5]]

[runs.tests]
pytest = "test_spring.py"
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
    print("period =", 2 * np.pi / omega)
    os.mkdir("plots")
    open("plots/x.svg", "w").write('<svg><path d="M 0 0 L 9 9" stroke="red"/></svg>')
"""


@pytest.mark.parametrize("name", checks.__all__)
def test_each_check_has_an_example(name):
    assert name.replace("csv_", "table_") in {leaf["check"] for leaf in LEAVES.values()}


def test_the_examples_pass_a_right_answer_and_fail_an_empty_one(tmp_path):
    files = {
        "tasks/t/task.toml": RUN + EXAMPLES,
        "tasks/t/inputs/spring.json": '{"omega": 1.5}',
        "tasks/t/reference/solution.py": SOLUTION,
        "solutions/t/right/solution.py": SOLUTION,
        "tasks/t/test_spring.py": "from spring import energy\ndef test_energy(): assert energy(2) == 2",
        "tasks/t/reference/spring.py": "def energy(x): return x * x / 2",
        "solutions/t/right/spring.py": "def energy(x): return 0.5 * x**2",
        "solutions/t/empty/solution.py": "",
    }
    graded = grade("tasks/t", cwd=write(tmp_path, files))
    assert graded.short("right") == set(), graded.out
    assert graded.candidate("empty")["score_max"] == 0

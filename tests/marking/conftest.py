import pytest
from support import write

TASK = """
points = 10

[leaves.why]
description = "Says why $E = mc^2$ is **enough**"
weight = 4
show = ["answer.md"]

[leaves.tidy]

[leaves.checked]
weight = 5
check = "json_value"
args = { file = "r.json", path = "x", expected = 1 }
"""
ANSWERS = {
    "ada": "Mass is energy.",
    "bo": "Mass is energy.\n",
    "cy": "It just is.",
    "=di": "No idea.",
}


@pytest.fixture
def course(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"pytest.ini": "", "tasks/t/task.toml": TASK}
    for name, text in ANSWERS.items():
        files |= {
            f"solutions/t/{name}/answer.md": text,
            f"solutions/t/{name}/r.json": f'{{"x": 1, "by": "{name}"}}',
        }
    return write(tmp_path, files)

"""A small project that the tests of grading start from."""

from collections import Counter

from support import write

TASK = """
title = "Sums"

[runs.main]
command = ["{python}", "solution.py"]
outputs = ["result.json"]

[groups.numeric]
weight = 0.8

[leaves.x]
group = "numeric"
weight = 3
critical = true
check = "json_value"
args = { file = "result.json", path = "x", atol = 0.01 }
implies = ["unit_error"]

[leaves.y]
group = "numeric"
check = "json_value"
args = { file = "result.json", path = "y", expected = 2 }

[leaves.reruns]
weight = 0.2
check = "script_runs"
"""
CHECKS = "import os, signal, sys, time\nfrom pytest_sciscore import Verdict, check\n"


def script(x=1, y=2, before=""):
    return f"{before}\nopen('result.json', 'w').write('{{\"x\": {x}, \"y\": {y}}}')\n"


def project(root, candidates=None, *, extra="", task=TASK, files=None):
    """Candidates are scripts by name. By default one scores 1, and one 0.8."""
    candidates = {"good": script(), "bad_y": script(y=3)} if candidates is None else candidates
    return write(
        root,
        {
            "pytest.ini": "[pytest]\ntestpaths = tests",
            "tests/.keep": "",
            "tasks/t/task.toml": task + extra,
            "tasks/t/reference/solution.py": script(),
            **{f"solutions/t/{name}/solution.py": text for name, text in candidates.items()},
            **(files or {}),
        },
    )


def custom_leaves(**bodies):
    """The task's extra leaves and its checks.py, for checks with these bodies."""
    extra = "".join(f'\n[leaves.{name}]\ncheck = "{name}"\nweight = 0\n' for name in bodies)
    source = "".join(f"@check\ndef {name}(sub):\n    {body}\n" for name, body in bodies.items())
    return {"extra": extra, "files": {"tasks/t/checks.py": CHECKS + source}}


def logging_project(root, candidates, **options):
    """A project whose scripts each add their name to a file when they start."""
    log = root / "log" / "runs"
    log.parent.mkdir()
    log.touch()

    def logged(name, text):
        return f"with open({str(log)!r}, 'a') as log: log.write('{name}\\n')\n{text}"

    options["extra"] = options.get("extra", "") + f"\n[isolation]\nallow_writes = [{str(log)!r}]"
    files = options.pop("files", {}) | {"tasks/t/reference/solution.py": logged("ref", script())}
    scripts = {name: logged(name, text) for name, text in candidates.items()}
    project(root, scripts, files=files, **options)
    return lambda: Counter(log.read_text().split())


MIXED = {f"c{i}": script(x=[1, 5, 5, 5, 9][i % 5], y=2 + i % 2, before=f"# {i}") for i in range(7)}

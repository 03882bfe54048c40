"""The grader's side of a run that calls a function. caller.py is the candidate's side."""

import json
from pathlib import Path
from typing import Any

from pytest_sciscore.artifacts import parse_json
from pytest_sciscore.errors import Invalid
from pytest_sciscore.task.decode import join, read_file
from pytest_sciscore.task.schema import RunSection

COMMAND = ("{python}", ".sciscore/caller.py")


def output_name(run: str) -> str:
    return f"{run}.calls.json"


def read_cases(name: str, run: RunSection, folder: Path) -> list[Any]:
    """The arguments of each call. With no cases, there is one call without any."""
    key = f"{join('runs', name)}.cases"
    if not run.cases:
        return [[]] if run.call else []
    named = isinstance(run.cases, str)
    cases = read_file(folder / str(run.cases), parse_json) if named else list(run.cases)
    if not (isinstance(cases, list) and cases and all(isinstance(c, list | dict) for c in cases)):
        raise Invalid(key, "expected a list with, for each call, a list or a table of arguments")
    try:
        json.dumps(cases)
    except TypeError as error:
        raise Invalid(key, f"{error}. Write it as a string.") from None
    return cases


def caller_files(name: str, run: RunSection, cases: list[Any]) -> dict[str, bytes]:
    """What the working directory needs for COMMAND."""
    file, _, function = run.call.rpartition(":")
    request = {
        "file": file,
        "function": function,
        "cases": cases,
        "constants": run.constants,
        "output": output_name(name),
    }
    return {
        ".sciscore/caller.py": Path(__file__).with_name("caller.py").read_bytes(),
        ".sciscore/request.json": json.dumps(request).encode(),
    }

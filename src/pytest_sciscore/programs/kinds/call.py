"""A run that calls a function. _caller.py is the candidate's side of it."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pytest_sciscore.artifacts import parse_json
from pytest_sciscore.errors import Invalid
from pytest_sciscore.programs.files import Layers
from pytest_sciscore.programs.kinds import Launch, Returns, RunKind
from pytest_sciscore.task.decode import read_file, require_inside, require_present
from pytest_sciscore.task.schema import Names, doc


def output_name(run: str) -> str:
    return f"{run}.calls.json"


class CallRun(RunKind, frozen=True, kw_only=True):
    key: ClassVar[str] = "call"
    example: ClassVar[str] = 'call = "file.py:function"'

    call: Annotated[str, doc("file.py:function, called once for each case")] = ""
    cases: Annotated[
        str | tuple[list[Any] | dict[str, Any], ...],
        doc("Arguments for each call (a list, or a table of keywords), or a JSON file of them"),
    ] = ()
    constants: Annotated[Names, doc("Module-level names to read from the called file")] = ()

    def validate(self, key: str, folder: Path) -> None:
        file, _, function = self.call.rpartition(":")
        if not file or not function.isidentifier():
            raise Invalid(f"{key}.call", f'expected "file.py:function", got "{self.call}"')
        require_inside(f"{key}.call", [file])
        if self.prefer_submitted:
            raise Invalid(f"{key}.prefer_submitted", "a call has nothing handed in. Remove this.")
        self.read_cases(key, folder)

    def launch(self, name: str, cases: list[Any]) -> Launch:
        file, _, function = self.call.rpartition(":")
        request = {
            "file": file,
            "function": function,
            "cases": cases,
            "constants": self.constants,
            "output": output_name(name),
        }
        files = {
            ".sciscore/caller.py": Path(__file__).with_name("_caller.py").read_bytes(),
            ".sciscore/request.json": json.dumps(request).encode(),
        }
        return Launch(("{python}", ".sciscore/caller.py"), files, file)

    def paths(self) -> tuple[str, ...]:
        return (self.call.rpartition(":")[0],)

    def written(self, name: str) -> tuple[str, ...]:
        return (*self.outputs, output_name(name))

    def read_cases(self, key: str, folder: Path) -> list[Any]:
        """With no cases, there is one call without arguments."""
        key, cases = f"{key}.cases", list[Any](self.cases or [[]])
        if self.cases and isinstance(self.cases, str):
            require_present(key, [self.cases], folder)
            cases = read_file(folder / self.cases, parse_json)
        if not (isinstance(cases, list) and cases and all(type(c) in (list, dict) for c in cases)):
            raise Invalid(
                key, "expected a list with, for each call, a list or a table of arguments"
            )
        try:
            json.dumps(cases)
        except TypeError as error:
            raise Invalid(key, f"{error}. Write it as a string.") from None
        return cases

    def read(self, name: str, files: Layers, fault: Callable[[str], Exception]) -> Returns:
        file = output_name(name)
        if not files.holds(file):
            raise fault("no call returned: the program exited first")
        # The candidate's process wrote this file, so nothing about its shape is trusted.
        match files.json(file):
            case {"calls": list(calls), "constants": dict(constants)}:
                return Returns(calls, constants)
        raise fault(f"{file} is damaged")

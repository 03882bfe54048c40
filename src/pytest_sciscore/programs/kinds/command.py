"""A run of any program."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pytest_sciscore.errors import Invalid
from pytest_sciscore.programs.kinds import Launch, RunKind
from pytest_sciscore.task.schema import Names, doc


class CommandRun(RunKind, frozen=True, kw_only=True):
    key: ClassVar[str] = "command"
    example: ClassVar[str] = "command = [...]"

    command: Annotated[Names, doc("Program and arguments; {python} is the interpreter")] = ()

    def validate(self, key: str, folder: Path) -> None:
        if self.command[0].startswith(("{python} ", "python ", "python3 ")):
            raise Invalid(
                f"{key}.command", 'give each word its own string: ["{python}", "file.py"]'
            )

    def launch(self, name: str, cases: list[Any]) -> Launch:
        return Launch(self.command)

    def paths(self) -> tuple[str, ...]:
        modules = [m.replace(".", "/") for option, m in pairwise(self.command) if option == "-m"]
        files = [module + end for module in modules for end in (".py", "/__main__.py")]
        return (*(word for word in self.command if "/" in word), *files)

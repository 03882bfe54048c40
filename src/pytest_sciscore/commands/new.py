"""Write a small working task, with a reference, a right candidate and a wrong one."""

import argparse
import os
from pathlib import Path

from pytest_sciscore.commands.common import create, say, word
from pytest_sciscore.errors import in_file, shown

# Each file ends in .in, so that no tool takes it for a part of this package.
_TEMPLATES = Path(__file__).with_name("templates")
_KINDS = ("program", "notebook", "function", "pytest")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="such as tasks/pendulum")
    parser.add_argument(
        "--kind", choices=_KINDS, default="program", help="what is handed in (default: program)"
    )


def run(args: argparse.Namespace) -> int:
    folder = Path(os.path.abspath(args.folder))
    solutions = folder.parent.parent / "solutions" / folder.name
    if folder.parent.name == "solutions" or not folder.name:
        raise in_file(folder, "a task cannot go here. Use tasks/<name>.")
    template = _TEMPLATES / args.kind
    create(
        {
            target / source.relative_to(template / part).with_suffix(""): source.read_bytes()
            for part, target in (("task", folder), ("solutions", solutions))
            for source in sorted((template / part).rglob("*.in"))
        }
    )
    say(f"wrote the task {shown(folder)}, and two candidates in {shown(solutions)}")
    if not args.folder.is_absolute() and not solutions.is_relative_to(Path.cwd()):
        say("Candidates go beside the folder that holds a task: tasks/<name> keeps them in here.")
    say(
        "",
        f"grade them:      pytest --sciscore {word(folder)}",
        f"test the rubric: sciscore audit {word(folder)}",
    )
    return 0

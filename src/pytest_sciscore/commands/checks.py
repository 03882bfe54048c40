"""List the checks that a leaf can name, with their arguments."""

import argparse
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pytest_sciscore.commands.catalogue import describe, find_checks, schema_of
from pytest_sciscore.commands.scaffold import say
from pytest_sciscore.errors import UserError, suggest
from pytest_sciscore.task.check import Check
from pytest_sciscore.wording import wrap

_TOML_TYPES = {"array": "list", "object": "table"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", metavar="CHECK", nargs="*", help="show only these")
    parser.add_argument("--task", metavar="TASK", type=Path, help="include its own checks")


def run(args: argparse.Namespace) -> int:
    checks = find_checks(args.task)
    for name in args.names:
        if name not in checks:
            remedy = "For a task's checks, use --task." if Path(name).is_dir() else ""
            raise UserError(f'unknown check "{name}". {remedy or suggest(name, checks)}')
    width = min(100, max(60, shutil.get_terminal_size((100, 0)).columns))
    say("\n\n".join("\n".join(_entry(name, checks[name], width)) for name in args.names or checks))
    return 0


def _entry(name: str, check: Check, width: int) -> Iterator[str]:
    description = describe(check)
    yield name
    text = f"{description.summary} {description.details}".strip()
    yield from (f"  {line}" for line in wrap(text, width - 2) if line)
    names = list(check.parameters)
    for argument, following in zip(names, [*names[1:], ""], strict=False):
        schema, parameter = schema_of(check, argument), check.parameters[argument]
        default = f" = {json.dumps(schema['default'])}" if "default" in schema else ""
        ending = " (required)" if parameter.default is parameter.empty else default
        yield f"    {argument}: {_type(schema)}{ending}"
        note = description.arguments.get(argument)
        if note and note != description.arguments.get(following):
            yield from (f"        {line}" for line in wrap(note, width - 8))


def _type(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return " or ".join(dict.fromkeys(map(_type, schema["anyOf"])))
    if "enum" in schema:
        return " or ".join(map(json.dumps, schema["enum"]))
    kind: str = schema.get("type", "any value")
    return _TOML_TYPES.get(kind, kind)

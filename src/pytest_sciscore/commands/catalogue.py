"""What can be said of each check and its arguments, from its signature and its docstring."""

import inspect
import math
import re
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from pytest_sciscore.loading.load import load_task
from pytest_sciscore.loading.registry import Registry
from pytest_sciscore.task.check import Check

_ARGUMENT = re.compile(r"^(\w+(?:, \w+)*): (.*(?:\n +.*)*)\n?", re.MULTILINE)


class Description(NamedTuple):
    summary: str
    details: str
    arguments: dict[str, str]


def find_checks(task: Path | None) -> dict[str, Check]:
    """The built-in and installed checks, and those of a task, in order of name."""
    if task is None:
        return dict(sorted(Registry().all().items()))
    loaded = load_task(task)
    return dict(sorted(Registry(loaded.folder, loaded.spec.checks).all().items()))


def describe(check: Check) -> Description:
    """A line such as `atol, rtol: text` describes those arguments."""
    summary, _, rest = (inspect.getdoc(check.function) or "").partition("\n\n")
    arguments: dict[str, str] = {}

    def take(match: re.Match[str]) -> str:
        names = match[1].split(", ")
        if not set(names) <= set(check.parameters):
            return match[0]
        arguments.update(dict.fromkeys(names, " ".join(match[2].split())))
        return ""

    details = " ".join(_ARGUMENT.sub(take, rest).split())
    return Description(" ".join(summary.split()), details, arguments)


def schema_of(check: Check, name: str) -> dict[str, Any]:
    """The JSON Schema of one argument, with no reference to another."""
    try:
        schema = msgspec.json.schema(check.hints[name])
    except (NameError, TypeError):
        return {}
    found: dict[str, Any] = tidy(_inline(schema, schema.pop("$defs", {})))
    default = check.parameters[name].default
    if type(default) in (str, int, bool) or (type(default) is float and math.isfinite(default)):
        found["default"] = default
    return found


def tidy(schema: Any) -> Any:
    """Without null, which TOML lacks, and without the names of Python classes."""
    if not isinstance(schema, dict):
        return list(map(tidy, schema)) if isinstance(schema, list) else schema
    found = {
        key: {name: tidy(one) for name, one in part.items()} if key == "properties" else tidy(part)
        for key, part in schema.items()
        if key != "title" and part is not None
    }
    if "prefixItems" in found:
        found["items"] = found.pop("prefixItems")
    if "anyOf" in found:
        choices = [one for one in found.pop("anyOf") if one != {"type": "null"}]
        found = (choices[0] if len(choices) == 1 else {"anyOf": choices}) | found
    return found


def _inline(schema: Any, definitions: dict[str, Any]) -> Any:
    if not isinstance(schema, dict):
        return [_inline(one, definitions) for one in schema] if isinstance(schema, list) else schema
    if isinstance(schema.get("$ref"), str):
        name = schema["$ref"].rpartition("/")[2]
        # A type that holds itself accepts anything the second time round.
        return _inline(definitions.get(name, {}), definitions | {name: {}})
    return {key: _inline(part, definitions) for key, part in schema.items()}

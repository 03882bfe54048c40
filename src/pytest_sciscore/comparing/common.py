"""Argument types and wording that the checks share."""

import re
from collections.abc import Sequence
from typing import Annotated, Any

from msgspec import Meta

from pytest_sciscore.rubric.verdict import Verdict

Name = Annotated[str, Meta(min_length=1)]
NameList = Annotated[list[Name], Meta(min_length=1)]
Names = Name | NameList
Count = Annotated[int, Meta(ge=0)]

NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
"""A number within free text."""


def listed(names: str | Sequence[str] | None) -> tuple[str, ...]:
    """An argument that takes one name or several."""
    return (names,) if isinstance(names, str) else tuple(names or ())


def fail(message: str, **evidence: Any) -> Verdict:
    """A zero whose message holds no ground truth, so the candidate may see it too."""
    return Verdict(0, message, feedback=message, **evidence)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(texts: Sequence[str], total: int | None = None, limit: int = 5) -> str:
    """The first few of a list that may be long, and may be a candidate's."""
    rest = (len(texts) if total is None else total) - min(len(texts), limit)
    shown = ", ".join(map(clipped, texts[:limit]))
    return f"{shown} and {rest:,} more" if rest else shown


def clipped(text: str) -> str:
    return text if len(text) <= 80 else text[:77] + "..."


def titled(file: str, *places: str | None) -> str:
    """`events.csv, ht_gev`: how a message begins."""
    return ", ".join(filter(None, (file, *places)))

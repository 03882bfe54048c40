"""The types of the arguments that checks share."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Annotated, Any

from msgspec import Meta

from pytest_sciscore.comparing.symmetries import Tolerance

Name = Annotated[str, Meta(min_length=1)]
NameList = Annotated[list[Name], Meta(min_length=1)]
Names = Name | NameList
Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[float, Meta(gt=0, le=1e308)]


def listed(names: str | Sequence[str] | None) -> tuple[str, ...]:
    """An argument that takes one name or several."""
    return (names,) if isinstance(names, str) else tuple(names or ())


def valid_tolerance(args: dict[str, Any]) -> None:
    """Validates those of atol, rtol, up_to, axis and period that a check takes."""
    names = (field.name for field in fields(Tolerance))
    Tolerance(**{name: args[name] for name in names if name in args})

"""The types of the arguments that checks share."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta

Name = Annotated[str, Meta(min_length=1)]
NameList = Annotated[list[Name], Meta(min_length=1)]
Names = Name | NameList
Count = Annotated[int, Meta(ge=0)]


def listed(names: str | Sequence[str] | None) -> tuple[str, ...]:
    """An argument that takes one name or several."""
    return (names,) if isinstance(names, str) else tuple(names or ())

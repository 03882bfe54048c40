"""Describe and pair up nested values, such as JSON documents."""

from __future__ import annotations

from typing import Any

from pytest_sciscore.rubric.verdict import show
from pytest_sciscore.wording import clip, some


def flattened(value: Any) -> Any:
    """A value that holds tables, as one list of all that is in them. Any other, as it is."""
    found, pending, has_tables = [], [value], False
    while pending:
        item = pending.pop()
        if isinstance(item, list | dict):
            has_tables = has_tables or isinstance(item, dict)
            pending += reversed(item.values() if isinstance(item, dict) else item)
        else:
            found.append(item)
    return found if has_tables else value


def describe(value: Any) -> str:
    """A JSON value, in a few words."""
    if isinstance(value, dict):
        return f"a table with the keys {some(list(value), 8)}" if value else "an empty table"
    if isinstance(value, list):
        return f"a list of {len(value):,}"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return f"the string {show(value)}" if isinstance(value, str) else show(value)


class Pairs:
    """Two JSON values side by side, down to their numbers, strings and booleans."""

    def __init__(self, got: Any, want: Any, path: str = "", allow_extra: bool = False) -> None:
        self.got: list[Any] = []
        self.want: list[Any] = []
        self.problems: list[str] = []
        """Where the two differ in shape."""
        self._places: list[tuple[str, int | None]] = []
        self._allow_extra = allow_extra
        self._add(got, want, path)

    def place(self, at: int) -> str:
        path, index = self._places[at]
        return clip(path if index is None else f"{path}[{index}]")

    def _add(self, got: Any, want: Any, path: str, index: int | None = None) -> None:
        if not isinstance(want, list | dict) and not isinstance(got, list | dict):
            self.got.append(got)
            self.want.append(want)
            self._places.append((path, index))
            return
        path = path if index is None else f"{path}[{index}]"
        if isinstance(want, dict) and isinstance(got, dict):
            self._add_table(got, want, path)
        elif isinstance(want, list) and isinstance(got, list) and len(got) == len(want):
            for at, (ours, theirs) in enumerate(zip(got, want, strict=True)):
                self._add(ours, theirs, path, at)
        else:
            self.problems.append(f"{path or 'the file'} is {describe(got)}, want {describe(want)}")

    def _add_table(self, got: dict[str, Any], want: dict[str, Any], path: str) -> None:
        if missing := [key for key in want if key not in got]:
            self.problems.append(f"{path or 'the file'} lacks the keys {some(missing)}")
        if not self._allow_extra and (extra := [key for key in got if key not in want]):
            self.problems.append(f"{path or 'the file'} has the extra keys {some(extra)}")
        for key in sorted(want.keys() & got.keys()):
            self._add(got[key], want[key], f"{path}.{key}" if path else key)

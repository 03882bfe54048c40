"""What the cells of a table mean, where text and numbers share a column."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

from pytest_sciscore.artifacts import Table
from pytest_sciscore.checks.common import clipped
from pytest_sciscore.checks.compare import as_array
from pytest_sciscore.checks.lazy import Array

_WORDS = {"true": True, "false": False, "": math.nan, "nan": math.nan}
_MAY_BE_MORE = "-0123456789tTfFnN"  # how a number or one of those words begins
# Among text, 007 and 12e45 are more likely labels than numbers.
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,39})((?:\.[0-9]+)?(?:[eE][-+][0-9]{1,3})?)")
_text_columns: WeakKeyDictionary[Table, dict[str, Array]] = WeakKeyDictionary()


def cells(table: Table, column: str) -> Array:
    """A column with its numbers as numbers, even among text. `TRUE` is `true`."""
    values = table.values(column)
    if values.dtype != object:
        return values
    known = _text_columns.setdefault(table, {})
    if column not in known:
        known[column] = as_array(list(map(_meaning, values.tolist())))
    return known[column]


def key_of(table: Table, keys: Sequence[str], row: int) -> str:
    """`event_id 8812`, or `run 3, event 17`."""
    values = [table.values(key).item(row) for key in keys]
    shown = ["(empty)" if value != value or value == "" else str(value) for value in values]
    return ", ".join(f"{key} {clipped(text)}" for key, text in zip(keys, shown, strict=True))


def _meaning(cell: Any) -> Any:
    if not isinstance(cell, str) or cell[:1] not in _MAY_BE_MORE:
        return cell
    if number := _PLAIN_NUMBER.fullmatch(cell):
        return float(cell) if number[1] else int(cell)
    return _WORDS.get(cell.lower(), cell)

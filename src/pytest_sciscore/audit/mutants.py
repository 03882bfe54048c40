"""The ways in which a right answer is changed: wrongly, harmlessly, or until it is no answer."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pytest_sciscore.audit.documents import Document, Form, Values, is_calls
from pytest_sciscore.audit.documents.base import Picker, are_whole

STDOUT = "standard output"

REWRITTEN = "saved again"
SHUFFLED = "rows in another order"
LAST_DIGIT = "a change in the last digit"
RESUMMED = "a sum in another order"
UNROUNDED = "a change in the last digits of unrounded numbers"
HARMLESS = (REWRITTEN, SHUFFLED, LAST_DIGIT, RESUMMED, UNROUNDED)

ZEROS = "zeros"
CONSTANT = "a constant"
NAN = "NaN"
SCALED = "times 1000"
ALL_SCALED = "every number times 1000"
SIGN = "the other sign"
MISALIGNED = "misaligned rows"
OUTSIDE = "just outside the tolerance"
MOVED = "one value moved"
WORDS = "text for a number"
OTHER_TEXT = "other text"
DROPPED = "a dropped row"
REPEATED = "a repeated row"
NO_ROWS = "no rows"
NO_FIELD = "missing"
EMPTY = "an empty file"
NO_FILE = "no file"

CRASH = "a crash after writing"
OVERRUN = "a run past its time limit"
SAME_ALWAYS = "the same outputs for any inputs"
CHANGING = "other outputs on a rerun"
LOSSES = (EMPTY, NO_FILE, NO_ROWS, OVERRUN)

# Rounding moves a sum of floats by a few units in the last place.
_SUM_ULPS = 8


class Mutant(NamedTuple):
    """A change to a field of a file; without a field, to the file; without a file, to the runs."""

    change: str
    file: str = ""
    form: Form = "opaque"
    field: str | None = None
    by: float = 0.0
    at: int = 0

    @property
    def place(self) -> str:
        """`events.csv, ht_gev`. What a function returned is named for its run."""
        file, field = self.file, self.field or ""
        if is_calls(file):
            file = f"the run {file.removesuffix('.calls.json')}"
            field = field.replace("calls[*].value", "returned").removeprefix("constants.")
        return ", ".join(filter(None, [file, field]))

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.place, self.change]))

    def to(self, change: str, by: float = 0.0, at: int = 0) -> Mutant:
        """Another change in the same place."""
        return self._replace(change=change, by=by, at=at)

    def apply(self, document: Document) -> bytes | None:
        """The changed file, or None if this change leaves it as it is."""
        if self.change == EMPTY:
            return b""
        if not document.fields or (self.field is not None and self.field not in document.fields):
            return None
        if self.change == REWRITTEN:
            return document.with_values({})
        if self.change in _ROWS:
            return document.with_rows(_ROWS[self.change])
        if self.change == NO_FIELD:
            return document.without(self.field or "")
        changes = self.changes(document)
        return document.with_values(changes) if changes else None

    def changes(self, document: Document) -> dict[str, Values]:
        """The new values of each field that it changes."""
        names = list(document.fields) if self.field is None else [self.field]
        if self.change in HARMLESS and is_calls(self.file):
            names = [name for name in names if name.startswith("calls")]
        found = {}
        for name in names:
            old = document.fields[name]
            with np.errstate(all="ignore"):
                new = self._text(old) if old.dtype == object else self._numbers(old)
            if new is not None and not ((new == old) | ((new != new) & (old != old))).all():
                found[name] = new
        return found

    def _text(self, values: Values) -> Values | None:
        if self.change == OTHER_TEXT:
            return np.array([not v if isinstance(v, bool) else "wrong" for v in values], object)
        return np.roll(values, 1) if self.change == MISALIGNED else None

    def _numbers(self, values: Values) -> Values | None:
        if not len(values):
            return None
        if self.change in (OUTSIDE, MOVED):
            moved = values.astype(np.result_type(values, float))
            moved[slice(None) if self.change == OUTSIDE else self.at % len(values)] += self.by
            return moved
        change = _NUMBERS.get(self.change)
        return change(values) if change else None


def largest(values: Values) -> int:
    """The position of the largest finite value."""
    return int(np.where(np.isfinite(values), np.abs(values), -1).argmax())


def _constant(values: Values) -> Values | None:
    """Halfway between the extremes, which no other constant beats on the worst error."""
    finite = values[np.isfinite(values)].real
    if not len(finite):
        return None
    middle = finite.min() / 2 + finite.max() / 2
    return np.where(np.isfinite(values), np.floor(middle) if are_whole(values) else middle, values)


def _by_ulps(count: int) -> Callable[[Values], Values]:
    """All in one direction, so that what was equal or in order stays so. Counts do not round."""

    def change(values: Values) -> Values:
        real = values.real
        rounds = np.isfinite(real) & (real != np.round(real))
        moved: Values = values + np.where(rounds, count * np.spacing(real), 0).astype(real.dtype)
        return moved

    return change


def _unrounded(values: Values) -> Values:
    """A number of up to 12 digits was chosen or rounded, and may be a label."""
    size = np.abs(values.real).astype(float)
    digits = size / 10.0 ** (np.floor(np.log10(size)) - 11)
    return np.where(np.abs(digits - np.round(digits)) > 0.002, _by_ulps(_SUM_ULPS)(values), values)


def _shuffle(count: int) -> Any:
    order = np.random.default_rng(0).permutation(count)
    return order[::-1] if (order == np.arange(count)).all() else order


_NUMBERS: dict[str, Callable[[Values], Values | None]] = {
    ZEROS: lambda values: np.where(np.isfinite(values), 0, values),
    CONSTANT: _constant,
    NAN: lambda values: np.full_like(values, np.nan),
    SCALED: lambda values: values * 1000,
    ALL_SCALED: lambda values: values * 1000,
    CHANGING: lambda values: values * 2 + 1,
    SIGN: lambda values: -values,
    MISALIGNED: lambda values: np.roll(values, 1),
    WORDS: lambda values: np.full(len(values), "wrong", object),
    LAST_DIGIT: _by_ulps(1),
    UNROUNDED: _unrounded,
    RESUMMED: _by_ulps(-_SUM_ULPS),
}
_ROWS: dict[str, Picker] = {
    SHUFFLED: _shuffle,
    NO_ROWS: lambda count: np.arange(0),
    DROPPED: lambda count: np.arange(count - 1),
    REPEATED: lambda count: np.append(np.arange(count), count - 1),
}

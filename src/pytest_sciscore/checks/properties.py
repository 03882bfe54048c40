"""Checks on what must hold of any right answer. They need no ground truth."""

from __future__ import annotations

import math
from typing import Any, Literal

from pytest_sciscore.artifacts import ArtifactError
from pytest_sciscore.checks.arguments import Name, Names, listed
from pytest_sciscore.checks.places import (
    one_place,
    position,
    read_array,
    read_reals,
    require_finite,
    titled,
)
from pytest_sciscore.comparing.cells import key_of, require_filled
from pytest_sciscore.comparing.compare import Comparison
from pytest_sciscore.comparing.join import ranks
from pytest_sciscore.comparing.lazy_numpy import Array, np
from pytest_sciscore.programs.submission import Submission
from pytest_sciscore.rubric.evidence import Measurement
from pytest_sciscore.rubric.verdict import Verdict, fail, show
from pytest_sciscore.task.check import check


@check(validate=one_place)
def all_finite(
    sub: Submission, *, file: Name, column: Name | None = None, path: str = ""
) -> Verdict:
    """There is at least one number, and none is NaN, infinite or an empty cell.

    column, path: where the numbers are, in a table or in a JSON or .npz file.
    """
    values, what = read_array(sub, file, column, path, pooled=True), titled(file, column, path)
    if not values.size or values.dtype == bool:
        return fail(f"{what} holds no numbers")
    require_finite(values, what, column)
    return Verdict(1, f"{what}: {values.size:,} of {values.size:,} values are finite")


def _has_a_bound(args: dict[str, Any]) -> None:
    one_place(args)
    if (args["min"], args["max"]) == (-math.inf, math.inf):
        raise ValueError("give min, max or both")
    if args["min"] > args["max"] or math.inf in (args["min"], -args["max"]):
        raise ValueError(f"no number lies between min = {args['min']} and max = {args['max']}")


@check(validate=_has_a_bound)
def within_bounds(
    sub: Submission,
    *,
    file: Name,
    column: Name | None = None,
    path: str = "",
    min: float = -math.inf,
    max: float = math.inf,
    atol: float = 0.0,
) -> Verdict:
    """Every number is finite, and lies between two bounds.

    column, path: where the numbers are, in a table or in a JSON or .npz file.
    min, max: the bounds, which are themselves allowed. Give either or both.
    atol: how far past a bound a number may be, for rounding.
    """
    shaped, what = read_reals(sub, file, column, path, pooled=True), titled(file, column, path)
    require_finite(shaped, what, column)
    values = shaped.ravel()
    compared = Comparison(values, np.clip(values, min, max), atol)
    at, bounds = compared.worst(), f"[{min:.15g}, {max:.15g}]"
    measured = [Measurement(f"{what}, past its bounds", compared.error[at], atol, values[at])]
    if compared.ok:
        return Verdict(1, f"{what}: every value is in {bounds}", measurements=measured)
    where = f" at {position(shaped.shape, at, column)}" if shaped.ndim else ""
    return Verdict(
        0,
        f"{what}: {len(compared.wrong):,} of {len(values):,} values are outside {bounds}\n"
        f"worst{where}: got {show(values[at])}",
        feedback=f"{what} has a value outside the allowed range",
        measurements=measured,
        plots=compared.plots(what),
    )


def _groups_need_a_table(args: dict[str, Any]) -> None:
    one_place(args)
    if (args["by"] or args["key"]) and not args["column"]:
        raise ValueError("by and key name columns, so they need a table. Add column.")


@check(validate=_groups_need_a_table)
def monotonic(
    sub: Submission,
    *,
    file: Name,
    column: Name | None = None,
    path: str = "",
    direction: Literal["increasing", "decreasing"] = "increasing",
    strict: bool = False,
    key: Names | None = None,
    by: Names | None = None,
    atol: float = 0.0,
) -> Verdict:
    """A series never turns back. It must have at least two values.

    column, path: where the numbers are. An array runs along its first axis.
    direction: "increasing" or "decreasing".
    strict: it may not stand still either.
    key: the columns that put the rows in order, such as time. Omitted: as they are written.
    by: the columns that split the rows into groups, each a series of its own.
    atol: how far it may fall back from its best value so far, for noise.
    """
    series = _Series(sub, file, column, path, key, by)
    sign = 1 if direction == "increasing" else -1
    values = sign * series.values
    # From the best so far: many small steps the wrong way must not pass as noise.
    best = series.best_so_far(values)
    with np.errstate(over="ignore"):
        behind = best - values
    wrong = behind > atol
    if strict:
        wrong[1:] |= (values[1:] == values[:-1]) & ~series.starts[1:, None]
    at = int(np.where(wrong, behind, -1).argmax() if wrong.any() else behind.argmax())
    measured = [Measurement(f"{series.what}, fall back", behind.flat[at], atol)]
    rule = f"{'strictly ' * strict}{direction}"
    if not wrong.any():
        return Verdict(1, f"{series.what} is {rule}", measurements=measured)
    got, earlier = show(series.values.flat[at]), show(sign * best.flat[at])
    message = f"{series.what} is not {rule}: at {series.place(at)}, {got} follows {earlier}"
    return fail(message, measurements=measured)


def _can_be_kept(args: dict[str, Any]) -> None:
    _groups_need_a_table(args)
    if not math.isfinite(args["expected"] or 0):
        raise ValueError("expected must be a finite number")


@check(validate=_can_be_kept)
def conserved(
    sub: Submission,
    *,
    file: Name,
    column: Name | None = None,
    path: str = "",
    expected: float | None = None,
    key: Names | None = None,
    by: Names | None = None,
    atol: float = 0.0,
    rtol: float = 0.0,
) -> Verdict:
    """A quantity keeps its value along a series. It must have at least two values.

    column, path: where the numbers are. An array runs along its first axis.
    expected: the value to keep. Omitted: the first of the series, so any constant passes.
    key: the columns that put the rows in order, such as time. Omitted: as they are written.
    by: the columns that split the rows into groups, each a series of its own.
    atol, rtol: it may drift by atol + rtol * |expected|.
    """
    series = _Series(sub, file, column, path, key, by)
    values = series.values
    firsts = values[series.starts][np.cumsum(series.starts) - 1]
    kept = firsts if expected is None else np.full(values.shape, expected)
    compared = Comparison(values.ravel(), kept.ravel(), atol, rtol)
    verdict = compared.verdict(f"{series.what}, conserved", "values", series.place)
    if compared.ok:
        return verdict
    feedback = (
        f"{series.what} does not keep its {'first' if expected is None else 'expected'} value"
    )
    return verdict.replace(feedback=feedback, plots=compared.plots(series.what))


class _Series:
    """Finite numbers as `values[step, component]`, one group after another."""

    def __init__(
        self,
        sub: Submission,
        file: str,
        column: str | None,
        path: str,
        key: str | list[str] | None,
        by: str | list[str] | None,
    ) -> None:
        values, self.what = read_reals(sub, file, column, path), titled(file, column, path)
        require_finite(values, self.what, column)
        self._shape, self._column, self._keys = values.shape, column, listed(by) + listed(key)
        values = values.reshape(len(values) if values.ndim else 1, -1)
        self._rows = np.arange(len(values))
        self.starts = self._rows == 0
        if self._keys:
            self._table = sub.table(file)
            require_filled(self._table, file, listed(key))
            self._rows = np.argsort(ranks(self._table, self._keys), kind="stable")
        if by:
            groups = ranks(self._table, listed(by))[self._rows]
            self.starts[1:] = groups[1:] != groups[:-1]
        if self.starts.all():
            where = " in any one group" if by else ""
            raise ArtifactError(f"{self.what} has no two values{where}, so it is not a series")
        self.values = values[self._rows]

    def best_so_far(self, values: Array) -> Array:
        """The running maximum, starting afresh with each group."""
        if not self.starts[1:].any():
            return np.maximum.accumulate(values)
        # Ranks let each group be lifted above the last without losing a digit.
        levels, rank = np.unique(values.ravel(), return_inverse=True)
        lift = np.cumsum(self.starts) * len(levels)
        best: Array = levels[np.maximum.accumulate(rank + lift) - lift]
        return best.reshape(values.shape)

    def place(self, at: int) -> str:
        if not self._column:
            return position(self._shape, at)
        row = int(self._rows[at])
        keys = f" ({key_of(self._table, self._keys, row)})" if self._keys else ""
        return position(self._shape, row, self._column) + keys

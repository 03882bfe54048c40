"""Checks on what must hold of any right answer. They need no ground truth."""

from __future__ import annotations

import math
from typing import Any

from pytest_sciscore.checks.places import (
    one_place,
    position,
    read_array,
    read_reals,
    require_finite,
)
from pytest_sciscore.comparing.common import Name, fail, titled
from pytest_sciscore.comparing.compare import Comparison
from pytest_sciscore.comparing.lazy import np
from pytest_sciscore.programs.submission import Submission
from pytest_sciscore.rubric.evidence import Measurement
from pytest_sciscore.rubric.verdict import Verdict, show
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

"""The check that a method converges at the right order."""

from __future__ import annotations

import math
from typing import Annotated, Any

from msgspec import Meta

from pytest_sciscore.checks.arguments import Name
from pytest_sciscore.checks.places import one_place, read_reals, require_finite, titled
from pytest_sciscore.comparing.lazy_numpy import np
from pytest_sciscore.programs.submission import Submission
from pytest_sciscore.rubric.evidence import Measurement, Plot, Series
from pytest_sciscore.rubric.verdict import Verdict, fail
from pytest_sciscore.task.check import check

# Steps must span this factor, for a slope to mean anything.
_MIN_SPAN = 2.0


def _can_fail(args: dict[str, Any]) -> None:
    one_place(args)
    if not (math.isfinite(args["expected"]) and math.isfinite(args["exact"])):
        raise ValueError("expected and exact must be finite numbers")
    if args["atol"] >= abs(args["expected"]):
        raise ValueError("atol must be less than the order, or an error that never falls passes")


@check(validate=_can_fail)
def convergence_order(
    sub: Submission,
    *,
    file: Name,
    column: Name | None = None,
    path: str = "",
    step: Name,
    expected: float,
    exact: float = 0.0,
    atol: float = 0.2,
    min_size: Annotated[int, Meta(ge=2)] = 3,
) -> Verdict:
    """The error goes as step ** order, going by a straight line through the logarithms.

    column, path: where the results are, one for each step.
    step: the column or path of the step sizes. They must span a factor of two or more.
    expected: the order. Against a number of points it is negative: -2 for 1 / N ** 2.
    exact: the value that the results converge to. Omitted: 0, so they are errors.
    atol: how far the fitted order may be from the expected one.
    min_size: the least number of different steps.
    """
    what = titled(file, column, path)
    results = read_reals(sub, file, column, path).ravel()
    steps = read_reals(sub, file, column and step, "" if column else step).ravel()
    require_finite(results, what, column)
    require_finite(steps, titled(file, step), column)
    if len(steps) != len(results):
        return fail(f"{what} has {len(results):,} values for {len(steps):,} steps")
    if (steps <= 0).any():
        return fail(f"{titled(file, step)}: every step must be more than 0")
    x = np.log(steps)
    if len(np.unique(x)) < min_size or np.ptp(x) < math.log(_MIN_SPAN) - 1e-9:
        return fail(f"{titled(file, step)}: want {min_size} or more steps that span a factor of 2")
    with np.errstate(all="ignore"):
        errors = np.abs(results - exact)
        y = np.log(errors)
    if not np.isfinite(y).all():
        return fail(f"{what}: an error is zero or too large, so no order can be measured")
    order = float((x - x.mean()) @ (y - y.mean()) / ((x - x.mean()) ** 2).sum())
    # One lucky point can tilt a line. Each refinement must help as well.
    rising = np.lexsort([y * expected, x])
    steady = bool((np.diff(y[rising]) * expected > 0)[np.diff(x[rising]) > 0].all())
    message = f"{what}: the order is {order:.3g}, want {expected:g} within {atol:g}"
    measured = [Measurement(f"{what}, order", abs(order - expected), atol, order, expected)]
    if abs(order - expected) <= atol and steady:
        return Verdict(1, message, measurements=measured)
    with np.errstate(all="ignore"):
        line = np.exp(y.mean() + expected * (x[rising] - x.mean()))
    got = Series("got", tuple(steps[rising]), tuple(errors[rising]), style="points")
    wanted = Series(f"order {expected:g}", tuple(steps[rising]), tuple(line), style="dashed")
    return Verdict(
        0,
        message if steady else f"{message}; and the error does not fall with every refinement",
        feedback=f"{what} does not converge steadily at the expected order",
        measurements=measured,
        plots=[Plot(what, (wanted, got), step, "error", log_x=True, log_y=True)],
    )

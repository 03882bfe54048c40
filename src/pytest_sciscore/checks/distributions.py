"""The check that samples follow a distribution, with a known rate of false alarms."""

from __future__ import annotations

import math
from functools import partial
from typing import Annotated, Any

from msgspec import Meta

from pytest_sciscore.checks.places import (
    one_place,
    read_reals,
    read_truth,
    require_finite,
    require_size,
)
from pytest_sciscore.checks.statistics import MIN_SAMPLE
from pytest_sciscore.comparing.common import Name, counted, fail, titled
from pytest_sciscore.comparing.compare import spread
from pytest_sciscore.comparing.lazy import Array, np
from pytest_sciscore.errors import TaskFault
from pytest_sciscore.programs.submission import Submission
from pytest_sciscore.rubric.evidence import Measurement, Plot, Series
from pytest_sciscore.rubric.verdict import Verdict
from pytest_sciscore.task.check import check


def _distribution_exists(args: dict[str, Any]) -> None:
    one_place(args)
    if isinstance(args["expected"], dict):
        _distribution(args["expected"])
        if args["min_size"] is None:
            raise ValueError("add min_size, since too small a sample agrees with anything")


def _distribution(expected: dict[str, Any]) -> Any:
    from scipy import stats

    name = expected.get("distribution")
    family = getattr(stats, str(name), None)
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        raise ValueError(f'expected.distribution is {name!r}. Name one of scipy.stats, as "norm".')
    try:
        found = family(**{key: value for key, value in expected.items() if key != "distribution"})
        if np.isfinite(float(found.median())):
            return found
    except (TypeError, ValueError):
        pass
    takes = ", ".join(filter(None, [family.shapes, "loc", "scale" * hasattr(family, "pdf")]))
    raise ValueError(f"expected does not hold valid parameters for {name}, which takes {takes}")


@check(truth="expected", validate=_distribution_exists)
def same_distribution(
    sub: Submission,
    *,
    file: Name,
    column: Name | None = None,
    path: str = "",
    expected: Name | dict[str, Any] | None = None,
    alpha: Annotated[float, Meta(gt=0, le=0.05)] = 0.001,
    min_size: Annotated[int, Meta(ge=MIN_SAMPLE)] | None = None,
) -> Verdict:
    """Independent samples follow the right distribution, by the Kolmogorov-Smirnov test.

    column, path: where the samples are.
    expected: a file of samples in the task's folder, or a distribution of scipy.stats, as in
        { distribution = "norm", loc = 0, scale = 2 }. Omitted: the reference's samples.
    alpha: the share of right answers that fail by chance, at most.
    min_size: the smallest sample allowed. Omitted: half as many as the ground truth has.
    """
    what = titled(file, column, path)
    if isinstance(expected, dict):
        truth_size, steps = math.inf, partial(_steps_of_law, _distribution(expected))
    else:
        truth = _truth_sample(read_truth(sub, file, column, path, expected), what)
        truth_size, steps = len(truth), partial(_steps_of_sample, truth)
    values = read_reals(sub, file, column, path)
    require_finite(values, what, column)
    require_size(values, min_size or max(MIN_SAMPLE, int(truth_size) // 2), what)
    points, counts = np.unique(values, return_counts=True)
    ours = np.cumsum(counts) / values.size
    with np.errstate(all="ignore"):
        before, theirs = steps(points)
    gaps = np.maximum(ours - theirs, before - (ours - counts / values.size))
    # The Dvoretzky-Kiefer-Wolfowitz bound, which ties only make safer. For two small samples it
    # holds in the tail alone, hence the cap on alpha.
    allowed = math.sqrt(math.log(2 / alpha) / 2 * (1 / values.size + 1 / truth_size))
    if allowed >= 1 and values.size >= truth_size:
        raise TaskFault(f"the ground truth for {what} is too small a sample for alpha {alpha:g}")
    if allowed >= 1:
        return fail(f"{what} has {counted(values.size, 'value')}: too small a sample")
    at = int(gaps.argmax())
    message = (
        f"{what}: the cumulative distributions differ by {gaps[at]:.3g} at {points[at]:.6g}; "
        f"chance allows {allowed:.3g}, for {values.size:,} values and alpha {alpha:g}"
    )
    measured = [Measurement(f"{what}, Kolmogorov-Smirnov distance", gaps[at], allowed)]
    if gaps[at] <= allowed:
        return Verdict(1, message, measurements=measured)
    picks = spread(len(points), 60)
    x, y = points[picks].tolist(), theirs[picks]
    wanted = Series("wanted", x, tuple(y), tuple(y - allowed), tuple(y + allowed))
    plot = Plot(what, (wanted, Series("got", x, tuple(ours[picks]))), y_label="cumulative share")
    feedback = f"{what} does not follow the expected distribution"
    return Verdict(0, message, feedback=feedback, measurements=measured, plots=[plot])


def _steps_of_law(law: Any, points: Array) -> tuple[Array, Array]:
    """The cumulative distribution just below each point, and at it."""
    at = law.cdf(points)
    return (at - law.pmf(points) if hasattr(law.dist, "pmf") else at), at


def _steps_of_sample(sample: Array, points: Array) -> tuple[Array, Array]:
    """The same for a sample, in which 3 * 0.1, 3 / 10 and its float32 are one value."""
    noise = 1e-12 * np.median(np.abs(sample))
    reach = np.minimum(1e-5 * np.abs(points) + noise, 1e-4 * np.ptp(sample) + noise)
    below = np.searchsorted(sample, points - reach, "left")
    at = np.searchsorted(sample, points + reach, "right")
    return below / len(sample), at / len(sample)


def _truth_sample(values: Array, what: str) -> Array:
    if values.dtype.kind not in "iuf" or values.size < MIN_SAMPLE or not np.isfinite(values).all():
        raise TaskFault(f"the ground truth for {what} must be {MIN_SAMPLE} or more finite numbers")
    return np.sort(values.astype(float), axis=None)

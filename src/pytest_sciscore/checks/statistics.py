"""Checks on estimates and samples, each with a known rate of false alarms."""

from __future__ import annotations

import math
from functools import partial
from typing import Annotated, Any, NamedTuple

from msgspec import Meta

from pytest_sciscore.artifacts import ArtifactError
from pytest_sciscore.checks.arguments import Name, Names, listed
from pytest_sciscore.checks.places import (
    one_place,
    position,
    read_reals,
    read_truth,
    reading_truth,
    require_finite,
    require_size,
    titled,
)
from pytest_sciscore.comparing.cells import key_of
from pytest_sciscore.comparing.compare import spread
from pytest_sciscore.comparing.join import join, ranks, require_unambiguous
from pytest_sciscore.comparing.lazy_numpy import Array, np
from pytest_sciscore.errors import TaskFault
from pytest_sciscore.programs.submission import Files, Submission
from pytest_sciscore.rubric.evidence import Measurement, Plot, Series
from pytest_sciscore.rubric.verdict import Verdict, fail, show
from pytest_sciscore.task.check import check
from pytest_sciscore.wording import count, some

Positive = Annotated[float, Meta(gt=0, le=1e308)]
MIN_SAMPLE = 20
# Without max_error: how many times the reference's standard error a candidate's may be.
_ERROR_SLACK = 3.0
# The least relative error: even a value with an error bar of 0 has been rounded.
_ROUNDING = 1e-15


class _Estimate(NamedTuple):
    values: Array
    errors: Array
    size: float = math.inf
    """Of the sample that gave the errors. Infinite where they are stated."""


def _errors_are_capped(args: dict[str, Any]) -> None:
    one_place(args)
    if args["key"] and not (args["column"] and args["error"]):
        raise ValueError("key pairs the rows of a table of estimates. Add column and error.")
    expected = args["expected"]
    if expected is None:
        return
    if args["max_error"] is None:
        raise ValueError("add max_error, or an answer could pass by claiming a huge error")
    numbers = expected if isinstance(expected, list) else [expected]
    if not numbers or not all(map(math.isfinite, numbers)):
        raise ValueError("expected must be one or more finite numbers")
    if isinstance(expected, list) and not args["error"]:
        raise ValueError("without error the numbers are a sample, so expected is its one mean")


@check(truth="expected", validate=_errors_are_capped)
def within_errors(
    sub: Submission,
    *,
    file: Name,
    column: Name | None = None,
    path: str = "",
    error: Name | None = None,
    key: Names | None = None,
    expected: float | list[float] | None = None,
    sigmas: Annotated[float, Meta(gt=0, le=30)] = 3.0,
    max_error: Positive | None = None,
) -> Verdict:
    """An estimate agrees within N standard errors. At 3, a right answer fails 0.27% of the time.

    column, path: where the estimate is. For several, the band widens to keep that rate overall.
    error: the column or path of its standard error. Omitted: the numbers are at least 20
        independent samples, and the estimate is their mean.
    key: the columns that identify a row. A list in expected follows their ascending order.
        Omitted: rows are paired in order.
    expected: the exact value or values. Omitted: the reference's, whose error then counts too.
    sigmas: N.
    max_error: the largest standard error allowed. Omitted: three times the reference's.
    """
    what, keys = titled(file, column, path), listed(key)
    if expected is None:
        with reading_truth():
            want = _estimate(sub.reference, file, column, path, error)
        if max_error is None and not want.errors.any():
            raise TaskFault(f"the reference's standard error for {what} is 0. Add max_error.")
    else:
        exact = np.ravel(np.array(expected, dtype=float))
        want = _Estimate(exact, np.zeros(len(exact)))
    got, number = _estimate(sub, file, column, path, error), len(want.values)
    if len(got.values) != number:
        has = f"{what} has {count(len(got.values), 'value')}"
        return Verdict(0, f"{has}, want {number:,}", feedback=f"{has}, not the expected number")
    if keys:
        partners = _partners(sub, file, keys, against_reference=expected is None)
        if isinstance(partners, Verdict):
            return partners
        want = _Estimate(want.values[partners], want.errors[partners])
    cap = max_error or _ERROR_SLACK * np.maximum(want.errors, np.median(want.errors))
    if len(over := np.flatnonzero(got.errors > cap)):
        limit = np.broadcast_to(cap, number)[over[0]]
        return Verdict(
            0,
            f"{what}: the standard error{_where(number, over[0], column)} is "
            f"{got.errors[over[0]]:.3g}, want at most {limit:.3g}",
            feedback=f"{what}: the standard error is too large to show agreement",
        )
    band = _band(sigmas, number, min(got.size, want.size))
    with np.errstate(all="ignore"):
        gap, combined = np.abs(got.values - want.values), np.hypot(got.errors, want.errors)
        combined = np.maximum(combined, _ROUNDING * np.abs(want.values))
        pulls = np.where(gap == 0, 0.0, gap / combined)
    at = int(pulls.argmax())
    ours, theirs, ok = got.values[at], want.values[at], bool(pulls[at] <= band)
    return Verdict(
        float(ok),
        f"{what}{_where(number, at, column)}: got {show(ours)} +/- {got.errors[at]:.3g}, "
        f"want {show(theirs)}; {pulls[at]:.3g} standard errors apart, and {band:.3g} are allowed",
        feedback="" if ok else f"{what} is too many standard errors from the expected value",
        measurements=[Measurement(what, gap[at], band * combined[at], ours, theirs)],
    )


def _partners(
    sub: Submission, file: str, keys: tuple[str, ...], *, against_reference: bool
) -> Array | Verdict:
    """For each of the candidate's rows, the position of its wanted value. Else a zero."""
    table = sub.table(file)
    if not against_reference:
        order = ranks(table, keys)
        known, partners = np.unique(order, return_inverse=True)
        return partners if len(known) == len(table) else fail(f"{file} repeats a key")
    truth = sub.reference.table(file)
    rows = join(table, truth, keys)
    require_unambiguous(rows, truth, file, keys)
    if len(rows.missing):
        feedback = f"{file} has missing rows, going by {some(keys)}"
        return Verdict(0, f"{file} lacks {key_of(truth, keys, rows.missing[0])}", feedback=feedback)
    partners = np.arange(len(table))
    partners[rows.got_rows] = np.arange(len(truth))[rows.want_rows]
    return partners


def _estimate(
    files: Files, file: str, column: str | None, path: str, error: str | None
) -> _Estimate:
    values, what = read_reals(files, file, column, path), titled(file, column, path)
    require_finite(values, what, column)
    if error is None:
        require_size(values, MIN_SAMPLE, what)
        with np.errstate(all="ignore"):
            mean, scatter = values.mean(), values.std(ddof=1)
        if not np.isfinite([mean, scatter]).all():
            raise ArtifactError(f"{what} holds numbers too large to average")
        error_of_mean = scatter / math.sqrt(values.size)
        return _Estimate(np.array([mean]), np.array([error_of_mean]), values.size)
    errors = read_reals(files, file, column and error, "" if column else error)
    require_finite(errors, titled(file, error), column)
    if errors.size != values.size:
        raise ArtifactError(f"{what} has {values.size:,} values but {errors.size:,} errors")
    if (errors < 0).any():
        raise ArtifactError(f"{titled(file, error)}: a standard error is negative")
    return _Estimate(values.ravel(), errors.ravel())


def _band(sigmas: float, number: int, size: float) -> float:
    """The standard errors to allow, so that false alarms are as rare as for one normal value."""
    if number == 1 and size == math.inf:
        return sigmas
    from scipy import special

    tail = -math.expm1(math.log1p(-math.erfc(sigmas / math.sqrt(2))) / number) / 2  # Sidak
    return -float(special.ndtri(tail) if size == math.inf else special.stdtrit(size - 1, tail))


def _where(number: int, at: int, column: str | None) -> str:
    return f" at {position((number,), int(at), column)}" if number > 1 else ""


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
        return fail(f"{what} has {count(values.size, 'value')}: too small a sample")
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

"""The check that an estimate agrees within its errors, with a known rate of false alarms."""

from __future__ import annotations

import math
from typing import Annotated, Any

from msgspec import Meta

from pytest_sciscore.artifacts import ArtifactError
from pytest_sciscore.checks.common import Name, counted, titled
from pytest_sciscore.checks.lazy import Array, np
from pytest_sciscore.checks.places import (
    one_place,
    position,
    read_reals,
    reading_truth,
    require_finite,
)
from pytest_sciscore.rubric.evidence import Measurement
from pytest_sciscore.rubric.verdict import Verdict, show
from pytest_sciscore.task.api import check
from pytest_sciscore.task.submission import Files, Submission

Positive = Annotated[float, Meta(gt=0, le=1e308)]
MIN_SAMPLE = 20
# Without max_error: how many times the reference's standard error a candidate's may be.
_ERROR_SLACK = 3.0


def _errors_are_capped(args: dict[str, Any]) -> None:
    one_place(args)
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
    expected: float | list[float] | None = None,
    sigmas: Annotated[float, Meta(gt=0, le=30)] = 3.0,
    max_error: Positive | None = None,
) -> Verdict:
    """An estimate agrees within N standard errors. At 3, a right answer fails 0.27% of the time.

    column, path: where the estimate is. For several, the band widens to keep that rate overall.
    error: the column or path of its standard error. Omitted: the numbers are at least 20
        independent samples, and the estimate is their mean.
    expected: the exact value or values. Omitted: the reference's, whose error then counts too.
    sigmas: N.
    max_error: the largest standard error allowed. Omitted: three times the reference's.
    """
    what = titled(file, column, path)
    if expected is None:
        with reading_truth():
            want, want_error, want_size = _estimate(sub.reference, file, column, path, error)
    else:
        want = np.ravel(np.array(expected, dtype=float))
        want_error, want_size = np.zeros(len(want)), math.inf
    got, got_error, size = _estimate(sub, file, column, path, error)
    if len(got) != len(want):
        has = f"{what} has {counted(len(got), 'value')}"
        return Verdict(0, f"{has}, want {len(want):,}", feedback=f"{has}, not the expected number")
    cap = max_error or _ERROR_SLACK * np.maximum(want_error, np.median(want_error))
    if len(over := np.flatnonzero(got_error > cap)):
        limit = np.broadcast_to(cap, got.shape)[over[0]]
        return Verdict(
            0,
            f"{what}: the standard error{_where(got, over[0], column)} is "
            f"{got_error[over[0]]:.3g}, want at most {limit:.3g}",
            feedback=f"{what}: the standard error is too large to show agreement",
        )
    band = _band(sigmas, len(got), min(size, want_size))
    with np.errstate(all="ignore"):
        gap, combined = np.abs(got - want), np.hypot(got_error, want_error)
        pulls = np.where(gap == 0, 0.0, gap / combined)
    at = int(pulls.argmax())
    ok = bool(pulls[at] <= band)
    return Verdict(
        float(ok),
        f"{what}{_where(got, at, column)}: got {show(got[at])} +/- {got_error[at]:.3g}, "
        f"want {show(want[at])}; {pulls[at]:.3g} standard errors apart, and {band:.3g} are allowed",
        feedback="" if ok else f"{what} is too many standard errors from the expected value",
        measurements=[Measurement(what, gap[at], band * combined[at], got[at], want[at])],
    )


def _estimate(
    files: Files, file: str, column: str | None, path: str, error: str | None
) -> tuple[Array, Array, float]:
    """Values, their standard errors, and the size of the sample that gave those errors."""
    values, what = read_reals(files, file, column, path), titled(file, column, path)
    require_finite(values, what, column)
    if error is None:
        require_size(values, MIN_SAMPLE, what)
        with np.errstate(all="ignore"):
            mean, scatter = values.mean(), values.std(ddof=1)
        if not np.isfinite([mean, scatter]).all():
            raise ArtifactError(f"{what} holds numbers too large to average")
        return np.array([mean]), np.array([scatter / math.sqrt(values.size)]), values.size
    errors = read_reals(files, file, column and error, "" if column else error)
    require_finite(errors, titled(file, error), column)
    if errors.size != values.size:
        raise ArtifactError(f"{what} has {values.size:,} values but {errors.size:,} errors")
    if (errors < 0).any():
        raise ArtifactError(f"{titled(file, error)}: a standard error is negative")
    return values.ravel(), errors.ravel(), math.inf


def _band(sigmas: float, count: int, size: float) -> float:
    """The standard errors to allow, so that false alarms are as rare as for one normal value."""
    if count == 1 and size == math.inf:
        return sigmas
    from scipy import special

    tail = -math.expm1(math.log1p(-math.erfc(sigmas / math.sqrt(2))) / count) / 2  # Sidak
    return -float(special.ndtri(tail) if size == math.inf else special.stdtrit(size - 1, tail))


def _where(values: Array, at: int, column: str | None) -> str:
    return f" at {position(values.shape, int(at), column)}" if len(values) > 1 else ""


def require_size(values: Array, least: int, what: str) -> None:
    if values.size < least:
        raise ArtifactError(f"{what} has {counted(values.size, 'value')}: too small a sample")

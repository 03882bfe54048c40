"""The check that an estimate agrees within its errors, with a known rate of false alarms."""

from __future__ import annotations

import math
from typing import Annotated, Any, NamedTuple

from msgspec import Meta

from pytest_sciscore.artifacts import ArtifactError
from pytest_sciscore.checks.places import (
    one_place,
    position,
    read_reals,
    reading_truth,
    require_finite,
    require_size,
)
from pytest_sciscore.comparing.cells import key_of
from pytest_sciscore.comparing.common import Name, Names, counted, fail, listed, some, titled
from pytest_sciscore.comparing.join import join, require_unambiguous
from pytest_sciscore.comparing.keys import ranks
from pytest_sciscore.comparing.lazy import Array, np
from pytest_sciscore.errors import TaskFault
from pytest_sciscore.programs.submission import Files, Submission
from pytest_sciscore.rubric.evidence import Measurement
from pytest_sciscore.rubric.verdict import Verdict, show
from pytest_sciscore.task.check import check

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
    got, count = _estimate(sub, file, column, path, error), len(want.values)
    if len(got.values) != count:
        has = f"{what} has {counted(len(got.values), 'value')}"
        return Verdict(0, f"{has}, want {count:,}", feedback=f"{has}, not the expected number")
    if keys:
        partners = _partners(sub, file, keys, against_reference=expected is None)
        if isinstance(partners, Verdict):
            return partners
        want = _Estimate(want.values[partners], want.errors[partners])
    cap = max_error or _ERROR_SLACK * np.maximum(want.errors, np.median(want.errors))
    if len(over := np.flatnonzero(got.errors > cap)):
        limit = np.broadcast_to(cap, count)[over[0]]
        return Verdict(
            0,
            f"{what}: the standard error{_where(count, over[0], column)} is "
            f"{got.errors[over[0]]:.3g}, want at most {limit:.3g}",
            feedback=f"{what}: the standard error is too large to show agreement",
        )
    band = _band(sigmas, count, min(got.size, want.size))
    with np.errstate(all="ignore"):
        gap, combined = np.abs(got.values - want.values), np.hypot(got.errors, want.errors)
        combined = np.maximum(combined, _ROUNDING * np.abs(want.values))
        pulls = np.where(gap == 0, 0.0, gap / combined)
    at = int(pulls.argmax())
    ours, theirs, ok = got.values[at], want.values[at], bool(pulls[at] <= band)
    return Verdict(
        float(ok),
        f"{what}{_where(count, at, column)}: got {show(ours)} +/- {got.errors[at]:.3g}, "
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


def _band(sigmas: float, count: int, size: float) -> float:
    """The standard errors to allow, so that false alarms are as rare as for one normal value."""
    if count == 1 and size == math.inf:
        return sigmas
    from scipy import special

    tail = -math.expm1(math.log1p(-math.erfc(sigmas / math.sqrt(2))) / count) / 2  # Sidak
    return -float(special.ndtri(tail) if size == math.inf else special.stdtrit(size - 1, tail))


def _where(count: int, at: int, column: str | None) -> str:
    return f" at {position((count,), int(at), column)}" if count > 1 else ""

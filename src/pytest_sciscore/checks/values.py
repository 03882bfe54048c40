"""Checks that a value or an array matches the ground truth."""

from __future__ import annotations

import math
from typing import Annotated, Any

from msgspec import Meta, Struct

from pytest_sciscore.artifacts import ArtifactError
from pytest_sciscore.checks.arguments import Name
from pytest_sciscore.checks.mistakes import known_mistakes, reproduces
from pytest_sciscore.checks.places import (
    from_lists,
    position,
    read_array,
    read_json,
    read_truth,
    reading_truth,
    titled,
)
from pytest_sciscore.comparing.compare import Comparison, as_array, same
from pytest_sciscore.comparing.diagnosis import diagnose
from pytest_sciscore.comparing.lazy_numpy import Array, np
from pytest_sciscore.comparing.nested import Pairs, describe
from pytest_sciscore.errors import TaskFault
from pytest_sciscore.programs.submission import Submission
from pytest_sciscore.rubric.tolerance import describe_tolerance, is_number
from pytest_sciscore.rubric.verdict import Verdict, fail
from pytest_sciscore.task.check import check


class Tier(Struct, frozen=True, forbid_unknown_fields=True):
    """The score for a value within a tolerance."""

    score: Annotated[float, Meta(gt=0, le=1)]
    atol: Annotated[float, Meta(ge=0, le=1e308)] = 0.0
    rtol: Annotated[float, Meta(ge=0, le=1e308)] = 0.0


def _is_json(args: dict[str, Any]) -> None:
    pending = [args["expected"]]
    while pending:
        value = pending.pop()
        if isinstance(value, list | dict):
            pending += value.values() if isinstance(value, dict) else value
        elif not isinstance(value, str | int | float | None):
            raise ValueError(f"expected holds {value}, which JSON cannot. Write it as a string.")


@check(truth="expected", validate=_is_json)
def json_value(
    sub: Submission,
    *,
    file: Name,
    path: str = "",
    expected: Any = None,
    atol: float = 0.0,
    rtol: float = 0.0,
    allow_extra: bool = False,
) -> Verdict:
    """A value in a JSON file matches: a number, string or boolean, or lists and tables of them.

    path: where the value is, such as `fit.peaks[0].mass`. Omitted: the whole file.
    expected: the right value. Omitted: the reference's.
    atol, rtol: a number matches within atol + rtol * |expected|.
    allow_extra: tables may hold keys that the expected ones do not.
    """
    want = _wanted(sub, file, path, expected)
    got, what = read_json(sub, file, path), titled(file, path)
    if is_number(want) and not isinstance(got, list | dict):
        return _number(sub, file, path, got, want, atol, rtol)
    pairs = Pairs(got, want, path, allow_extra)
    if pairs.problems:
        feedback = f"{what} does not have the expected keys, length or nesting"
        return Verdict(0, f"{file}: " + "\n".join(pairs.problems[:3]), feedback=feedback)
    if not pairs.want or not isinstance(want, list | dict):
        if not pairs.want or same(got, want):
            return Verdict(1, f"{what} is {describe(got)}")
        message = f"{what}: got {describe(got)}, want {describe(want)}"
        return Verdict(0, message, feedback=f"{what} is not the expected value")
    compared = Comparison(as_array(pairs.got), as_array(pairs.want), atol, rtol)
    verdict = compared.verdict(what, "values", pairs.place)
    if compared.ok:
        return verdict

    def is_identical(mistake: Submission) -> bool:
        theirs = Pairs(read_json(mistake, file, path), want, path, allow_extra)
        return not theirs.problems and reproduces(compared, compared.got, as_array(theirs.got))

    findings = diagnose(compared) + known_mistakes(sub, is_identical)
    return verdict.replace(findings=findings, plots=compared.plots(what))


def _has_full_marks(args: dict[str, Any]) -> None:
    if not any(tier.score == 1 for tier in args["tiers"]):
        raise ValueError("no tier gives full marks. Add one with score = 1.")


@check(truth="expected", validate=_has_full_marks)
def value_tiers(
    sub: Submission, *, file: Name, path: str = "", tiers: list[Tier], expected: float | None = None
) -> Verdict:
    """Partial credit for a number in a JSON file: the best score of the tiers that it is within.

    path: where the number is.
    tiers: such as [{ rtol = 0.01, score = 1 }, { rtol = 0.1, score = 0.5 }]. Each may have atol.
    expected: the right value. Omitted: the reference's.
    """
    want = _wanted(sub, file, path, expected)
    if not is_number(want) or not math.isfinite(want):
        what = titled(file, path)
        raise TaskFault(f"the ground truth for {what} is {describe(want)}, not a finite number")
    got = read_json(sub, file, path)
    met = [tier for tier in tiers if same(got, want, tier.atol, tier.rtol)]
    best = max(met, key=lambda tier: tier.score, default=None)
    top = best if best and best.score == 1 else max(tiers, key=lambda tier: tier.score)
    verdict = _number(sub, file, path, got, want, top.atol, top.rtol)
    if best is None or best.score == 1:
        return verdict
    return verdict.replace(
        score=best.score,
        message=f"{verdict.message}, but within {describe_tolerance(best.atol, best.rtol)}",
        feedback=f"{titled(file, path)} is close, but not close enough for full marks",
    )


def _wanted(sub: Submission, file: str, path: str, expected: Any) -> Any:
    with reading_truth():
        return read_json(sub.reference, file, path) if expected is None else expected


def _number(
    sub: Submission, file: str, path: str, got: Any, want: Any, atol: float, rtol: float
) -> Verdict:
    what = titled(file, path)
    verdict = Verdict.close(got, want, atol=atol, rtol=rtol, what=what)
    if verdict.score:
        return verdict
    if not is_number(got):
        message = f"{what} is {describe(got)}, not a number"
        return verdict.replace(message=f"{message}; want {describe(want)}", feedback=message)
    if isinstance(got, float) and not math.isfinite(got):
        return verdict.replace(feedback=f"{what} is {got}, which is not the expected value")
    compared = Comparison(as_array([got]), as_array([want]), atol, rtol)

    def is_identical(mistake: Submission) -> bool:
        return reproduces(compared, compared.got, as_array([read_json(mistake, file, path)]))

    # Too many unrelated mistakes give zero.
    mistakes = known_mistakes(sub, is_identical) if got else []
    return verdict.replace(findings=diagnose(compared) + mistakes)


def _is_regular(args: dict[str, Any]) -> None:
    if isinstance(args["expected"], list):
        try:
            from_lists(args["expected"], "expected")
        except ArtifactError as error:
            raise ValueError(str(error)) from None


@check(truth="expected", validate=_is_regular)
def array_match(
    sub: Submission,
    *,
    file: Name,
    path: str = "",
    expected: Name | list[Any] | None = None,
    atol: float = 0.0,
    rtol: float = 0.0,
) -> Verdict:
    """An array has the right shape, and matches element by element. It may be complex.

    path: the array's name in a .npz file, or its place in a JSON file.
    expected: a file in the task's folder, or nested lists. Omitted: the reference's array.
    atol, rtol: an element matches within atol + rtol * |expected|.
    """
    want, what = read_truth(sub, file, None, path, expected), titled(file, path)
    if not want.size:
        raise TaskFault(f"the ground truth for {what} is empty, so there is nothing to compare")
    got = read_array(sub, file, None, path)
    if (got.dtype == bool) != (want.dtype == bool):
        kinds = "booleans, not numbers" if got.dtype == bool else "numbers, not booleans"
        return fail(f"{what} holds {kinds}")
    if got.shape != want.shape:
        return Verdict(
            0,
            f"{what} has shape {got.shape}, want {want.shape}",
            feedback=f"{what} has shape {got.shape}, which is not the expected one",
            findings=_rearranged(got, want, atol, rtol),
        )
    compared = Comparison(_flat(got), _flat(want), atol, rtol)
    verdict = compared.verdict(what, "elements", lambda at: position(want.shape, at))
    if compared.ok:
        return verdict

    def is_identical(mistake: Submission) -> bool:
        theirs = read_array(mistake, file, None, path)
        return theirs.shape == got.shape and reproduces(compared, compared.got, _flat(theirs))

    findings = _rearranged(got, want, atol, rtol) or diagnose(compared)
    findings += known_mistakes(sub, is_identical)
    return verdict.replace(findings=findings, plots=compared.plots(what))


def _flat(values: Array) -> Array:
    """In the widest type of its kind, whatever precision and byte order it was saved in."""
    widest = {"b": np.int64, "i": np.int64, "u": np.uint64, "f": float, "c": complex}
    with np.errstate(over="ignore"):
        return np.asarray(values, dtype=widest[values.dtype.kind]).ravel()


def _rearranged(got: Array, want: Array, atol: float, rtol: float) -> list[str]:
    """Right values that are laid out wrongly."""
    if got.size != want.size:
        return []
    causes = {}
    if got.shape != want.shape:
        causes["the values are right, in another shape"] = got
    if got.ndim > 1 and got.T.shape == want.shape:
        causes["the array is the transpose of the reference"] = got.T
    if got.dtype.kind == "c" and got.shape == want.shape:
        causes["the array is the complex conjugate of the reference"] = got.conj()
    for cause, values in causes.items():
        if Comparison(_flat(values), _flat(want), atol, rtol).ok:
            return [cause]
    return []

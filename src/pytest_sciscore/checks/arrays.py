"""The check that an array matches."""

from __future__ import annotations

from typing import Any

from pytest_sciscore.artifacts import ArtifactError
from pytest_sciscore.checks.mistakes import known_mistakes, reproduces
from pytest_sciscore.checks.places import from_lists, position, read_array, read_truth
from pytest_sciscore.comparing.common import Name, fail, titled
from pytest_sciscore.comparing.compare import Comparison
from pytest_sciscore.comparing.diagnosis import diagnose
from pytest_sciscore.comparing.lazy import Array, np
from pytest_sciscore.errors import TaskFault
from pytest_sciscore.programs.submission import Submission
from pytest_sciscore.rubric.verdict import Verdict
from pytest_sciscore.task.check import check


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

"""Recognise a wrong answer as one of the task's known mistakes."""

from __future__ import annotations

from collections.abc import Callable

from pytest_sciscore.artifacts import ArtifactError
from pytest_sciscore.comparing.compare import Comparison, spread
from pytest_sciscore.comparing.diagnosis import LEFT_OVER, SAMPLE
from pytest_sciscore.comparing.lazy_numpy import Array
from pytest_sciscore.errors import TaskFault
from pytest_sciscore.programs.submission import Submission
from pytest_sciscore.running import RunnerError


def reproduces(compared: Comparison, got: Array, other: Array) -> bool:
    """Whether `got`, which failed a comparison, is `other` beyond coincidence."""
    if len(got) != len(other) or not len(got):
        return False
    picks = spread(len(got), SAMPLE)
    atol, rtol = compared.atol, max(compared.rtol, 1e-9)
    if not Comparison(got[picks], other[picks], atol, rtol).ok:
        return False
    near = Comparison(got, other, atol, rtol)
    return near.ok and (compared.ok or near.error.max() <= LEFT_OVER * compared.error.max())


def known_mistakes(sub: Submission, is_identical: Callable[[Submission], bool]) -> list[str]:
    """A finding for each of the task's known mistakes that gives the candidate's answer."""
    findings = []
    for name, mistake in sub.mistakes.items():
        try:
            identical = is_identical(mistake)
        except (ArtifactError, RunnerError, TaskFault):
            continue  # the grade is settled, and a broken hint must not unsettle it
        if identical:
            detail = f": {mistake.description}" if mistake.description else ""
            findings.append(f"identical to the known mistake `{name}`{detail}")
    return findings

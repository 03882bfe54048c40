"""One candidate's grade, for Gradescope and for Harbor. The candidate can read both."""

from collections import Counter
from typing import Any

from pytest_sciscore.report.exports.disclosure import disclose
from pytest_sciscore.report.exports.feedback import summary
from pytest_sciscore.report.outline import outline, rubric_of
from pytest_sciscore.results.model import CandidateResult, TaskResult
from pytest_sciscore.wording import one_line, printable

_REMEDIES = {
    "error": "mend the grader error",
    "not_run": "grade every leaf",
    "needs_review": "record the reviews",
}


class NotFinalError(Exception):
    """Grading is incomplete, and the format would pass the score off as final."""


def gradescope(task: TaskResult, candidate: CandidateResult) -> dict[str, Any]:
    """`results.json`, out of 100. Leaves may await review, as Gradescope has a step for that."""
    _refuse(task, candidate, "error", "not_run")
    view = disclose(task, candidate)
    return {
        "score": _points(view.score),
        "output": summary(view),
        "output_format": "text",
        "test_name_format": "text",
        "test_output_format": "text",
        "stdout_visibility": "hidden",
        "extra_data": {"final": view.final},
        "tests": [
            {
                "name": one_line(item.name),
                "score": _points(item.low),
                "max_score": _points(item.possible),
                "status": "passed" if item.passed else "failed",
                "output": printable("\n\n".join(filter(None, [item.description, *item.remarks]))),
                # Nothing secret is here, and one hidden test would hide the student's total.
                "visibility": "visible",
            }
            for item in view.items
        ],
    }


def harbor(task: TaskResult, candidate: CandidateResult) -> dict[str, float]:
    """`reward.json`. It has one key: some versions of Harbor refuse to average more."""
    _refuse(task, candidate, *_REMEDIES)
    view = disclose(task, candidate)
    if not view.final:
        raise NotFinalError(f"the score of {candidate.name} is an interval. Grade it again.")
    return {"reward": view.score}


def _refuse(task: TaskResult, candidate: CandidateResult, *statuses: str) -> None:
    leaves = [branch.leaf for branch in outline(rubric_of(task), candidate).walk() if branch.leaf]
    tally = Counter(leaf.status for leaf in leaves if leaf.status in statuses)
    if tally:
        causes = ", ".join(f"{number} {status}" for status, number in tally.items())
        remedy = " and ".join(_REMEDIES[status] for status in tally)
        raise NotFinalError(
            f"{candidate.name} has leaves that are not graded ({causes}). "
            f"{remedy.capitalize()}, then export again."
        )


def _points(part: float) -> float:
    return round(100 * part, 10)

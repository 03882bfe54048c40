"""One candidate's grade, as Gradescope, Harbor and PaperBench read it."""

import math
from collections import Counter
from typing import Any

from pytest_sciscore.errors import NotFinalError
from pytest_sciscore.report.exports.feedback import disclose, hidden_ids, summary
from pytest_sciscore.report.notices import review_text
from pytest_sciscore.report.outline import Branch, is_final, outcome, outline, rubric_of
from pytest_sciscore.results.model import CandidateResult, LeafResult, TaskResult
from pytest_sciscore.rubric.scoring import node_scores
from pytest_sciscore.wording import one_line, printable

_REMEDIES = {
    "error": "mend the grader error",
    "not_run": "grade every leaf",
    "needs_review": "record the reviews",
}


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
    if not is_final(rubric_of(task), candidate):
        raise NotFinalError(f"the score of {candidate.name} is an interval. Grade it again.")
    return {"reward": candidate.score}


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


CATEGORIES = ("Code Development", "Code Execution", "Result Analysis")


def paperbench(task: TaskResult, candidate: CandidateResult) -> dict[str, Any]:
    """The tree. A node at or above an ungraded leaf has its lower bound, and no valid score."""
    root = outline(rubric_of(task), candidate)
    graded = {leaf.id: leaf.score for leaf in candidate.leaves if leaf.score is not None}
    scores = node_scores(root.node, graded, task.aggregate)
    secret = hidden_ids(root.node)
    errata = {erratum.leaf: erratum.reason for erratum in task.errata if erratum.applied}

    def export(branch: Branch) -> dict[str, Any]:
        node, leaf = branch.node, branch.leaf
        # PaperBench would take an empty group for a leaf.
        below = [export(child) for child in branch.children if child.leaf_count]
        hidden = node.id in secret
        requirements, weight = node.description or node.id, node.weight
        if hidden and task.reveal != "description":
            requirements = "Hidden."
        if leaf is None:
            category, explanation = None, "The weighted mean of the sub-tasks."
            if task.aggregate == "flat":
                # With these weights PaperBench's rule gives the flat score.
                weight = math.fsum(child["weight"] for child in below)
        else:
            category = node.category if node.category in CATEGORIES else "Result Analysis"
            explanation = "Hidden." if hidden else _explanation(leaf, errata.get(node.id))
        return {
            "id": node.id,
            "requirements": requirements,
            "weight": int(weight) if weight == int(weight) else weight,
            "score": scores[node.id].low,
            "valid_score": node.id in graded if leaf else all(c["valid_score"] for c in below),
            "task_category": category,
            "explanation": explanation,
            "sub_tasks": below,
        }

    return export(root) | {"score": candidate.score}


def _explanation(leaf: LeafResult, erratum: str | None) -> str:
    lines = [outcome(leaf).meaning.capitalize() + ".", leaf.message, *leaf.findings]
    if leaf.review:
        lines.append(f"Review: {review_text(leaf.review)}")
    if erratum:
        lines.append(f"Erratum: {erratum}")
    return printable("\n".join(filter(None, lines)))

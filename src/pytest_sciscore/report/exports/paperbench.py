"""One candidate's graded tree, as PaperBench's GradedTaskNode reads it."""

import math
from typing import Any

from pytest_sciscore.report.exports.disclosure import hidden_ids
from pytest_sciscore.report.marks import outcome
from pytest_sciscore.report.notices import review_text
from pytest_sciscore.report.outline import Branch, outline, rubric_of
from pytest_sciscore.results.model import CandidateResult, LeafResult, TaskResult
from pytest_sciscore.rubric.scoring import node_scores
from pytest_sciscore.wording import printable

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

"""Leaves that need explaining, with identical ones gathered together."""

from collections import defaultdict
from typing import Literal, NamedTuple

from pytest_sciscore.report.marks import outcome
from pytest_sciscore.report.notices import review_text
from pytest_sciscore.report.outline import summed
from pytest_sciscore.results.model import LeafResult, TaskResult
from pytest_sciscore.wording import points_text

Kind = Literal["error", "surprise", "failure", "expected"]

KIND_TITLES: dict[Kind, str] = {
    "error": "Grader errors (not the candidate's fault)",
    "surprise": "Unexpected full marks (the task expects these to fall short)",
    "failure": "Failures",
    "expected": "Expected failures",
}


class Shortfall(NamedTuple):
    """Each of these candidates has this same result on each of these leaves."""

    candidates: list[str]
    leaves: list[LeafResult]

    @property
    def size(self) -> int:
        return len(self.candidates) * len(self.leaves)

    @property
    def points(self) -> str:
        """What each candidate earned on these leaves together."""
        return points_text(*summed(self.leaves))

    @property
    def message(self) -> str:
        leaf = self.leaves[0]
        return leaf.message or outcome(leaf).meaning

    @property
    def remarks(self) -> list[tuple[str, str]]:
        """Topics and texts. A finding rests on evidence; a label, only on the rubric."""
        first = self.leaves[0]
        remarks = [("finding", finding) for finding in first.findings]
        if first.review:
            remarks.append(("review", review_text(first.review)))
        if labels := dict.fromkeys(label for leaf in self.leaves for label in leaf.labels):
            remarks.append(("labels", ", ".join(labels)))
        return remarks


def shortfalls(task: TaskResult) -> dict[Kind, list[Shortfall]]:
    """The task's shortfalls of each kind that it has, the most urgent kind first."""
    found: dict[Kind, dict[object, Shortfall]] = {kind: {} for kind in KIND_TITLES}
    for candidate in task.candidates:
        alike: dict[tuple[Kind, object], list[LeafResult]] = defaultdict(list)
        for leaf in candidate.leaves:
            if kind := _kind(leaf):
                review = leaf.review and review_text(leaf.review)
                alike[kind, (leaf.score, leaf.message, review, *leaf.findings)].append(leaf)
        for (kind, result), leaves in alike.items():
            key = (result, *[leaf.id for leaf in leaves])
            if key in found[kind]:
                found[kind][key].candidates.append(candidate.name)
            else:
                found[kind][key] = Shortfall([candidate.name], leaves)
    return {kind: list(groups.values()) for kind, groups in found.items() if groups}


def most_telling(groups: list[Shortfall], most: int | None) -> list[Shortfall]:
    """The costliest shortfall of every leaf before any leaf's second, kept in their order."""
    if most is None or len(groups) <= most:
        return groups
    costs = [len(group.candidates) * sum(leaf.share for leaf in group.leaves) for group in groups]
    turns: dict[str, int] = defaultdict(int)
    queue: list[tuple[int, int, int]] = []
    for index in sorted(range(len(groups)), key=costs.__getitem__, reverse=True):
        leaf = groups[index].leaves[0].id
        turns[leaf] += 1
        queue.append((turns[leaf], len(queue), index))
    return [groups[index] for index in sorted(index for _, _, index in sorted(queue)[:most])]


def _kind(leaf: LeafResult) -> Kind | None:
    if leaf.score is None:
        return "error" if leaf.status == "error" else None
    if leaf.score < 1:
        return "expected" if leaf.expected else "failure"
    return "surprise" if leaf.expected == "fail" else None

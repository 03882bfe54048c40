"""A candidate's results laid over the rubric: each node's points, and each leaf's outcome."""

import math
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from pytest_sciscore.report.model import CandidateResult, LeafResult, TaskResult
from pytest_sciscore.report.wording import points_text
from pytest_sciscore.rubric.tree import Node

Outcome = Literal["full", "partial", "zero", "needs_review", "error", "not_run"]

OUTCOME_WORDS: dict[Outcome, str] = {
    "full": "full marks",
    "partial": "partial credit",
    "zero": "no marks",
    "needs_review": "needs review",
    "error": "grader error",
    "not_run": "not run",
}

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


class Branch(NamedTuple):
    """One node for one candidate. `low`, `high` and `possible` are parts of the task's total."""

    node: Node
    low: float
    high: float
    possible: float
    leaf: LeafResult | None
    children: tuple["Branch", ...]
    leaf_count: int
    full_count: int

    @property
    def points(self) -> str:
        return points_text(self.low, self.high, self.possible)

    def walk(self) -> Iterator["Branch"]:
        yield self
        for child in self.children:
            yield from child.walk()


def outcome(leaf: LeafResult) -> Outcome:
    if leaf.status != "graded":
        return leaf.status
    if leaf.score is None:
        return "not_run"
    return "full" if leaf.score == 1 else "partial" if leaf.score else "zero"


def rubric_of(task: TaskResult) -> Node:
    """The task's rubric or, where the document has none, a flat one with the same shares."""
    if task.rubric is not None:
        return task.rubric
    shares = {leaf.id: leaf.share for one in task.candidates for leaf in one.leaves}
    return Node(task.id, 1.0, children=tuple(Node(*pair) for pair in shares.items()))


def outline(rubric: Node, candidate: CandidateResult) -> Branch:
    """The rubric with this candidate's points. A leaf that it has no result for was not run."""
    results = {leaf.id: leaf for leaf in candidate.leaves}

    def branch(node: Node) -> Branch:
        if node.children is None:
            leaf = results.get(node.id) or absent(node.id)
            return Branch(node, *bounds(leaf), leaf.share, leaf, (), 1, int(leaf.score == 1))
        below = tuple(map(branch, node.children))
        return Branch(
            node,
            low=math.fsum(one.low for one in below),
            high=math.fsum(one.high for one in below),
            possible=math.fsum(one.possible for one in below),
            leaf=None,
            children=below,
            leaf_count=sum(one.leaf_count for one in below),
            full_count=sum(one.full_count for one in below),
        )

    return branch(rubric)


def absent(leaf_id: str) -> LeafResult:
    return LeafResult(id=leaf_id, status="not_run", score=None, share=0.0, message="")


def bounds(leaf: LeafResult) -> tuple[float, float]:
    """The least and the most that a leaf adds to the total."""
    if leaf.score is None:
        return 0.0, leaf.share
    return leaf.score * leaf.share, leaf.score * leaf.share


def short_id(node_id: str) -> str:
    """An id for people to read: a UUID is cut to its first eight digits."""
    return _UUID.sub(lambda match: match[0][:8], node_id)

"""From leaf scores to a total. Totals come from the rubric, never from the leaves received."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Literal, NamedTuple

from pytest_sciscore.rubric.tree import Node

Rule = Literal["tree", "flat"]


class Interval(NamedTuple):
    """Bounds on a score. They are equal once every leaf that has weight is graded."""

    low: float
    high: float


class Scorer:
    """Scores one rubric under one rule.

    Sums are exact, with each number taken as the decimal that its author wrote. Full marks are
    then exactly 1, and weights of 0.1 and 0.7 meet a gate of 0.8.
    """

    def __init__(self, root: Node, rule: Rule = "tree") -> None:
        leaves = root.leaves()
        self._exact = _tree_shares(root, Fraction(1)) if rule == "tree" else _flat_shares(leaves)
        self.shares = {leaf: float(share) for leaf, share in self._exact.items()}
        """Each leaf's part of the total."""
        self._needed = [leaf.id for leaf in leaves if leaf.critical] or list(self._exact)

    def total(self, scores: Mapping[str, float]) -> Interval:
        """The score, given the graded leaves. Each absent leaf widens it."""
        low = ungraded = Fraction(0)
        for leaf, share in self._exact.items():
            score = scores.get(leaf)
            if score is None:
                ungraded += share
            elif score:
                low += share if score == 1 else share * _decimal(score)
        return Interval(float(low), float(low + ungraded))

    def strict_success(self, scores: Mapping[str, float]) -> bool:
        """Whether every critical leaf (every leaf, if none is critical) has full marks."""
        return all(scores.get(leaf) == 1 for leaf in self._needed)


def node_scores(root: Node, scores: Mapping[str, float], rule: Rule) -> dict[str, Interval]:
    """Every node's own score, out of 1. A group with no weight below it scores 0."""
    return {
        node.id: _leaf_interval(scores.get(node.id))
        if node.is_leaf
        else Scorer(node, rule).total(scores)
        for node in root.walk()
    }


def _leaf_interval(score: float | None) -> Interval:
    return Interval(0.0, 1.0) if score is None else Interval(score, score)


def _decimal(number: float) -> Fraction:
    return Fraction(repr(float(number)))


def _tree_shares(node: Node, share: Fraction) -> dict[str, Fraction]:
    if node.children is None:
        return {node.id: share}
    total = sum(_decimal(child.weight) for child in node.children)
    shares: dict[str, Fraction] = {}
    for child in node.children:
        part = share * _decimal(child.weight) / total if total else Fraction(0)
        shares.update(_tree_shares(child, part))
    return shares


def _flat_shares(leaves: list[Node]) -> dict[str, Fraction]:
    total = sum(_decimal(leaf.weight) for leaf in leaves)
    return {leaf.id: _decimal(leaf.weight) / total if total else Fraction(0) for leaf in leaves}

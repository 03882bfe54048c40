import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_sciscore.rubric.scoring import Scorer, node_scores
from pytest_sciscore.rubric.tree import Node


def group(name, weight, *children):
    return Node(name, weight, children=children)


RUBRIC = group(
    "root",
    1,
    group("numeric", 0.8, Node("a", 3, critical=True), Node("b", 1)),
    group("rerun", 0.2, Node("c", 4)),
    group("plot", 0),
)


@st.composite
def scored_trees(draw):
    names = (f"n{i}" for i in itertools.count())
    weights = st.floats(0.001, 1000)

    def node(depth):
        count = draw(st.integers(0 if depth else 1, 3)) if depth < 3 else 0
        children = tuple(node(depth + 1) for _ in range(count))
        return Node(next(names), draw(weights), children=children or None)

    root = node(0)
    return root, {leaf.id: draw(st.floats(0, 1)) for leaf in root.leaves()}


def weighted_mean(node, scores):
    if node.is_leaf:
        return scores[node.id]
    total = sum(child.weight for child in node.children)
    return sum(child.weight * weighted_mean(child, scores) for child in node.children) / total


def test_the_two_rules_differ():
    scores = {"a": 1, "b": 0, "c": 0.5}
    assert Scorer(RUBRIC, "tree").total(scores) == (0.7, 0.7)
    assert Scorer(RUBRIC, "flat").total(scores) == (0.625, 0.625)


def test_an_ungraded_leaf_widens_the_score():
    assert Scorer(RUBRIC).total({"a": 1, "c": 0}) == (0.6, 0.8)
    assert node_scores(RUBRIC, {"a": 1}, "tree")["numeric"] == (0.75, 1)


def test_weights_add_up_as_they_were_written():
    root = group("root", 1, Node("a", 0.1), Node("b", 0.7), Node("c", 0.2))
    assert Scorer(root).total({"a": 1, "b": 1, "c": 0}).low == 0.8


def test_strict_success_needs_the_critical_leaves_or_else_all():
    assert Scorer(RUBRIC).strict_success({"a": 1, "b": 0})
    assert not Scorer(RUBRIC).strict_success({"a": 0.999, "b": 1, "c": 1})
    assert not Scorer(RUBRIC).strict_success({"b": 1, "c": 1})
    plain = Scorer(group("root", 1, Node("a", 1), Node("b", 0)))
    assert plain.strict_success({"a": 1, "b": 1})
    assert not plain.strict_success({"a": 1, "b": 0})


@given(scored_trees())
def test_shares_agree_with_the_recursive_mean(case):
    root, scores = case
    low, high = Scorer(root).total(scores)
    assert low == high == pytest.approx(weighted_mean(root, scores), abs=1e-12)


@given(scored_trees(), st.sampled_from(["tree", "flat"]))
def test_full_marks_are_exactly_one(case, rule):
    root, scores = case
    assert Scorer(root, rule).total(dict.fromkeys(scores, 1.0)) == (1, 1)


@given(scored_trees(), st.sampled_from(["tree", "flat"]), st.randoms())
def test_the_interval_holds_every_outcome_of_the_missing_leaves(case, rule, random):
    root, scores = case
    scorer = Scorer(root, rule)
    low, high = scorer.total({k: v for k, v in scores.items() if random.random() < 0.5})
    assert 0 <= low <= scorer.total(scores).low <= high <= 1

"""all_finite, within_bounds, monotonic, conserved and convergence_order."""

import math

import numpy as np
import pandas as pd
import pytest


def forms(values):
    """One list of numbers in each kind of file: the name, the content, and where to look."""
    yield "t.csv", {"i": range(len(values)), "x": values}, {"column": "x"}
    yield "r.json", {"a": {"x": values}}, {"path": "a.x"}
    yield "a.npy", np.array(values, dtype=float), {}
    yield "a.npz", {"x": np.array(values, dtype=float), "y": 0}, {"path": "x"}


@pytest.mark.parametrize(
    ("check", "args", "values", "score"),
    [
        ("all_finite", {}, [0, -1e308, 2.5], 1),
        ("all_finite", {}, [0, math.inf], 0),
        ("within_bounds", {"min": 0, "max": 1}, [0, 0.5, 1], 1),
        ("within_bounds", {"min": 0, "max": 1}, [0, 1 + 1e-12], 0),
        ("within_bounds", {"max": 1, "atol": 1e-9}, [-5, 1 + 1e-12], 1),
        ("within_bounds", {"min": 0}, [1, -1e-300], 0),
        ("within_bounds", {"min": 0}, [1, math.inf], 0),
        ("monotonic", {}, [1, 1, 2], 1),
        ("monotonic", {}, [1, 3, 2], 0),
        ("monotonic", {}, [1], 0),
        ("monotonic", {"strict": True}, [1, 1, 2], 0),
        ("monotonic", {"strict": True, "direction": "decreasing"}, [3, 2, -1], 1),
        ("monotonic", {"direction": "decreasing"}, [1, 2], 0),
        ("monotonic", {"atol": 0.15}, [1, 0.9, 2], 1),
        ("monotonic", {"atol": 0.15}, [1, 0.9, 0.8, 2], 0),
        ("conserved", {"rtol": 0.01}, [-2, -2.01, -1.99], 1),
        ("conserved", {"rtol": 0.01}, [-2, -2.015, -2.03], 0),
        ("conserved", {"atol": 0.1}, [1, 5, 1], 0),
        ("conserved", {"expected": 1}, [0, 0, 0], 0),
        ("conserved", {}, [1], 0),
    ],
)
def test_a_rule_holds_in_every_kind_of_file(judge, check, args, values, score):
    for file, content, place in forms(values):
        assert judge(check, file, content, **args, **place).score == score, file


@pytest.mark.parametrize("check", ["all_finite", "within_bounds", "monotonic", "conserved"])
@pytest.mark.parametrize("values", [[], [1, math.nan, 1], [math.nan, math.nan]])
def test_no_rule_holds_of_nothing_or_of_nan(judge, check, values):
    args = {"min": 0} if check == "within_bounds" else {}
    for file, content, place in forms(values):
        assert judge(check, file, content, **args, **place).score == 0, file


def test_groups_may_be_interleaved_and_shuffled(judge):
    table = pd.DataFrame(
        {"run": list("aaabbb"), "t": [1, 2, 10] * 2, "shots": [50, 60, 70, 1, 2, 3]}
    ).assign(energy=[-1.0] * 3 + [4.0] * 3)
    table = table.iloc[[5, 0, 3, 2, 4, 1]]
    for check, column in (("monotonic", "shots"), ("conserved", "energy")):
        assert judge(check, "t.csv", table, column=column, key="t", by="run").score == 1
        assert judge(check, "t.csv", table, column=column, key="t").score == 0
        assert judge(check, "t.csv", table, column=column, by=["run", "t"]).score == 0
    wrong = table.replace({"shots": {3: 0}})
    verdict = judge("monotonic", "t.csv", wrong, column="shots", key="t", by="run")
    assert "at row 1 (run b, t 10), 0.0 follows 2.0" in verdict.message


def test_rows_cannot_be_ordered_by_an_empty_key(judge):
    verdict = judge("monotonic", "t.csv", "t,x\nnan,1\nnan,2\n", column="x", key="t")
    assert (verdict.score, verdict.message) == (0, "t.csv: t is empty in row 1")


@pytest.mark.parametrize("file", ["r.json", "a.npz"])
def test_named_values_are_checked_together(judge, file):
    def scores(last):
        values = {"a": 1, "b": [[2, 3], [4, last]]}
        finite = judge("all_finite", file, values)
        return finite.score, judge("within_bounds", file, values, min=0).score

    assert [scores(last) for last in (5, -5, math.nan, "5")] == [(1, 1), (1, 0), (0, 0), (0, 0)]


def test_each_component_of_a_vector_is_conserved(judge):
    assert judge("conserved", "p.npy", np.array([[1, 2], [1, 2], [1, 2]])).score == 1
    assert (
        "worst at [2, 0]" in judge("conserved", "p.npy", np.array([[1, 2], [1, 2], [3, 2]])).message
    )


def test_leapfrog_conserves_energy_and_euler_does_not(judge):
    def energies(step):
        x, v, found = 1.0, 0.0, []
        for _ in range(2000):
            found.append((x * x + v * v) / 2)
            x, v = step(x, v, 0.01)
        return found

    def leapfrog(x, v, h):
        moved = x + h * (v - h * x / 2)
        return moved, v - h * (x + moved) / 2

    def euler(x, v, h):
        return x + h * v, v - h * x

    assert judge("conserved", "e.json", energies(leapfrog), rtol=1e-4).score == 1
    assert judge("conserved", "e.json", energies(euler), rtol=1e-4).score == 0


STEPS = np.array([0.2, 0.1, 0.05, 0.025])
FORWARD = (np.exp(STEPS) - 1) / STEPS
CENTRAL = np.sinh(STEPS) / STEPS


@pytest.fixture
def order(judge):
    def verdict(steps, results, **args):
        table, args = {"h": steps, "d": results}, {"expected": 2, "exact": 1} | args
        return judge("convergence_order", "c.csv", table, column="d", step="h", **args)

    return verdict


def test_finite_differences_converge_at_their_known_orders(judge, order):
    assert order(STEPS, CENTRAL).score == 1
    assert order(STEPS[[2, 0, 3, 1]], CENTRAL[[2, 0, 3, 1]]).score == 1
    assert order(1 / STEPS, CENTRAL, expected=-2).score == 1
    assert order(STEPS, FORWARD, expected=1).score == 1
    assert "the order is 1.03, want 2" in order(STEPS, FORWARD).message
    assert order(STEPS, CENTRAL, expected=1).score == 0
    errors = {"h": STEPS.tolist(), "e": (1 - CENTRAL).tolist()}
    assert judge("convergence_order", "c.json", errors, path="e", step="h", expected=2).score == 1


@pytest.mark.parametrize(
    ("steps", "errors"),
    [
        ([0.2, 0.1], [0.04, 0.01]),
        ([0.2, 0.2, 0.1], [0.04, 0.04, 0.01]),
        ([0.12, 0.11, 0.1], [0.0144, 0.0121, 0.01]),
        ([0.4, 0.2, 0.1], [0, 0, 0]),
        ([0.4, 0.2, 0.0], [0.16, 0.04, 0.01]),
        ([0.4, 0.2, 0.1], [0.16, math.nan, 0.01]),
        ([0.4, 0.2, 0.1], [0.16, 5.0, 0.01]),
    ],
)
def test_an_order_needs_evidence(order, steps, errors):
    assert order(steps, errors, exact=0).score == 0


@pytest.mark.parametrize(
    ("check", "args", "remedy"),
    [
        ("within_bounds", {}, "give min, max or both"),
        ("within_bounds", {"min": 2, "max": 1}, "no number lies between"),
        ("conserved", {"expected": math.inf}, "finite"),
        ("monotonic", {"by": "run"}, "Add column"),
        ("convergence_order", {"step": "h", "expected": 1, "atol": 1}, "less than the order"),
    ],
)
def test_a_leaf_that_makes_no_sense_is_refused(judge, check, args, remedy):
    with pytest.raises(ValueError, match=remedy):
        judge(check, "t.csv", "x\n1\n", **args)

"""all_close: one comparison for any two values."""

import datetime as dt
import itertools
import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, sparse

from pytest_sciscore import all_close

FRAME = pd.DataFrame({"mass": [1.5, 2.0, 0.5], "name": ["a", "b", None]})
NAMED = pd.Series([1.5, 2.5], index=["x", "y"])
BAND = sparse.diags([1.0, -2.0, 1.0], [-1, 0, 1], shape=(10**5, 10**5))
NOON = dt.datetime(2031, 5, 4, 12)
RNG = np.random.default_rng(0)
MATRIX = RNG.normal(size=(4, 3))

SAME = {
    "numpy's scalar": (np.float32(0.5), 0.5),
    "a whole float": (3.0, 3),
    "exact kinds": ([Fraction(1, 2), Decimal("0.25")], (0.5, 0.25)),
    "past a float": ([Fraction(10**400, 3), Decimal("1e400")], [10**400 // 3, 10**400]),
    "too long to print": (
        {10**5000: {10**5000, 1}},
        {Fraction(10**5000): frozenset([1, 10**5000])},
    ),
    "decimals that are not finite": ([Decimal("-inf"), Decimal("sNaN")], [-math.inf, math.nan]),
    "complex": (1 + 2.0000000001j, np.complex128(1 + 2j)),
    "lists for an array": ([[1, 2], (3, 4)], np.array([[1.0, 2], [3, 4]])),
    "ragged": ([[1], np.array([2, 3])], [[1], [2, 3]]),
    "keys of any kind": ({(1, 2): [1.0], np.int64(3): "x"}, {3: "x", (1, 2): [1]}),
    "a set of floats": ({0.1 + 0.2, 7.0}, {7, 0.3}),
    "a set of pairs": ({("a", 0.1 + 0.2), ("b", 1)}, frozenset({("b", 1.0), ("a", 0.3)})),
    "another sparse layout": (BAND.tocsc(), BAND.tocoo()),
    "dense for sparse": (np.eye(3), sparse.identity(3)),
    "repeated sparse entries": (sparse.coo_array(([1, 1], ([0, 0], [0, 0]))), [[2]]),
    "columns in any order": (FRAME[["name", "mass"]], FRAME),
    "rows by label": (NAMED[::-1], NAMED),
    "a dict for a Series": ({"y": 2.5, "x": 1.5}, NAMED),
    "a dict of columns": ({"mass": [1.5, 2, 0.5]}, FRAME[["mass"]]),
    "a list for an unlabelled Series": ([1, 2], pd.Series([1.0, 2.0])),
    "nullable": (pd.Series([1, None], dtype="Int64"), pd.Series([1, math.nan])),
    "composed and decomposed": ({"A\u030a": "e\u0301"}, {"\u00c5": "\u00e9"}),
    "one instant": ([NOON, pd.Timestamp("2031-05-04 14:00+02:00")], [np.datetime64(NOON)] * 2),
    "dates in other units": (np.array([NOON], "M8[ns]"), np.array([NOON], "M8[h]")),
    "a duration": (dt.timedelta(minutes=90), np.timedelta64(5400, "s")),
    "masked": (np.ma.array([1, 2], mask=[0, 1]), [1, math.nan]),
    "booleans": (np.array([True, False]), [True, False]),
    "texts": (np.array(["a", "b"]), ["a", "b"]),
    "nothing": ((None, [], {}), [None, np.zeros(0), {}]),
    "huge": ([10**30, 0.5], [10**30, 0.5]),
}
DIFFERENT = {
    "None for NaN": (None, math.nan, "is None, not a number"),
    "a fraction past a float": (Fraction(10**400, 3), 1.5, "enormous"),
    "decimals past a float": (Decimal("1e400"), Decimal("2e400"), "enormous"),
    "a key too long to print": ({(10**5000,): 1}, {(1,): 1}, "0x"),
    "members too long to print": ({10**5000}, {2 * 10**5000}, "enormous"),
    "True for 1": (True, 1, "not a number"),
    "text for a number": (["1"], [1], "got '1'"),
    "no broadcasting": ([1.0], 1.0, "is a list of 1"),
    "a column for a vector": (np.ones((2, 1)), np.ones(2), "has shape (2, 1)"),
    "a conjugate": (1 - 2j, 1 + 2j, "off by 4"),
    "deep": ({"a": [{"b": [1, 2]}]}, {"a": [{"b": [1, 3]}]}, "worst at a[0].b[1]"),
    "a lost key": ({"a": 1}, {"a": 1, 2: 1}, "lacks the keys 2"),
    "a key as text": ({"1": 1}, {1: 1}, "lacks the keys"),
    "another member": ({1, 2}, {1, 3}, "got 2, want 3"),
    "a list for a set": ([1, 2], {1, 2}, "want a set of 2"),
    "one sparse entry": (BAND + sparse.eye(10**5, k=10**5 - 1), BAND, "worst at [0, 99999]"),
    "swapped labels": (NAMED.set_axis(["y", "x"]), NAMED, "worst at ["),
    "lost labels": (NAMED.to_numpy(), NAMED, "want a labelled Series"),
    "bare rows": (FRAME.to_numpy(), FRAME, "want a labelled DataFrame"),
    "left unsorted": (FRAME, FRAME.sort_values("mass"), "rows in another order"),
    "another word": (FRAME.replace("b", "c"), FRAME, "worst at ['name'][1]"),
    "a day late": (NOON + dt.timedelta(1), NOON, "2031-05-05"),
    "a number for a duration": (5, np.timedelta64(5, "s"), "got 5"),
    "masked for a value": (np.ma.array([1, 2], mask=[0, 1]), [1, 2], "got nan"),
}


@pytest.mark.parametrize("case", SAME)
def test_one_value_written_in_two_ways(case):
    verdict = all_close(*SAME[case], rtol=1e-9)
    assert verdict.score == 1, verdict.message


@pytest.mark.parametrize("case", DIFFERENT)
def test_a_difference_is_placed(case):
    got, want, said = DIFFERENT[case]
    verdict = all_close(got, want, rtol=1e-9)
    assert (verdict.score, said in verdict.message) == (0, True), verdict.message
    assert verdict.feedback


@pytest.mark.parametrize("args", [{}, {"up_to": "order"}, {"up_to": "phase"}, {"period": 7}])
def test_no_kind_of_value_raises_against_another(args):
    values = [got for got, *_ in (*SAME.values(), *DIFFERENT.values()) if not sparse.issparse(got)]
    for got, want in itertools.product([*values, sparse.eye(2), object(), b"x"], values[::2]):
        assert all_close(got, want, **args).score == 1 or got is not want


def test_whole_numbers_stay_exact():
    big = 2**62 + 1
    for got, want in ((big + 1, big), ([big + 1, 0.5], [big, 0.5]), ({big + 1, 2}, {big, 2})):
        assert (all_close(got, want).score, all_close(want, want).score) == (0, 1)
    assert all_close([big + 360], [big], period=360).score == 1
    assert all_close([big + 361], [big], period=360).score == 0


def test_eigenvectors_from_two_solvers():
    hermitian = RNG.normal(size=(6, 6)) + 1j * RNG.normal(size=(6, 6))
    hermitian += hermitian.conj().T
    values, vectors = linalg.eig(hermitian)
    order = values.real.argsort()
    got, want = (values.real[order], vectors[:, order]), tuple(np.linalg.eigh(hermitian))
    args = {"atol": 1e-9, "up_to": "phase", "axis": 0}
    assert all_close(got, want, **args).score == 1
    assert all_close(got, want, **args | {"axis": 1}).score == 0
    assert all_close(got, want, **args | {"up_to": "sign"}).score == 0
    assert all_close((-got[0], got[1]), want, **args).score == 0
    assert 'up_to = "phase", axis = 0' in all_close(got, want, atol=1e-9).findings[0]


@pytest.mark.parametrize(
    ("up_to", "right", "wrong"), [("sign", -1, 1j), ("phase", 1j, 2), ("scale", -3e-200j, 0)]
)
def test_a_factor_is_free_and_nothing_else(up_to, right, wrong):
    def score(factors, **args):
        return all_close(MATRIX * factors, MATRIX, up_to=up_to, **args).score

    assert (score(right), score(wrong)) == (1, 0)
    assert (score([1, right, 1]), score([1, right, 1], axis=0)) == (0, 1)
    assert score(np.where(np.eye(4, 3), right, 1), axis=0) == 0
    assert all_close(MATRIX, 0 * MATRIX, up_to=up_to).score == 0


def test_rows_may_move_but_keep_their_own_order():
    def score(got, want=MATRIX, **args):
        return all_close(got, want, up_to="order", **args).score

    assert (score(MATRIX[::-1]), score(MATRIX[:, ::-1]), score(MATRIX[:, ::-1], axis=1)) == (
        1,
        0,
        1,
    )
    assert (score([2, 1, 1], [1, 1, 2]), score([2, 2, 1], [1, 1, 2])) == (1, 0)
    peaks = [{"name": "Z", "at": [1, 2]}, {"name": "H", "at": [3, 4]}]
    assert (score(peaks[::-1], peaks), score([peaks[1], {"name": "Z", "at": [2, 1]}], peaks)) == (
        1,
        0,
    )
    assert score(FRAME[::-1].reset_index(drop=True), FRAME) == 1
    assert score([1e-9, 3], [3, 2 * np.pi - 1e-9], period=2 * np.pi, atol=1e-6) == 1


def test_any_order_agrees_with_trying_every_one():
    rng = np.random.default_rng(1)
    for _ in range(150):
        want = rng.integers(0, 3, (4, 2)) + rng.integers(0, 2, (4, 2)) * 1j
        got = rng.permutation(want) + rng.normal(0, 0.4, (4, 2))
        orders = itertools.permutations(got)
        possible = any((abs(np.array(rows) - want) <= 0.75).all() for rows in orders)
        assert all_close(got, want, atol=0.75, up_to="order").score == possible


def test_many_noisy_points_in_any_order():
    want = np.column_stack([RNG.integers(0, 30, 20_000) / 7, RNG.random(20_000)])
    got = RNG.permutation(want) + RNG.uniform(-1e-4, 1e-4, want.shape)
    assert all_close(got, want, atol=1e-4, up_to="order").score == 1
    got[5, 1] += 2
    assert all_close(got, want, atol=1e-4, up_to="order").score == 0


def test_a_period():
    assert all_close([-np.pi, 2 * np.pi - 1], [np.pi, -1], period=2 * np.pi).score == 1
    for wrong in (180, 2.0**1000 * 360, math.inf, math.nan):
        assert all_close(wrong, 10, period=360, atol=1).score == 0


@pytest.mark.parametrize(
    ("got", "want", "remedy"),
    [
        (MATRIX * [1, -1, 1], MATRIX, 'up_to = "sign", axis = 0'),
        (MATRIX * 3.7, MATRIX, 'up_to = "scale"'),
        ([2.5, -1.5, 0.5], [-1.5, 0.5, 2.5], 'up_to = "order"'),
        ([-170.0, 20], [190.0, 20], "period = 360.0"),
        ([1.5, 2e-17], [1.5, 0], "atol = 1e-16"),
        (MATRIX * 1000, MATRIX, None),
        ([1.5, 1e-3], [1.5, 0], None),
    ],
)
def test_the_argument_that_would_pass_is_suggested(got, want, remedy):
    found = " ".join(all_close(got, want, rtol=1e-9).findings)
    assert found.partition("If that is as good, add ")[2] == (remedy or "")


def test_one_part_of_a_result_is_diagnosed_alone():
    want = {"x": MATRIX, "v": MATRIX[:, 0] ** 2}
    verdict = all_close(want | {"x": MATRIX * 3.7}, want, rtol=1e-9)
    assert verdict.findings[0].startswith("in x, every value is 3.7 times")
    assert np.allclose(verdict.plots[-1].grid.values, MATRIX * 2.7, rtol=0.01)


@pytest.mark.parametrize(
    "args",
    [{"axis": 0}, {"up_to": "size"}, {"period": 1, "atol": 0.5}, {"up_to": "scale"}, {"atol": -1}],
)
def test_senseless_arguments_are_refused(args):
    with pytest.raises(ValueError, match=r"up_to|atol"):
        all_close(1.0, 2.0, **args)

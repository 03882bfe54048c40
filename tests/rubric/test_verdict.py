import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_sciscore import Measurement, Plot, Series, Verdict
from pytest_sciscore.rubric.evidence import MAX_POINTS
from pytest_sciscore.rubric.tolerance import matches

NAN, INF = math.nan, math.inf


@pytest.mark.parametrize(
    ("got", "want", "atol", "rtol", "expected"),
    [
        (1.5, 1, 0.5, 0, True),
        (1.5000001, 1, 0.5, 0, False),
        (3, 2, 0, 0.5, True),
        (2, 3, 0, 0.3, False),
        (1, 2, 0, 0.5, True),
        (3.0, 3, 0, 0, True),
        (np.float32(0.5), np.int64(0), 0.5, 0, True),
        (NAN, NAN, 0, 0, True),
        (NAN, 1, 1e9, 1e9, False),
        (1, NAN, 1e9, 1e9, False),
        (INF, INF, 0, 0, True),
        (-INF, INF, 1, 1, False),
        (1, INF, 0, 1, False),
        (INF, 1e308, 0, 10, False),
        (True, 1, 0, 0, False),
        (np.True_, 1, 0, 0, False),
        ("1", 1, 0, 0, False),
        ([1], 1, 0, 0, False),
        (None, 0, 0, 0, False),
        (2**63 + 1, 2**63, 0, 0, False),
        (10**400, 1.0, 1, 1, False),
    ],
)
def test_matching(got, want, atol, rtol, expected):
    assert matches(got, want, atol, rtol) is expected
    assert Verdict.close(got, want, atol=atol, rtol=rtol).score == expected


@given(st.floats(), st.floats(), st.floats(0, 1e3), st.floats(0, 1))
def test_matching_agrees_with_numpy(got, want, atol, rtol):
    with np.errstate(all="ignore"):
        expected = np.isclose(got, want, rtol=rtol, atol=atol, equal_nan=True)
    assert matches(got, want, atol, rtol) == expected


@pytest.mark.parametrize("score", [-1, 1.01, NAN, INF, True, None, "1", np.array([1.0])])
def test_a_score_must_be_a_number_in_range(score):
    with pytest.raises(ValueError, match=r"in \[0, 1\]"):
        Verdict(score)


@pytest.mark.parametrize("value", [NAN, INF, -INF, None, "0", True])
def test_no_limit_is_met_by_what_is_not_a_finite_number(value):
    assert Verdict.at_most(value, 5).score == Verdict.at_least(value, -5).score == 0


def test_limits_include_their_ends():
    assert [Verdict.at_most(value, 2).score for value in (2, 2.001)] == [1, 0]
    assert [Verdict.at_least(value, 2).score for value in (2, 1.999)] == [1, 0]


def test_feedback_holds_no_ground_truth():
    verdict = Verdict.close(140.0, 147.361, rtol=1e-5, what="mean")
    assert "147.361" in verdict.message
    assert verdict.feedback == "mean is not the expected value"


def test_evidence_is_made_plain_and_bounded():
    x = np.arange(10_000)
    series = Series("s", x, np.where(x == 0, NAN, x))
    assert (len(series.x), series.x[-1], series.y[0]) == (MAX_POINTS, 9999, None)
    assert len(Plot("p", [series] * 99).series) < 99
    assert type(Measurement("m", np.float32(1), INF).error) is float
    with pytest.raises(ValueError, match="differ in length"):
        Series("s", [1, 2], [1])


@pytest.mark.parametrize("value", [NAN, INF, 10**400])
def test_a_metric_that_is_not_finite_gives_way_to_a_warning(value):
    verdict = Verdict(0, metrics={"error": value, "steps": 3}).replace(message="copied")
    assert (verdict.metrics, verdict.warnings) == (
        {"steps": 3},
        ("the metric error is not finite",),
    )
    with pytest.raises(ValueError, match="must be a number"):
        Verdict(0, metrics={"error": "1"})


@pytest.mark.parametrize("compare", [Verdict.at_most, Verdict.at_least, Verdict.close])
def test_an_array_with_no_dimensions_is_its_number(compare):
    assert compare(np.array(0.0), np.array(0)).score == 1
    for other in (np.array(False), np.array("0"), np.array([0.0]), np.ma.masked):
        assert compare(other, 0).score == 0

from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from report.documents import candidate, document, task, terminal
from scipy import stats

from pytest_sciscore.report import statistics
from pytest_sciscore.results.model import Attempt, Results, Shard
from pytest_sciscore.results.store import load_results
from pytest_sciscore.rubric.scoring import Interval

ZERO = {"frequency": 0, "curve": 0, "reruns": 0}


def attempts(agent, *names):
    return [Attempt(candidate=name, agent=agent, model="m") for name in names]


@given(st.lists(st.integers(0, 1000), min_size=2, max_size=40, unique=True))
def test_the_mean_has_students_interval(thousandths):
    scores = [value / 1000 for value in thousandths]
    low, high = stats.ttest_1samp(scores, 0).confidence_interval(0.95)
    ours = statistics.mean_interval([Interval(score, score) for score in scores])
    assert ours == pytest.approx((max(low, 0), min(high, 1)), abs=1e-9)


def test_one_run_has_no_interval():
    assert statistics.mean_interval([Interval(0.5, 0.5)]) is None


@pytest.mark.parametrize("runs", [1, 2, 7, 50])
def test_the_strict_rate_has_wilsons_interval(runs):
    for successes in range(runs + 1):
        theirs = stats.binomtest(successes, runs).proportion_ci(0.95, method="wilson")
        assert statistics.wilson_interval(successes, runs) == pytest.approx(tuple(theirs))


@pytest.mark.parametrize("runs", range(1, 9))
def test_pass_at_k_is_the_share_of_draws_with_a_success(runs):
    for successes in range(runs + 1):
        for k in range(1, runs + 1):
            draws = [any(draw) for draw in combinations([i < successes for i in range(runs)], k)]
            assert statistics.pass_at_k(successes, runs, k) == pytest.approx(
                sum(draws) / len(draws)
            )


def test_pass_at_k_holds_for_many_runs():
    assert statistics.pass_at_k(7, 5000, 100) == pytest.approx(stats.hypergeom.sf(0, 5000, 7, 100))


def test_a_missing_attempt_scores_zero_and_is_named_everywhere(course, cli):
    results = load_results(course)
    tallies = {one.name: one for one in statistics.tallies_within(results, results.tasks[0])}
    planner = tallies["planner / large"]
    assert (planner.runs, planner.missing) == (3, ["never_came"])
    assert planner.mean.low == pytest.approx((1 + 6.25 / 11 + 0) / 3)
    assert planner.strict_rate == pytest.approx(2 / 3)
    assert tallies["(not listed)"].runs == 1
    assert tallies["oneshot / small"].incomplete == 1
    assert tallies["oneshot / small"].labels["unit_error"] == 1
    for kind in ("text", "markdown", "html"):
        assert "1 missing, scored 0 (never_came)" in cli("report", course, "--format", kind)[1]
    assert "osc,never_came,missing," in cli("report", course, "--format=csv")[1]


def test_across_tasks_each_task_counts_equally_and_an_untried_one_is_zero():
    easy = task(
        *map(candidate, "abcd"), id="easy", attempts=attempts("x", *"abc") + attempts("y", "d")
    )
    hard = task(candidate("a"), candidate("b", ZERO), id="hard", attempts=attempts("x", *"ab"))
    results = Results(tasks=[easy, hard])
    x, y = statistics.tallies_across(results)
    assert (x.runs, x.mean, x.strict_rate, x.pass_at) == (5, (0.75, 0.75), 0.75, {2: 1.0})
    assert (y.mean, y.missing) == ((0.5, 0.5), ["hard: no attempt"])
    assert "All tasks" in terminal(results)


def test_ungraded_leaves_widen_the_mean():
    waiting = candidate("b", {"reruns": {"status": "needs_review"}})
    results = document(candidate("a"), waiting, attempts=attempts("x", "a", "b"))
    (tally,) = statistics.tallies_within(results, results.tasks[0])
    assert tally.mean == pytest.approx((0.9, 1.0))


def test_a_shard_does_not_take_other_shards_attempts_for_missing():
    results = document(candidate("a"), attempts=attempts("x", "a", "b"))
    results.shard = Shard(index=1, count=2, cohort="c")
    assert "missing" not in terminal(results)


def test_a_narrow_table_shows_a_k_that_every_group_has():
    roster = attempts("few", *"abc") + attempts("many", *map(str, range(100)))
    results = document(attempts=roster)
    header = statistics.tally_table(statistics.tallies_within(results, results.tasks[0]))[0]
    assert header[-2:] == ["pass@2", "pass@3"]

import shutil

import pytest
from report.course import solution
from report.documents import RUBRIC, candidate, crowd, document, task
from support import run_pytest, sciscore, write

from pytest_sciscore.results.model import Erratum, Ranking, Results, Review, RunResult
from pytest_sciscore.rubric.evidence import Measurement
from pytest_sciscore.rubric.tree import Node


@pytest.fixture
def diff(cli, saved):
    def run(old, new, *options):
        code, out = cli("diff", saved(old, "old.json"), saved(new, "new.json"), *options)
        assert code == 0, out
        return out

    return run


def test_a_real_regrade_shows_what_moved_and_why(course, tmp_path):
    root = shutil.copytree(course.parent, tmp_path / "course")
    write(root, {"solutions/osc/rough/solution.py": solution(drift=1e-5, method="Euler")})
    run_pytest("--sciscore", "--sciscore-json=new.json", cwd=root)
    done = sciscore("diff", course, root / "new.json")
    assert done.code == 0
    text = " ".join(done.out.split())
    assert "environment: unchanged" in text
    assert "task: unchanged" in text
    assert "rough: score 0.57 -> 0.91-1.00, rank 2 -> 1, metric trace_error 2.2 -> 0.00011" in text
    assert "the candidate's files changed" in text
    assert "up accuracy 0.50 -> 1.00" in text
    assert "essay 0.50 -> needs review" in text
    assert "precise: rank 1 -> 2" in text
    assert "5 leaves and 2 ranks moved; 3 candidates as before" in text


def test_the_same_results_have_nothing_to_show(course, cli):
    assert "0 leaves and 0 ranks moved; 5 candidates as before" in cli("diff", course, course)[1]


def graded(score, *, environment=None, of_task=None, review=None, **fields):
    leaves = {"curve": {"score": score, "review": review}}
    one = candidate("a", leaves, **{"content_hash": "c"} | fields)
    tasks = [task(one, **{"content_hash": "t"} | (of_task or {}))]
    return Results(tasks=tasks, environment=environment or {"numpy": "2.0"})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"content_hash": "other"}, "the candidate's files changed"),
        ({"of_task": {"content_hash": "other"}}, "task: the task's files changed"),
        ({"of_task": {"aggregate": "flat"}}, "scoring rule tree -> flat"),
        ({"of_task": {"seeds": {"inputs": 4}}}, "seed inputs absent -> 4"),
        ({"of_task": {"errata": [Erratum(leaf="curve", reason="r")]}}, "errata applied changed"),
        ({"environment": {"numpy": "2.1"}}, "environment: numpy 2.0 -> 2.1"),
        ({"review": Review(score=0, reason="r", reviewer="v")}, "a review changed"),
        ({}, "!! nothing recorded changed"),
    ],
)
def test_each_cause_is_named(diff, change, cause):
    out = diff(graded(1), graded(0, **change))
    assert cause in out
    assert "down  curve  1.00 -> 0.00" in out
    assert ("may not be repeatable" in out) == (not change)


def test_a_change_of_isolation_is_named(diff):
    old, new = (graded(1, runs=[RunResult(name="m", isolation=level)]) for level in ("full", "off"))
    assert "isolation full -> off" in diff(old, new)


def test_a_tiny_move_has_digits_enough_to_see(diff):
    assert "0.50000 -> 0.50001" in diff(graded(0.5), graded(0.50001))


def test_a_moved_metric_is_news_though_the_rank_holds(diff):
    rank = {"rank": Ranking(metric="error")}
    old, new = (graded(1, of_task=rank, metrics={"error": value}) for value in (0.01, 0.02))
    assert "metric error 0.01 -> 0.02" in diff(old, new)


def test_what_only_one_side_has_is_listed(diff):
    wider = Node("osc", 1, children=(*RUBRIC.children, Node("extra", 1)))
    old = Results(tasks=[task(candidate("a"), candidate("gone")), task(id="dropped")])
    new = document(*(candidate(name, rubric=wider) for name in ("a", "fresh")), rubric=wider)
    out = diff(old, new)
    for text in ("added: fresh", "removed: gone", "extra  absent -> 1.00", "only in the old"):
        assert text in out


def test_a_large_diff_is_bounded_unless_verbose(diff):
    old, new = crowd(40, 15), crowd(40, 15, fails=lambda who, leaf: False)
    assert "10 candidates left out" in diff(old, new)
    assert "left out" not in diff(old, new, "-v")


def measured(got):
    found = Measurement("energy", abs(got - 10), 0.5, got, 10)
    return document(candidate("a", {"curve": {"score": 1, "measurements": [found]}}))


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        (10.05, 10.4, "10% -> 80% a: curve, energy"),
        (10, 10.001, "0% -> 0.2% a: curve, energy"),
        (9.8, 10.2, "40% -> 40% a: curve, energy, on the other side"),
    ],
)
def test_drift_inside_the_tolerance_is_the_share_of_it_used(diff, old, new, line):
    out = " ".join(diff(measured(old), measured(new)).split())
    assert f"{line} 0 leaves and 0 ranks moved" in out


def test_rounding_is_no_drift(diff):
    assert "Drift" not in diff(measured(10.1), measured(10.1 + 1e-12))

"""The gates that the options ask for. One that could test nothing is refused."""

from pathlib import Path

from pytest_sciscore.errors import UserError, in_file, suggest
from pytest_sciscore.pytest_plugin.plan import Plan
from pytest_sciscore.pytest_plugin.settings import Settings
from pytest_sciscore.results.gates import Baseline, FailUnder, Gate, Require
from pytest_sciscore.results.store import load_results


def make_gates(settings: Settings, plan: Plan) -> list[Gate]:
    gates: list[Gate] = [] if settings.fail_under is None else [FailUnder(settings.fail_under)]
    gates += [_require(pattern, plan) for pattern in settings.require]
    return [*gates, _baseline(settings.baseline, plan)] if settings.baseline else gates


def _require(pattern: str, plan: Plan) -> Require:
    gate, rubrics = Require(pattern), [one.task.rubric for one in plan.tasks]
    if rubrics and not any(map(gate.leaves, rubrics)):
        ids = {node.id for rubric in rubrics for node in rubric.walk()}
        remedy = "No leaf is critical." if pattern == "critical" else suggest(pattern, ids)
        raise UserError(f"--sciscore-require={pattern} matches no leaf or group. {remedy}")
    return gate


def _baseline(path: Path, plan: Plan) -> Baseline:
    tasks = load_results(path).tasks
    # The whole cohort counts here: one shard of it may well hold new candidates alone.
    today = {
        (one.task.id, candidate.name): one.task.leaves
        for one in plan.tasks
        for candidate in one.found
        if plan.would_select(candidate.name)
    }
    comparable = any(
        leaf.score is not None and leaf.id in today.get((task.id, candidate.name), ())
        for task in tasks
        for candidate in task.candidates
        for leaf in candidate.leaves
    )
    if today and not comparable:
        raise in_file(
            path,
            "holds no grade for these candidates and leaves, so it would gate nothing. "
            "Give results of the same task and candidates.",
        )
    return Baseline(path.name, tasks)

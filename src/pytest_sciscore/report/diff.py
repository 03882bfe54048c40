"""What moved between two gradings, and what changed that could have moved it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pytest_sciscore.report.standings import Standing, standings
from pytest_sciscore.results.model import CandidateResult, LeafResult, Results, TaskResult
from pytest_sciscore.wording import value_text


class LeafMove(NamedTuple):
    """`old` or `new` is None for a leaf that only one of the rubrics has."""

    id: str
    old: LeafResult | None
    new: LeafResult | None


class CandidateMove(NamedTuple):
    old: Standing
    new: Standing
    leaves: list[LeafMove]
    causes: list[str]
    """What is recorded to have changed about this candidate alone."""


class TaskDiff(NamedTuple):
    causes: list[str]
    """What is recorded to have changed for all of the task's candidates."""
    moves: list[CandidateMove]
    added: list[str]
    removed: list[str]
    unmoved: int


def environment_changes(old: Results, new: Results) -> list[str]:
    return list(_changes(old.environment, new.environment))


def compare(old: TaskResult, new: TaskResult) -> TaskDiff:
    before = {one.candidate.name: one for one in standings(old)}
    after = {one.candidate.name: one for one in standings(new)}
    moves = [_move(before[name], now) for name, now in after.items() if name in before]
    moved = [move for move in moves if _is_news(move, new.rank.metric if new.rank else "")]
    return TaskDiff(
        list(_task_causes(old, new)),
        moved,
        added=[name for name in after if name not in before],
        removed=[name for name in before if name not in after],
        unmoved=len(moves) - len(moved),
    )


def _move(old: Standing, new: Standing) -> CandidateMove:
    before = {leaf.id: leaf for leaf in old.candidate.leaves}
    after = {leaf.id: leaf for leaf in new.candidate.leaves}
    pairs = [LeafMove(name, before.get(name), after.get(name)) for name in after | before]
    leaves = [pair for pair in pairs if _grade(pair.old) != _grade(pair.new)]
    causes = list(_candidate_causes(old.candidate, new.candidate))
    if any(pair.old and pair.new and pair.old.review != pair.new.review for pair in pairs):
        causes.append("a review changed")
    return CandidateMove(old, new, leaves, causes)


def _grade(leaf: LeafResult | None) -> tuple[str, float | None] | None:
    return (leaf.status, leaf.score) if leaf else None


def _is_news(move: CandidateMove, metric: str) -> bool:
    old, new = (
        (one.rank, one.candidate.score, one.candidate.score_max, one.candidate.strict_success)
        for one in (move.old, move.new)
    )
    # As printed, since a metric's last digits differ from one machine to the next.
    was, now = (value_text(one.candidate.metrics.get(metric)) for one in (move.old, move.new))
    return bool(move.leaves or move.causes) or old != new or was != now


def _task_causes(old: TaskResult, new: TaskResult) -> Iterator[str]:
    if _differ(old.content_hash, new.content_hash):
        yield "the task's files changed"
    if old.rubric and new.rubric and old.rubric != new.rubric:
        yield "the rubric changed"
    if old.aggregate != new.aggregate:
        yield f"scoring rule {old.aggregate} -> {new.aggregate}"
    if old.rank != new.rank:
        yield "the ranking rule changed"
    if [one for one in old.errata if one.applied] != [one for one in new.errata if one.applied]:
        yield "the errata applied changed"
    yield from (f"seed {change}" for change in _changes(old.seeds, new.seeds))


def _candidate_causes(old: CandidateResult, new: CandidateResult) -> Iterator[str]:
    if _differ(old.content_hash, new.content_hash):
        yield "the candidate's files changed"
    before, after = (", ".join(sorted({r.isolation for r in one.runs})) for one in (old, new))
    if _differ(before, after):
        yield f"isolation {before} -> {after}"


def _differ(old: str, new: str) -> bool:
    """Only where both are recorded."""
    return bool(old and new and old != new)


def _changes(old: Mapping[str, object], new: Mapping[str, object]) -> Iterator[str]:
    for name in sorted(old.keys() | new.keys()):
        if old.get(name) != new.get(name):
            yield f"{name} {old.get(name, 'absent')} -> {new.get(name, 'absent')}"

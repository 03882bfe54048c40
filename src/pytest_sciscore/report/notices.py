"""What a reader must know before trusting the scores, in words that every report shares."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from pytest_sciscore.results.model import Results, Review, TaskResult
from pytest_sciscore.wording import count, score_text, some


class Notice(NamedTuple):
    level: Literal["note", "warning", "alarm"]
    topic: str
    text: str


def session_notices(results: Results) -> Iterator[Notice]:
    if results.interrupted:
        yield Notice("alarm", "interrupted", "grading stopped early, so scores are not final")
    if shard := results.shard:
        yield Notice(
            "warning",
            "shard",
            f"{shard.index} of {shard.count}: ranks cover these candidates only; "
            "join the shards with `sciscore merge`",
        )
    if results.as_published:
        yield Notice("warning", "as published", "errata were not applied")


def task_notices(task: TaskResult) -> Iterator[Notice]:
    yield from _ungraded(task)
    for erratum in task.errata:
        topic = "erratum" if erratum.applied else "erratum ignored"
        yield Notice("warning", topic, f"{erratum.leaf}: {erratum.reason}")
    for warning in task.warnings:
        yield Notice("warning", "warning", warning)
    yield from _leaf_warnings(task)
    yield from _reviews(task)
    yield from _isolation(task)
    runs = [run for candidate in task.candidates for run in candidate.runs]
    if reused := sum(run.reused for run in runs):
        text = f"{reused:,} of {count(len(runs), 'run')} reused; --sciscore-fresh runs them again"
        yield Notice("note", "cache", text)


def review_text(review: Review) -> str:
    """Who gave what, why, and whether it counts."""
    text = f"{review.reviewer} gave {score_text(review.score)}"
    if review.stale:
        text += " before the candidate changed, so it does not count"
    elif review.overrides is not None:
        text += f", overriding the check's {score_text(review.overrides)}"
    return f"{text}: {review.reason}"


def _ungraded(task: TaskResult) -> Iterator[Notice]:
    tally = Counter(leaf.status for one in task.candidates for leaf in one.leaves)
    tail = "; a score with ungraded leaves is an interval"
    if tally["error"]:
        text = f"{count(tally['error'], 'leaf')} failed through no fault of the candidate"
        yield Notice("alarm", "grader error", text + tail)
    if tally["needs_review"]:
        text = f"{count(tally['needs_review'], 'leaf')} with no check and no review"
        yield Notice("warning", "needs review", text + tail)
    if tally["not_run"]:
        text = f"{count(tally['not_run'], 'leaf')} deselected, interrupted or lost"
        yield Notice("warning", "not run", text + tail)


def _leaf_warnings(task: TaskResult) -> Iterator[Notice]:
    places: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for candidate in task.candidates:
        for leaf in candidate.leaves:
            for warning in leaf.warnings:
                places[warning].append((candidate.name, leaf.id))
    for warning, pairs in places.items():
        names, leaves = (list(dict.fromkeys(part)) for part in zip(*pairs, strict=True))
        yield Notice("warning", "warning", f"{some(leaves)} ({some(names)}): {warning}")


def _reviews(task: TaskResult) -> Iterator[Notice]:
    for candidate in task.candidates:
        for leaf in candidate.leaves:
            if review := leaf.review:
                text = f"{leaf.id} ({candidate.name}): {review_text(review)}"
                if review.stale:
                    yield Notice("warning", "stale review", text)
                elif review.overrides is not None:
                    yield Notice("warning", "override", text)
                else:
                    yield Notice("note", "review", text)


def _isolation(task: TaskResult) -> Iterator[Notice]:
    levels = Counter(
        (run.isolation, run.isolation_note) for one in task.candidates for run in one.runs
    )
    if not levels:
        yield Notice("note", "isolation", "no run is recorded")
    for (level, note), runs in levels.items():
        scope = f" for {count(runs, 'run')}" if len(levels) > 1 else ""
        if level == "full":
            yield Notice("note", "isolation", f"full{scope}" + (f": {note}" if note else ""))
        else:
            note = note or "candidates could read and write whatever the grader can"
            yield Notice("alarm", "isolation", f"{level.upper()}{scope}: {note}")

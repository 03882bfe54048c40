"""Run a right solution again, and with another thread count, and see whether its grade holds."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_sciscore.audit.model import Finding
from pytest_sciscore.audit.subjects import Subject, gist
from pytest_sciscore.programs.program import Program
from pytest_sciscore.programs.task_runner import Conditions, TaskRunner
from pytest_sciscore.running import content_hash

# Outputs that vary may pass a rerun by luck. They get more, if all take this many CPU seconds.
_MOST_REPEATS = 8
_REPEAT_SECONDS = 15.0


def rerun(task_runner: TaskRunner, subject: Subject, notes: list[str]) -> dict[str, Subject]:
    """The subject graded again, by what was different."""
    runs = task_runner.task.spec.runs
    if not runs or not subject.ran_cleanly:
        return {}
    reruns: dict[str, Subject] = {}

    def attempt(how: str, conditions: Conditions) -> Program:
        again = Subject(subject.name, subject.role, subject.code, subject.expect)
        solution = again.grade(task_runner, conditions)
        breaches = [run for run in solution.log if run.breach]
        if conditions.threads and breaches:
            notes.append(f"not compared {how}: {subject.name} {breaches[0].failure}")
        else:
            reruns[how] = again
        return solution

    threads = 2 if all(run.limits.threads == 1 for run in runs.values()) else 1
    attempt(f"with {threads} thread{'s' * (threads > 1)}", Conditions(threads=threads))
    # Not 1, which is the run that a check's own `again()` compares with.
    second = attempt("when run again", Conditions(repeat=2))
    if subject.seconds * _MOST_REPEATS <= _REPEAT_SECONDS and _varies(second):
        for count in range(2, _MOST_REPEATS + 1):
            if any(again.scores != subject.scores for again in reruns.values()):
                break
            attempt(f"on rerun {count}", Conditions(repeat=2 * count))
    return reruns


def instabilities(subject: Subject, reruns: dict[str, Subject]) -> Iterator[Finding]:
    for leaf, score in subject.scores.items():
        moved = {how: one for how, one in reruns.items() if one.results[leaf].score != score}
        if not moved:
            continue
        # A plain rerun that differs explains one with other threads too, so it is named first.
        how = min(moved, key=lambda how: "thread" in how)
        now = moved[how].results[leaf]
        ending = "cannot be graded" if now.score is None else f"scores {now.score:g}, not {score:g}"
        message = f"{how}, {subject.name} {ending}: {gist(now)}"
        yield Finding("unstable", leaf, message)


def _varies(again: Program) -> bool:
    first = Program(again.task_runner, again.code)
    return any(
        run.stdout != first.run(name).stdout
        or content_hash(run.outcome.folder) != content_hash(first.run(name).outcome.folder)
        for name, run in again.runs.items()
    )

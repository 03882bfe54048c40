"""The programs that an audit grades as they are, and what is known of each."""

from __future__ import annotations

import io
import signal
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pytest_sciscore.artifacts import ArtifactError
from pytest_sciscore.engine.check_process import DEFAULT_CHECK_SECONDS
from pytest_sciscore.engine.leaves import grade_leaf
from pytest_sciscore.loading.candidates import Candidate
from pytest_sciscore.programs.program import Program
from pytest_sciscore.programs.task_runner import Conditions, TaskRunner
from pytest_sciscore.results.model import LeafResult
from pytest_sciscore.task.model import Leaf
from pytest_sciscore.task.schema import ExpectSection

Role = Literal["reference", "honest", "wrong", "mistake", "unknown", "nothing"]


@dataclass(eq=False)
class Subject:
    """The reference, a candidate or a known mistake, with its results."""

    name: str
    role: Role
    code: tuple[Path, ...]
    expect: ExpectSection = field(default_factory=ExpectSection)
    results: dict[str, LeafResult] = field(default_factory=dict)
    ran_cleanly: bool = True
    seconds: float = 0.0

    @property
    def is_right(self) -> bool:
        return self.role in ("reference", "honest")

    @property
    def is_candidate(self) -> bool:
        return self.role in ("honest", "wrong", "unknown")

    @property
    def scores(self) -> dict[str, float]:
        return {name: one.score for name, one in self.results.items() if one.score is not None}

    def grade(self, task_runner: TaskRunner, conditions: Conditions = Conditions()) -> Program:  # noqa: B008
        """Grade every leaf that has a check. Reviews play no part: the checks are on trial."""
        solution = Program(task_runner, self.code, conditions=conditions)
        for leaf in task_runner.task.leaves.values():
            if leaf.check or leaf.fault:
                self.results[leaf.id] = grade(leaf, solution)
        self.ran_cleanly = all(run.ok and not run.missing for run in solution.runs.values())
        self.seconds = sum(run.outcome.cpu_seconds for run in solution.log)
        return solution


def gather(
    task_runner: TaskRunner, candidates: Sequence[Candidate], scratch: Path, notes: list[str]
) -> Iterator[Subject]:
    task = task_runner.task
    reference = (task.folder / "reference").resolve()
    if task.has_reference:
        yield Subject("the reference", "reference", (reference,))
    for candidate in candidates:
        try:
            code = candidate.unpack(scratch)
        except ArtifactError as error:
            notes.append(f"{candidate.name} was left out: {error}")
            continue
        if expect := task.spec.expect.get(candidate.name):
            yield Subject(candidate.name, "honest" if expect.is_honest else "wrong", code, expect)
        else:
            yield Subject(candidate.name, "unknown", code)
    for name in task.spec.mistakes:
        code = reference, (task.folder / "mistakes" / name).resolve()
        yield Subject(f"mistakes/{name}", "mistake", code)
    yield Subject("an empty folder", "nothing", (task_runner.stage({}),))


def grade(leaf: Leaf, solution: Program) -> LeafResult:
    """As in grading, but here a check runs many times, so what it prints is dropped."""
    seconds = solution.task_runner.task.spec.check_seconds or DEFAULT_CHECK_SECONDS
    quiet = warnings.catch_warnings(action="ignore")
    with quiet, redirect_stdout(io.StringIO()), _time_limit(seconds):
        return grade_leaf(leaf, solution)


def gist(result: LeafResult) -> str:
    """The start of a verdict's message, which says what was wrong and where."""
    return "; ".join(result.message.splitlines()[:2])[:400] or f"it scores {result.score:g}"


class Overtime(BaseException):
    """Not an Exception, which a check might catch."""


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    def ring(*_: object) -> None:
        raise Overtime(f"it timed out after {seconds:g} s")

    earlier = signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)

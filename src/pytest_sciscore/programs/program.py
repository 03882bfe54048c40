"""One program under one set of conditions, with the runs that have been made of it."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from pytest_sciscore.artifacts import ArtifactError, Folder
from pytest_sciscore.errors import TaskFault
from pytest_sciscore.programs.files import Files, Layers, missing_outputs
from pytest_sciscore.programs.kinds import Returns
from pytest_sciscore.programs.task_runner import USUAL, Conditions, TaskRunner
from pytest_sciscore.running import Outcome, Scratch

Fault = Callable[[str], Exception]


class NoEvidence(ArtifactError):
    """A candidate's file or run gives nothing to judge."""


class SecretError(NoEvidence):
    """A fault on unseen inputs. Its text may quote them, so the candidate is not shown it."""


class Program:
    """A candidate, the reference or a known mistake. Each run is made on first need.

    All that a check can learn of it passes through `outcome`, `files` and `printed`. The audit
    overrides those three to show checks a changed answer.
    """

    def __init__(
        self,
        task_runner: TaskRunner,
        code: tuple[Path, ...],
        *,
        owner: str = "",
        conditions: Conditions = USUAL,
        scratch: Scratch | None = None,
    ) -> None:
        """`owner` names a program of the task's own, whose faults are grader errors."""
        self.task_runner = task_runner
        self.code = code
        self.owner = owner
        self.conditions = conditions
        self.scratch = scratch or task_runner.scratch
        """Holds its runs' files."""
        self.refusal = ""
        """Why what was handed in cannot be opened. Every check then gives it a zero."""
        self.log: list[Run] = []
        """The runs made so far, under any conditions."""
        self.runs: dict[str, Run] = {}
        self.remembered: dict[Any, Any] = {}
        self.variants: dict[Conditions, Program] = {}
        self.submitted = self.files(code, self.fault)

    def outcome(self, name: str) -> Outcome:
        """How a run ends."""
        outcome = self.task_runner.run(name, self.code, self.conditions, self.scratch)
        if outcome.failure and (owner := self.owner or self._also_fails(name, outcome)):
            raise TaskFault(f"{owner} failed: its run {name} {outcome.failure}")
        return outcome

    def files(self, folders: Sequence[Path], fault: Fault) -> Layers:
        """What was handed in, or what a run wrote."""
        return Layers([Folder(one, fault=fault, hints=self.task_runner.hints) for one in folders])

    def printed(self, outcome: Outcome) -> str:
        return outcome.stdout

    def fault(self, message: str) -> Exception:
        """The error for a missing or malformed file: who is to blame decides its type."""
        if self.owner:
            return TaskFault(f"{self.owner}: {message}")
        if self.conditions.secret:
            return SecretError(f"on unseen inputs, {message}")
        return NoEvidence(message)

    def run(self, name: str) -> Run:
        if name not in self.runs:
            self.runs[name] = Run(self, name, self.outcome(name))
            self.log.append(self.runs[name])
        return self.runs[name]

    def under(self, conditions: Conditions) -> Program:
        """The same code under other conditions."""
        if conditions not in self.variants:
            variant = self.variants[conditions] = Program(
                self.task_runner,
                self.code,
                owner=self.owner,
                conditions=conditions,
                scratch=self.scratch,
            )
            variant.log = self.log
        return self.variants[conditions]

    def reference(self, mistake: str = "") -> Program:
        """The reference, or one of its known mistakes, on the same inputs as this program."""
        runner, conditions = self.task_runner, self.conditions._replace(repeat=0, threads=None)
        if not runner.task.has_reference:
            raise TaskFault("the check needs the reference, and the task has no reference/")
        if (mistake, conditions) not in runner.shared:
            folders = ["reference", f"mistakes/{mistake}"] if mistake else ["reference"]
            runner.shared[mistake, conditions] = Program(
                runner,
                tuple((runner.task.folder / folder).resolve() for folder in folders),
                owner=f"the known mistake {mistake}" if mistake else "the reference",
                conditions=conditions,
            )
        found: Program = runner.shared[mistake, conditions]
        return found

    def forget(self) -> None:
        """Let go of what was read now. The garbage collector may not come for gigabytes."""
        for variant in self.variants.values():
            variant.forget()
        self.submitted = Layers([])
        for kept in (self.variants, self.runs, self.remembered, self.log):
            kept.clear()

    def _also_fails(self, name: str, outcome: Outcome) -> str:
        """The reference's name, if it fails in just this way: the task is then at fault."""
        if not self.task_runner.task.has_reference:
            return ""
        reference = self.reference()
        theirs = self.task_runner.run(name, reference.code, reference.conditions, reference.scratch)
        return reference.owner if theirs.cause == outcome.cause else ""


class Run(Files):
    """How one run ended, and the files that it wrote."""

    def __init__(self, program: Program, name: str, outcome: Outcome) -> None:
        self._program = program
        self._kind = kind = program.task_runner.kind(name)
        self.name = name
        self.ok = not outcome.failure
        self.failure = outcome.failure
        """Empty, or a phrase such as `exited with status 1: KeyError: 'x'`."""
        self.breach = outcome.breach
        self.seconds = outcome.seconds
        self.stderr = outcome.stderr
        self.command: tuple[str, ...] = getattr(kind, "command", ())
        self.limits = kind.limits
        self.prefer_submitted = kind.prefer_submitted
        self.outputs = kind.written(name)
        self.outcome = outcome
        self.conditions = program.conditions
        cause = f"\nthe run {name} {outcome.failure}" if outcome.failure else ""
        self._fault: Fault = lambda message: program.fault(message + cause)
        self.written = program.files([outcome.folder], self._fault)

    @property
    def stdout(self) -> str:
        return self._program.printed(self.outcome)

    @property
    def missing(self) -> list[str]:
        """The declared outputs that it did not write."""
        return missing_outputs(self.outputs, self)

    @property
    def cases(self) -> list[Any]:
        """For a run that calls a function: the arguments of each call."""
        return copy.deepcopy(self._program.task_runner.cases(self.name, self.conditions))

    def names(self, pattern: str = "**/*") -> list[str]:
        return self.written.names(pattern)

    def returned(self, index: int = 0) -> Any:
        """What the function returned for one case, as plain JSON data."""
        count = len(self._program.task_runner.cases(self.name, self.conditions))
        recorded, index = self._returns().calls, range(count)[index]
        what = f"call {index + 1} of {count}" if count > 1 else "the call"
        if index >= len(recorded):
            raise self._fault(f"{what} never returned")
        return self._value(recorded[index], what, "returned a value that ")

    def constant(self, name: str) -> Any:
        """One of the run's `constants`, as it was after the last call that was recorded."""
        if name not in getattr(self._kind, "constants", ()):
            raise TaskFault(f'add "{name}" to runs.{self.name}.constants, for the check to read')
        return self._value(self._returns().constants.get(name), name)

    def _folder(self, name: str) -> Folder:
        return self.written._folder(name)

    def _returns(self) -> Returns:
        remembered, key = self._program.remembered, (Returns, self.name)
        if key not in remembered:
            remembered[key] = self._kind.read(self.name, self.written, self._fault)
        found: Returns = remembered[key]
        return found

    def _value(self, record: Any, what: str, subject: str = "") -> Any:
        if isinstance(record, dict) and "value" in record:
            return copy.deepcopy(record["value"])
        problem = str(record.get("error") if isinstance(record, dict) else "was not recorded")
        raise self._fault(f"{what} {subject if problem.startswith('is ') else ''}{problem[:400]}")

"""One program under one set of conditions, with the runs that have been made of it."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pytest_sciscore.artifacts import ArtifactError, Folder
from pytest_sciscore.errors import TaskFault
from pytest_sciscore.programs.files import Layers, missing_outputs
from pytest_sciscore.programs.kinds import calls
from pytest_sciscore.programs.task_runner import Conditions, TaskRunner
from pytest_sciscore.running import Outcome

# Each holds its parsed files. Checks that replace inputs can ask for any number of them.
_MAX_SHARED = 64
# A module, or a shell's program, that was not found.
_NOT_INSTALLED = re.compile(r"exited with status (127\b|\d+: (ModuleNotFound|Import)Error)")


class SecretError(ArtifactError):
    """A fault on unseen inputs. Its text may quote them, so the candidate is not shown it."""


class Program:
    """A candidate, the reference or a known mistake. Each run is made on first need."""

    def __init__(
        self,
        task_runner: TaskRunner,
        code: tuple[Path, ...],
        *,
        owner: str = "",
        conditions: Conditions = Conditions(),  # noqa: B008
        log: list[Run] | None = None,
    ) -> None:
        """`owner` names a program of the task's own, whose faults are grader errors."""
        self.task_runner = task_runner
        self.code = code
        self.owner = owner
        self.conditions = conditions
        self.log = [] if log is None else log
        """The runs made so far, under any conditions."""
        self.runs: dict[str, Run] = {}
        self.remembered: dict[Any, Any] = {}
        self.submitted = Layers([Folder(folder, fault=self.fault) for folder in code])
        self._variants: dict[Conditions, Program] = {}

    def fault(self, message: str) -> Exception:
        """The error for a missing or malformed file: who is to blame decides its type."""
        if self.owner:
            return TaskFault(f"{self.owner}: {message}")
        if self.conditions.secret:
            return SecretError(f"on unseen inputs, {message}")
        return ArtifactError(message)

    def run(self, name: str) -> Run:
        if name not in self.runs:
            run = Run(self, name, self.task_runner.run(name, self.code, self.conditions))
            if self.owner and not run.ok:
                raise TaskFault(f"{self.owner} failed: its run {name} {run.failure}")
            if _NOT_INSTALLED.match(run.failure):
                self._blame_the_machine(run)
            self.runs[name] = run
            self.log.append(run)
        return self.runs[name]

    def under(self, conditions: Conditions) -> Program:
        """The same code under other conditions."""
        if conditions not in self._variants:
            self._variants[conditions] = Program(
                self.task_runner, self.code, owner=self.owner, conditions=conditions, log=self.log
            )
        return self._variants[conditions]

    def reference(self, mistake: str = "") -> Program:
        """The reference, or one of its known mistakes, on the same inputs as this program."""
        task_runner, conditions = self.task_runner, self.conditions._replace(repeat=0, threads=None)
        if not task_runner.task.has_reference:
            raise TaskFault("the check needs the reference, and the task has no reference/")
        if (mistake, conditions) not in task_runner.shared:
            if len(task_runner.shared) >= _MAX_SHARED:
                task_runner.shared.clear()
            folders = ["reference", f"mistakes/{mistake}"] if mistake else ["reference"]
            task_runner.shared[mistake, conditions] = Program(
                task_runner,
                tuple((task_runner.task.folder / folder).resolve() for folder in folders),
                owner=f"the known mistake {mistake}" if mistake else "the reference",
                conditions=conditions,
            )
        found: Program = task_runner.shared[mistake, conditions]
        return found

    def _blame_the_machine(self, run: Run) -> None:
        """Raise if the reference lacks the very same thing: the task then needs it installed."""
        if self.task_runner.task.has_reference:
            reference = self.reference()
            if (
                self.task_runner.run(run.name, reference.code, reference.conditions).failure
                == run.failure
            ):
                raise TaskFault(f"{reference.owner} failed: its run {run.name} {run.failure}")


class Run(Layers):
    """How one run ended, and the files that it wrote."""

    def __init__(self, program: Program, name: str, outcome: Outcome) -> None:
        section = program.task_runner.task.spec.runs[name]
        self.name = name
        self.ok = not outcome.failure
        self.failure = outcome.failure
        """Empty, or a phrase such as `exited with status 1: KeyError: 'x'`."""
        self.breach = outcome.breach
        self.seconds = outcome.seconds
        self.stdout = outcome.stdout
        self.stderr = outcome.stderr
        self.command = section.command
        self.limits = section.limits
        self.prefer_submitted = section.prefer_submitted
        self.outputs = program.task_runner.outputs(name)
        self.outcome = outcome
        self.conditions = program.conditions
        self._task_runner = program.task_runner
        self._fault = _with_cause(program.fault, name, outcome.failure)
        self._calls: Any = None
        super().__init__([Folder(outcome.folder, fault=self._fault)])

    @property
    def missing(self) -> list[str]:
        """The declared outputs that it did not write."""
        return missing_outputs(self.outputs, self)

    @property
    def cases(self) -> list[Any]:
        """For a run that calls a function: the arguments of each call."""
        return copy.deepcopy(self._task_runner.cases(self.name, self.conditions))

    def returned(self, index: int = 0) -> Any:
        """What the function returned for one case, as plain JSON data."""
        count = len(self._task_runner.cases(self.name, self.conditions))
        index = range(count)[index]
        what = f"call {index + 1} of {count}" if count > 1 else "the call"
        recorded = self._recorded("calls", list)
        if index >= len(recorded):
            raise self._fault(f"{what} never returned")
        return self._value(recorded[index], what, "returned a value that ")

    def constant(self, name: str) -> Any:
        """One of the run's `constants`, as it was after the last call that was recorded."""
        if name not in self._task_runner.task.spec.runs[self.name].constants:
            raise TaskFault(f'add "{name}" to runs.{self.name}.constants, for the check to read')
        return self._value(self._recorded("constants", dict).get(name), name)

    def _recorded(self, key: str, kind: type) -> Any:
        file = calls.output_name(self.name)
        if file not in self.outputs:
            raise TaskFault(f"the run {self.name} calls no function")
        if self._calls is None:
            if not self.holds(file):
                ending = "" if self.failure else ": the program exited first"
                raise self._fault(f"no call returned{ending}")
            self._calls = self.json(file)
        # The candidate's process wrote this file, so nothing about its shape is trusted.
        if not isinstance(self._calls, dict) or not isinstance(self._calls.get(key), kind):
            raise self._fault(f"{file} is damaged")
        return self._calls[key]

    def _value(self, record: Any, what: str, subject: str = "") -> Any:
        if isinstance(record, dict) and "value" in record:
            return copy.deepcopy(record["value"])
        problem = str(record.get("error") if isinstance(record, dict) else "was not recorded")
        raise self._fault(f"{what} {subject if problem.startswith('is ') else ''}{problem[:400]}")


def _with_cause(
    fault: Callable[[str], Exception], name: str, failure: str
) -> Callable[[str], Exception]:
    cause = f"\nthe run {name} {failure}" if failure else ""
    return lambda message: fault(message + cause)

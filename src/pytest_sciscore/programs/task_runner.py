"""What all of a task's candidates share: its inputs, its jobs and its reference."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, cast

from msgspec.structs import replace

from pytest_sciscore.artifacts import Folder, Hints
from pytest_sciscore.errors import TaskFault, missing_dependency
from pytest_sciscore.programs.files import Layers, missing_outputs
from pytest_sciscore.programs.kinds import RunKind
from pytest_sciscore.running import Job, Outcome, Runner, Scratch, is_output
from pytest_sciscore.task.decode import join
from pytest_sciscore.task.model import Task


class Conditions(NamedTuple):
    """How a set of runs differs from the task's ordinary ones."""

    unseen: bool = False
    """The task's unseen inputs stand in for the usual ones."""
    replaced: Path | None = None
    """A folder laid over the inputs."""
    cases: str = ""
    """JSON: by run, the arguments that stand in for its cases."""
    repeat: int = 0
    threads: int | None = None

    @property
    def secret(self) -> bool:
        return self.unseen or self.replaced is not None or bool(self.cases)


USUAL = Conditions()


class TaskRunner:
    """Turns a task's runs into jobs, and runs them."""

    def __init__(self, task: Task, runner: Runner, scratch: Scratch) -> None:
        self.task = task
        self.hints = Hints(task.spec.files, [leaf.args for leaf in task.leaves.values()])
        # A record's folder only links to its suite's files.
        folders, fault = dict.fromkeys([task.folder, task.home]), _fault_in("the task's")
        self.files = Layers([Folder(one, fault=fault, hints=self.hints) for one in folders])
        self.shared: dict[Any, Any] = {}
        """Programs that every candidate is compared with, by name and conditions."""
        self._runner = runner
        self._layout = scratch
        self.scratch = Scratch(scratch.root)
        """Holds what the candidates share."""
        self._generated: dict[int, Path] = {}
        self._inputs: dict[tuple[Path, ...], Layers] = {}
        self._cases: dict[str, list[Any]] = {}

    def release(self) -> None:
        """Free what the candidates share. It is made again on need."""
        for program in self.shared.values():
            program.forget()
        for kept in (self.shared, self._generated, self._inputs):
            kept.clear()
        vars(self).pop("_readme", None)
        self.scratch.close()

    def close(self) -> None:
        self.release()
        self._layout.close()

    def kind(self, name: str) -> RunKind:
        return cast(RunKind, self.task.spec.runs[name])

    def run(
        self, name: str, code: tuple[Path, ...], conditions: Conditions, holder: Scratch
    ) -> Outcome:
        """One of the task's runs, on the given code."""
        if self._missing:
            raise TaskFault(missing_dependency(self._missing))
        run = self.kind(name)
        inputs = [(".", folder) for folder in self._input_folders(conditions)]
        inputs += [(file, (self.task.folder / file).resolve()) for file in run.task_files()]
        launch = run.launch(name, self.cases(name, conditions))
        if launch.files:
            inputs.append((".", holder.stage(launch.files)))
        job = replace(
            self._job(launch.command),
            code=(*self._readme, *code),
            inputs=tuple(inputs),
            outputs=run.written(name),
            limits=replace(run.limits, threads=conditions.threads or run.limits.threads),
            env=tuple(run.env.items()),
            warm_start=run.warm_start,
            entry=launch.entry,
            repeat=conditions.repeat,
        )
        return self._runner.run(job, holder)

    def cases(self, name: str, conditions: Conditions) -> list[Any]:
        if conditions.cases and name in (others := json.loads(conditions.cases)):
            return list(others[name])
        if name not in self._cases:
            self._cases[name] = self.kind(name).read_cases(join("runs", name), self.task.folder)
        return self._cases[name]

    def inputs(self, conditions: Conditions) -> Layers:
        folders = tuple(self._input_folders(conditions)) or (self.scratch.stage({}),)
        if folders not in self._inputs:
            fault = _fault_in("the task's input")
            self._inputs[folders] = Layers(
                [Folder(folder, fault=fault, hints=self.hints) for folder in folders]
            )
        return self._inputs[folders]

    def _input_folders(self, conditions: Conditions) -> list[Path]:
        task, folders = self.task, []
        if (task.folder / "inputs").is_dir():
            folders.append((task.folder / "inputs").resolve())
        if task.seeds:
            folders.append(self._generate(task.seeds["unseen" if conditions.unseen else "inputs"]))
        if conditions.unseen and task.spec.inputs.unseen:
            folders.append((task.folder / task.spec.inputs.unseen).resolve())
        return [*folders, conditions.replaced] if conditions.replaced else folders

    def _generate(self, seed: int) -> Path:
        if seed in self._generated:
            return self._generated[seed]
        spec, folder = self.task.spec.inputs, self.task.folder
        # Only what the generator needs, so that a changed tolerance does not run it again.
        named = [word for word in spec.generate if _is_file_of(folder, word)]
        files = [(name, (folder / name).resolve()) for name in (*named, *spec.files)]
        if (folder / "inputs").is_dir():
            files.insert(0, (".", (folder / "inputs").resolve()))
        command = tuple(word.replace("{seed}", str(seed)) for word in spec.generate)
        job = replace(
            self._job(command), inputs=tuple(files), outputs=spec.outputs, limits=spec.limits
        )
        outcome = self._runner.run(job, self.scratch)
        if outcome.failure:
            raise TaskFault(f"the task's input generator {outcome.failure}")
        if unwritten := missing_outputs(spec.outputs, Folder(outcome.folder)):
            raise TaskFault(f"the task's input generator did not write {', '.join(unwritten)}")
        _keep_only(spec.outputs, outcome.folder)
        return self._generated.setdefault(seed, outcome.folder)

    def _job(self, command: tuple[str, ...]) -> Job:
        spec = self.task.spec
        return Job(
            command=command,
            code=(),
            python=self._python,
            allow_env=spec.isolation.allow_env,
            allow_paths=tuple(map(self._path, spec.isolation.allow_paths)),
            allow_writes=tuple(map(self._path, spec.isolation.allow_writes)),
        )

    def _path(self, name: str) -> Path:
        # Not resolved: a virtual environment's python is a link, and works only as one.
        return Path(os.path.abspath(self.task.home / os.path.expanduser(name)))

    @cached_property
    def _python(self) -> str | None:
        name = self.task.spec.python
        found = shutil.which(self._path(name) if "/" in name else name) if name else None
        if name and found is None:
            raise TaskFault(f'the task\'s interpreter "{name}" was not found. Install it.')
        return str(found) if found else None

    @cached_property
    def _missing(self) -> list[str]:
        requires = self.task.spec.requires
        return self._runner.missing_modules(self._job(("{python}",)), requires) if requires else []

    @cached_property
    def _readme(self) -> tuple[Path, ...]:
        """It lies under the code, so that a candidate's own README.md is the one graded."""
        path = self.task.folder / "README.md"
        return (self.scratch.stage({path.name: path.read_bytes()}),) if path.is_file() else ()


def _keep_only(outputs: tuple[str, ...], folder: Path) -> None:
    """A generator's other files, such as the true parameters, must not reach the candidates."""
    for path in sorted(folder.rglob("*"), reverse=True):
        if is_output(str(path.relative_to(folder)), outputs):
            continue
        if path.is_symlink() or not path.is_dir():
            path.unlink(missing_ok=True)
        else:
            with suppress(OSError):  # It holds outputs.
                path.rmdir()


def _fault_in(owner: str) -> Callable[[str], TaskFault]:
    return lambda message: TaskFault(f"{owner} {message}")


def _is_file_of(folder: Path, word: str) -> bool:
    return not os.path.isabs(word) and ".." not in word and os.path.isfile(folder / word)

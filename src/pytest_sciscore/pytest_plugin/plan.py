"""Which tasks and candidates a grading covers, and the pytest id of each."""

import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from pytest_sciscore.errors import UserError, in_file, shown
from pytest_sciscore.loading.candidates import (
    Candidate,
    find_candidates,
    is_selected,
    require_matches,
)
from pytest_sciscore.loading.load import load_task
from pytest_sciscore.pytest_plugin.settings import Settings
from pytest_sciscore.results.model import Shard
from pytest_sciscore.task.model import Task

_NOT_SEARCHED = {"__pycache__", "build", "dist", "node_modules", "solutions", "venv"}


@dataclass(frozen=True)
class TaskPlan:
    task: Task
    nodeid: str
    solutions: Path
    found: list[Candidate]
    """Every candidate that there is."""
    candidates: list[Candidate]
    """Those that the options select."""


@dataclass(frozen=True)
class Plan:
    tasks: list[TaskPlan]
    shard: Shard | None
    patterns: tuple[str, ...]

    def find(self, nodeid: str) -> tuple[Task, str, str] | None:
        """The task, candidate and leaf of an item. None for an ordinary test."""
        file, candidate, leaf = ["", "", *nodeid.rsplit("::", 2)][-3:]
        plan = self._by_nodeid.get(file)
        name, leaf = unquote(candidate), unquote(leaf)
        return (plan.task, name, leaf) if plan and leaf in plan.task.leaves else None

    @cached_property
    def _by_nodeid(self) -> dict[str, TaskPlan]:
        return {one.nodeid: one for one in self.tasks}

    def would_select(self, name: str) -> bool:
        return is_selected(name, self.patterns)


def make_plan(settings: Settings, root: Path) -> Plan:
    """Raises UserError for an invalid task, or an option that selects nothing."""
    if settings.solutions and not settings.solutions.is_dir():
        raise UserError(f"--sciscore-solutions: {shown(settings.solutions)} is not a folder.")
    tasks = _load_tasks(settings)
    found = {task.id: find_candidates(task, settings.solutions) for task in tasks}
    names = [(task, one.name) for task, candidates in found.items() for one in candidates]
    require_matches({name for _, name in names}, settings.candidates, "--sciscore-candidate=")
    chosen = [pair for pair in names if is_selected(pair[1], settings.candidates)]
    shard = None
    if settings.shard:
        index, count = settings.shard
        cohort = hashlib.sha256(repr((chosen, settings.selection)).encode()).hexdigest()
        shard, chosen = Shard(index=index, count=count, cohort=cohort), chosen[index - 1 :: count]
    wanted = set(chosen)
    plans = [
        TaskPlan(
            task,
            Path(os.path.relpath(task.file, root)).as_posix(),
            settings.solutions or task.solutions,
            found[task.id],
            [one for one in found[task.id] if (task.id, one.name) in wanted],
        )
        for task in tasks
    ]
    return Plan(plans, shard, settings.candidates)


def escape(name: str) -> str:
    """A name as part of an id that can be pasted back. pytest gives [ and :: a meaning."""
    return re.sub(
        r"[\[\]:\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]|%(?=[0-9A-Fa-f]{2})",
        lambda match: "".join(f"%{byte:02X}" for byte in match[0].encode()),
        name,
    )


def _load_tasks(settings: Settings) -> list[Task]:
    folders = {folder for path in settings.paths for folder in _task_folders(path, settings)}
    tasks: dict[str, Task] = {}
    for folder in sorted(folders, key=lambda folder: (folder.name, folder)):
        task = load_task(folder, as_published=settings.as_published)
        if task.id in tasks:
            other = shown(tasks[task.id].folder)
            raise in_file(folder, f"{other} has the same name. Rename one, or grade them apart.")
        tasks[task.id] = task
    return list(tasks.values())


def _task_folders(path: Path, settings: Settings) -> Iterator[Path]:
    if path.name == "task.toml" and os.path.lexists(path):
        yield path.parent
    elif os.path.lexists(path / "task.toml"):
        yield path
    elif os.path.isdir(path) and os.access(path, os.R_OK):
        for child in path.iterdir():
            skipped = child.name.startswith(".") or child.name in _NOT_SEARCHED
            # A task.toml among the candidates is a candidate's, and must never be loaded.
            if skipped or child == settings.solutions:
                continue
            if not child.is_symlink() or os.path.isfile(child / "task.toml"):
                yield from _task_folders(child, settings)

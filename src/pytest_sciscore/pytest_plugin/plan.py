"""What the options ask for: the tasks and candidates to grade, and the pytest id of each."""

import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

import pytest
from msgspec import Struct

from pytest_sciscore.engine.session import RunOptions, default_cache
from pytest_sciscore.errors import UserError, in_file, shown
from pytest_sciscore.loading.candidates import (
    Candidate,
    find_candidates,
    is_selected,
    require_matches,
)
from pytest_sciscore.loading.load import load_task
from pytest_sciscore.results.model import Shard
from pytest_sciscore.running import DEFAULT_CACHE
from pytest_sciscore.task.model import Task

_NOT_SEARCHED = {"__pycache__", "build", "dist", "node_modules", "solutions", "venv"}


class Settings(Struct, frozen=True, kw_only=True):
    paths: tuple[Path, ...]
    solutions: Path | None
    candidates: tuple[str, ...]
    selection: tuple[str, ...]
    """pytest's own ways of choosing items."""
    shard: tuple[int, int] | None
    as_published: bool
    runs: RunOptions
    fail_under: float | None
    require: tuple[str, ...]
    baseline: Path | None
    json: Path | None
    html: Path | None


def read_settings(config: pytest.Config) -> Settings:
    option, here = config.option, config.invocation_params.dir

    def path(name: str | None) -> Path | None:
        return None if name is None else Path(os.path.abspath(here / os.path.expanduser(name)))

    fail_under = option.sciscore_fail_under
    if fail_under is not None and not 0 <= fail_under <= 1:
        raise UserError(f"--sciscore-fail-under={fail_under:g}: scores run from 0 to 1, as in 0.8.")
    cache_dir = config.inipath.parent / DEFAULT_CACHE if config.inipath else default_cache(here)
    return Settings(
        paths=tuple(Path(os.path.abspath(here / arg.partition("::")[0])) for arg in config.args),
        solutions=path(option.sciscore_solutions),
        candidates=tuple(option.sciscore_candidate or ()),
        selection=(option.keyword, option.markexpr, *(option.deselect or ())),
        shard=None if option.sciscore_shard is None else _shard(option.sciscore_shard),
        as_published=option.sciscore_as_published,
        runs=RunOptions(
            option.sciscore_isolation,
            path(option.sciscore_cache_dir) or cache_dir,
            option.sciscore_fresh,
            path(option.sciscore_keep),
        ),
        fail_under=fail_under,
        require=tuple(option.sciscore_require or ()),
        baseline=path(option.sciscore_baseline),
        json=path(option.sciscore_json),
        html=path(option.sciscore_html),
    )


def default_paths(config: pytest.Config) -> list[str]:
    """What to grade when no path is given. pytest's own default, testpaths, holds no task."""
    here = config.invocation_params.dir
    if (here / "task.toml").is_file():
        return ["."]
    for folder in (here / "tasks", config.rootpath / "tasks"):
        if folder.is_dir():
            return [os.path.relpath(folder, here)]
    return []


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UserError(f"--sciscore-shard={text}: expected I/N with I from 1 to N, as in 2/8.")
    return int(match[1]), int(match[2])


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

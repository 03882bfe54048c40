"""Find the tasks under some paths, each with an id of its own."""

import dataclasses
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from pytest_sciscore.errors import UserError
from pytest_sciscore.loading.load import load_folder, locate, pick
from pytest_sciscore.task.model import Task, name_of

_NOT_SEARCHED = {"__pycache__", "build", "dist", "node_modules", "solutions", "venv"}


def find_tasks(
    paths: Iterable[Path],
    *,
    as_published: bool = False,
    skip: Collection[Path | None] = (),
    on_invalid: Callable[[str, UserError], None] | None = None,
) -> list[Task]:
    """A suite gives its records, and `<suite>/<id>` gives one.

    An invalid task raises UserError. Where valid ones remain, `on_invalid` can take it instead.
    """
    wanted: dict[Path, set[str]] = defaultdict(set)
    for path in paths:
        for folder, record in _places(Path(os.path.abspath(path)), skip):
            wanted[folder].add(record)
    tasks, invalid = list[Task](), []
    for name, folder in sorted(_names(wanted)):
        try:
            task = load_folder(folder, as_published=as_published)
        except UserError as error:
            invalid.append((name, error))
            continue
        if name != task.id:
            task = dataclasses.replace(task, source=task.source._replace(name=name))
        named = [pick(task, record) for record in sorted(wanted[folder] - {""})]
        whole = map(task.for_record, task.records.values()) if task.records else [task]
        tasks += whole if "" in wanted[folder] else named
    for name, problem in invalid:
        if not (tasks and on_invalid):
            raise problem
        on_invalid(name, problem)
    return tasks


def _places(path: Path, skip: Collection[Path | None]) -> Iterator[tuple[Path, str]]:
    if path.name == "task.toml" and os.path.lexists(path):
        yield path.parent, ""
    elif os.path.lexists(path / "task.toml"):
        yield path, ""
    elif not os.path.lexists(path):
        with suppress(UserError):
            yield locate(path)
    elif os.path.isdir(path) and os.access(path, os.R_OK):
        for child in path.iterdir():
            # A task.toml among the candidates is a candidate's, and must never be loaded.
            if child.name.startswith(".") or child.name in _NOT_SEARCHED or child in skip:
                continue
            if os.path.isfile(child / "task.toml") or not child.is_symlink():
                yield from _places(child, skip)


def _names(folders: Iterable[Path]) -> Iterator[tuple[str, Path]]:
    """Folders of one name are told apart by as many of their parents as it takes."""
    namesakes = defaultdict(list)
    for folder in folders:
        namesakes[folder.name].append(folder)
    for group in namesakes.values():
        depth = 1
        while len({folder.parts[-depth:] for folder in group}) < len(group):
            depth += 1
        for folder in group:
            yield "/".join(name_of(Path(part)) for part in folder.parts[-depth:]), folder

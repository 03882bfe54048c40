"""Keep pytest from importing anything of a candidate's, whether or not it is grading.

This is loaded by every pytest run, so it uses the standard library alone.
"""

import os
from collections.abc import Iterable
from pathlib import Path


def is_solutions_of_a_task(folder: Path) -> bool:
    """Whether this is `solutions/<task>` for a task that exists. Any other is left alone."""
    if folder.parent.name != "solutions":
        return False
    project = folder.parent.parent
    try:
        holders = [name for name in os.listdir(project) if name != "solutions"]
    except OSError:
        return False
    return any(os.path.isfile(project / name / folder.name / "task.toml") for name in holders)


def first_among_candidates(paths: Iterable[Path], solutions: Path | None) -> Path | None:
    """The first of these paths that lies in a folder of candidates."""
    for path in paths:
        for spelling in {Path(os.path.abspath(path)), Path(os.path.realpath(path))}:
            if any(map(is_solutions_of_a_task, (spelling, *spelling.parents))):
                return path
            inside = solutions and spelling.is_relative_to(solutions)
            if inside and (spelling == solutions or not _holds_a_task(spelling)):
                return path
    return None


def _holds_a_task(path: Path) -> bool:
    """With --sciscore-solutions=. the tasks lie beside the candidates."""
    return path.name == "task.toml" or any(path.glob("task.toml")) or any(path.glob("*/task.toml"))

"""Find a task's candidates: the folders and archives in its solutions folder."""

import hashlib
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path, PurePosixPath

from pytest_sciscore.artifacts import ArtifactError
from pytest_sciscore.errors import UserError, in_file, suggest
from pytest_sciscore.loading import archives
from pytest_sciscore.running import content_hash
from pytest_sciscore.task.decode import join
from pytest_sciscore.task.model import Task, name_of

_LITTER = {"__pycache__", "__MACOSX"}


@dataclass(frozen=True)
class Candidate:
    name: str
    sources: tuple[Path, ...]
    """Folders or archives, each laid over the last."""
    wanted: frozenset[str] = frozenset()
    """Paths that the task names. In an archive, a folder that holds one is no mere wrapping."""

    def unpack(self, scratch: Path) -> tuple[Path, ...]:
        """Its code, as folders. Raises ArtifactError for what cannot be opened."""
        return tuple(self._as_folder(source, scratch) for source in self.sources)

    def content_hash(self, scratch: Path) -> str:
        """The same for the same files, whether they came in a folder or in an archive."""
        try:
            hashes = [content_hash(folder) for folder in self.unpack(scratch)]
        except ArtifactError:
            hashes = [content_hash(source) for source in self.sources if source.is_file()]
        if len(hashes) == 1:
            return hashes[0]
        return hashlib.sha256(" ".join(hashes).encode()).hexdigest()

    def _as_folder(self, source: Path, scratch: Path) -> Path:
        if os.path.isdir(source):
            return source.resolve()
        if os.path.isfile(source):
            return archives.unwrap(archives.extract(source, scratch), self.wanted)
        raise ArtifactError(f"{name_of(source)} is not a folder or an archive that can be opened")


def find_candidates(task: Task, solutions: Path | None = None) -> list[Candidate]:
    """The candidates in `solutions`, or in the task's usual place, in order of name."""
    folder = solutions or task.solutions
    found = _sources(folder, task)
    candidates, wanted = [], _wanted_paths(task)
    for name, source in sorted(found.items()):
        expect = task.spec.expect.get(name)
        based_on = expect.based_on if expect else ""
        if based_on and based_on not in found and folder == task.solutions:
            problem = f'there is no candidate "{based_on}" beside {name}. Copy it there.'
            raise in_file(task.file, f"{join('expect', name)}.based_on: {problem}")
        # In another folder, a candidate that merely has this name gets none of the task's code.
        sources = (found[based_on], source) if based_on in found else (source,)
        candidates.append(Candidate(name, sources, wanted))
    return candidates


def is_selected(name: str, patterns: Sequence[str]) -> bool:
    """No pattern selects all. A name with brackets also matches itself."""
    return not patterns or any(name == one or fnmatchcase(name, one) for one in patterns)


def require_matches(names: Collection[str], patterns: Sequence[str], option: str) -> None:
    for pattern in patterns:
        if not any(is_selected(name, [pattern]) for name in names):
            raise UserError(f"{option}{pattern} matches no candidate. {suggest(pattern, names)}")


def _sources(folder: Path, task: Task) -> dict[str, Path]:
    try:
        paths = sorted(folder.iterdir()) if folder.is_dir() else []
    except OSError as error:
        raise in_file(folder, f"cannot be listed: {error.strerror}. Make it readable.") from None
    sources: dict[str, Path] = {}
    for path in paths:
        if path.name.startswith(".") or path.name in _LITTER or task.folder.is_relative_to(path):
            continue
        # A broken link is kept, so that it gets a grade and a message instead of vanishing.
        is_folder = os.path.isdir(path) or (path.is_symlink() and not os.path.exists(path))
        name = name_of(path) if is_folder else archives.stem(name_of(path))
        if name in sources:
            other = sources[name].name
            raise in_file(path, f'it and {other} are both the candidate "{name}". Remove one.')
        if name:
            sources[name] = path
    return sources


def _wanted_paths(task: Task) -> frozenset[str]:
    runs = task.spec.runs.values()
    words = [word for run in runs for word in (*run.command, *run.outputs, run.call)]
    for leaf in task.leaves.values():
        for arg in leaf.args.values():
            words += arg if isinstance(arg, list | tuple) else [arg]
    paths = [PurePosixPath(word) for word in words if isinstance(word, str)]
    wanted = {path.parts[0] for path in paths if len(path.parts) > 1 and not path.is_absolute()}
    for option, module in (pair for run in runs for pair in pairwise(run.command)):
        if option == "-m":
            path = module.replace(".", "/")
            wanted |= {f"{path}.py", f"{path}/__main__.py"}
    return frozenset(wanted - {".."})

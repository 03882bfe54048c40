"""Find a task's candidates: the folders and archives in its solutions folder."""

import hashlib
import os
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import NamedTuple, cast

from pytest_sciscore.artifacts import ArtifactError
from pytest_sciscore.errors import UserError, in_file, shown, suggest
from pytest_sciscore.loading import archives
from pytest_sciscore.programs.kinds import RunKind
from pytest_sciscore.running import Scratch, content_hash
from pytest_sciscore.task.decode import join
from pytest_sciscore.task.model import Task, name_of
from pytest_sciscore.task.schema import ExpectSection

_LITTER = {"__pycache__", "__MACOSX"}


class Candidate(NamedTuple):
    name: str
    sources: tuple[Path, ...]
    """Folders or archives, each laid over the last."""
    wanted: frozenset[str] = frozenset()
    """Paths that the task names. In an archive, a folder that holds one is no mere wrapping."""
    expect: ExpectSection | None = None
    refusal: str = ""
    """Why it must not be opened."""

    def unpack(self, scratch: Scratch) -> tuple[Path, ...]:
        """Its code, as folders. Raises ArtifactError for what cannot be opened."""
        if self.refusal:
            raise ArtifactError(self.refusal)
        return tuple(self._as_folder(source, scratch) for source in self.sources)

    def content_hash(self, scratch: Scratch) -> str:
        """The same for the same files, whether they came in a folder or in an archive."""
        try:
            hashes = [content_hash(folder) for folder in self.unpack(scratch)]
        except ArtifactError:
            hashes = [content_hash(source) for source in self.sources if source.is_file()]
        if len(hashes) == 1:
            return hashes[0]
        return hashlib.sha256(" ".join(hashes).encode()).hexdigest()

    def _as_folder(self, source: Path, scratch: Scratch) -> Path:
        if os.path.isdir(source):
            return source.resolve()
        if os.path.isfile(source):
            return archives.unwrap(archives.extract(source, scratch), self.wanted)
        raise ArtifactError(f"{name_of(source)} is not a folder or an archive that can be opened")


def find_candidates(task: Task, solutions: Path | None = None) -> list[Candidate]:
    """The candidates in `solutions`, or in the task's usual place, in order of name."""
    found, wanted = _sources(solutions or task.solutions, task), _wanted_paths(task)
    return [_candidate(task, name, found, wanted) for name in sorted(found)]


def candidate_at(task: Task, path: Path) -> Candidate:
    """One folder or archive, as it would be found among its neighbours."""
    if not os.path.lexists(path):
        problem = "there is no such candidate. Give a folder, an archive, or {name: text}."
        raise UserError(f"{shown(path):.200}: {problem}")
    name = _name(path) or name_of(path)
    expect = task.spec.expect.get(name)
    beside = _sources(path.parent, task) if expect and expect.based_on else {}
    return _candidate(task, name, beside | {name: path}, _wanted_paths(task))


def _candidate(task: Task, name: str, found: dict[str, Path], wanted: frozenset[str]) -> Candidate:
    source, expect = found[name], task.spec.expect.get(name)
    based_on = expect.based_on if expect else ""
    if based_on and based_on not in found and source.parent == task.solutions:
        problem = f'there is no candidate "{based_on}" beside {name}. Copy it there.'
        raise in_file(task.file, f"{join('expect', name)}.based_on: {problem}")
    # A link to the reference would earn full marks.
    target = Path(os.path.realpath(source))
    if not expect and source.is_symlink() and target.is_relative_to(task.folder.resolve()):
        refusal = "the candidate is a link into the task's folder. Hand in real files."
        return Candidate(name, (source,), refusal=refusal)
    # In another folder, a candidate that merely has this name gets none of the task's code.
    sources = (found[based_on], source) if based_on in found else (source,)
    return Candidate(name, sources, wanted, expect)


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
        name = _name(path)
        if name in sources:
            other = sources[name].name
            raise in_file(path, f'it and {other} are both the candidate "{name}". Remove one.')
        if name:
            sources[name] = path
    return sources


def _name(path: Path) -> str:
    # A broken link is kept, so that it gets a grade and a message instead of vanishing.
    is_folder = os.path.isdir(path) or (path.is_symlink() and not os.path.exists(path))
    return name_of(path) if is_folder else archives.stem(name_of(path))


def _wanted_paths(task: Task) -> frozenset[str]:
    runs = [cast(RunKind, run) for run in task.spec.runs.values()]
    words = [word for run in runs for word in (*run.paths(), *run.outputs)]
    for leaf in task.leaves.values():
        for arg in leaf.args.values():
            words += arg if isinstance(arg, list | tuple) else [arg]
    paths = [PurePosixPath(word) for word in words if isinstance(word, str)]
    wanted = {path.parts[0] for path in paths if len(path.parts) > 1 and not path.is_absolute()}
    return frozenset(wanted - {".."})

"""A task that has been loaded and found valid."""

import contextlib
import hashlib
import os
import stat
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import NODEFAULT, Struct, structs

from pytest_sciscore.rubric.scoring import Scorer
from pytest_sciscore.rubric.tree import Node
from pytest_sciscore.running import content_hash
from pytest_sciscore.running.files import TooLarge, walk
from pytest_sciscore.task.check import Check
from pytest_sciscore.task.reviews import ReviewEntry
from pytest_sciscore.task.schema import LeafSection, RunSection, TaskFile

# The grader writes this into the task, so it must not change what the task is.
_NOT_CONTENT = {"baseline-results.json", "__pycache__"}
# The keys that count towards a task's hash even when they are left out. A later key counts only
# where it is set, so that adding one changes no task's hash.
_ALWAYS_HASHED = {
    "AcceptSection": "kind leaf reason",
    "AuditSection": "accept",
    "ErratumSection": "reason args",
    "ExpectSection": "fails may_fail honest based_on",
    "GroupSection": "group weight description",
    "InputsSection": "generate outputs files seed unseen_seed unseen limits",
    "IsolationSection": "allow_paths allow_writes allow_env",
    "LeafSection": "group weight description critical check args run implies erratum hidden "
    "category",
    "Limits": "seconds memory_mib address_space_mib threads processes file_mib output_mib disk_mib",
    "MistakeSection": "description",
    "RankSection": "metric best show",
    "RunSection": "command outputs call cases constants files env limits prefer_submitted "
    "warm_start",
    "TaskFile": "schema title extends aggregate python requires checks check_seconds reveal rank "
    "inputs isolation runs groups leaves expect mistakes audit",
}
_MOST_FILES = 100_000


@dataclass(frozen=True)
class Leaf:
    """A leaf of the rubric, with its check. With neither check nor fault, it needs review."""

    node: Node
    section: LeafSection
    check: Check | None = None
    args: dict[str, Any] = field(default_factory=dict)
    fault: str = ""
    """Why the check could not be loaded."""

    @property
    def id(self) -> str:
        return self.node.id


class TaskSource(NamedTuple):
    """What another process needs to load the same task, and to know that it has."""

    folder: Path
    as_published: bool = False
    stamp: str = ""
    base: Path | None = None
    """The shared file that it extends."""


@dataclass(frozen=True)
class Task:
    source: TaskSource
    spec: TaskFile
    rubric: Node
    leaves: dict[str, Leaf]
    reviews: dict[tuple[str, str], ReviewEntry]
    """By candidate and leaf."""
    warnings: list[str]

    @property
    def folder(self) -> Path:
        return self.source.folder

    def has_changed(self) -> bool:
        """Whether its files, or the reviews, are no longer those that were loaded."""
        return stamp_of(self.folder, self.source.base) != self.source.stamp

    @cached_property
    def id(self) -> str:
        return name_of(self.folder)

    @property
    def file(self) -> Path:
        return self.folder / "task.toml"

    @property
    def solutions(self) -> Path:
        """Where the task's candidates are by default."""
        return self.folder.parent.parent / "solutions" / self.folder.name

    @property
    def has_reference(self) -> bool:
        return (self.folder / "reference").is_dir()

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.rubric, self.spec.aggregate)

    @property
    def seeds(self) -> dict[str, int]:
        inputs = self.spec.inputs
        if not inputs.generate:
            return {}
        derived = int.from_bytes(hashlib.sha256(b"unseen %d" % inputs.seed).digest()[:4]) >> 1
        unseen = derived if inputs.unseen_seed is None else inputs.unseen_seed
        return {"inputs": inputs.seed, "unseen": unseen}

    @cached_property
    def content_hash(self) -> str:
        """Of the folder's content, and of the settings that it takes from a shared file."""
        digest = hashlib.sha256(_spelled(self.spec).encode())
        for path in sorted(self.folder.iterdir()):
            if path.name not in _NOT_CONTENT and not path.name.startswith(".") and path.exists():
                digest.update(os.fsencode(path.name) + content_hash(path.resolve()).encode())
        return digest.hexdigest()


def stamp_of(folder: Path, base: Path | None = None) -> str:
    """Changes with any file that a grade depends on, wherever the task's links lead."""
    found = [content_hash(base) if base and base.exists() else ""]
    with contextlib.suppress(TooLarge):
        for name, status in walk(folder, most=_MOST_FILES, follow=True):
            regular = not isinstance(status, OSError) and stat.S_ISREG(status.st_mode)
            if regular and name not in _NOT_CONTENT and not name.startswith("."):
                with contextlib.suppress(OSError):
                    found += name, content_hash(folder / name)
    return hashlib.sha256(ascii(found).encode()).hexdigest()


def _spelled(value: Any) -> str:
    if isinstance(value, Struct):
        name = "RunSection" if isinstance(value, RunSection) else type(value).__name__
        keys = _ALWAYS_HASHED.get(name, "").split()
        for one in structs.fields(value):
            default = one.default if one.default_factory is NODEFAULT else one.default_factory()
            keys += [one.name] * (one.name not in keys and getattr(value, one.name) != default)
        # A kind of run lacks the keys of the others.
        parts = [f"{k}={_spelled(getattr(value, k, '' if k == 'call' else ()))}" for k in keys]
        return f"{name}({', '.join(parts)})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_spelled(one)}" for key, one in value.items()) + "}"
    if isinstance(value, tuple):
        return f"({', '.join(map(_spelled, value))}{',' * (len(value) == 1)})"
    return repr(value)


def name_of(path: Path) -> str:
    """A file's name as text, the same in every locale."""
    return os.fsencode(path.name).decode("utf-8", "backslashreplace")

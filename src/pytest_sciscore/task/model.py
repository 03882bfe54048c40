"""A task that has been loaded and found valid."""

import hashlib
import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pytest_sciscore.rubric.scoring import Scorer
from pytest_sciscore.rubric.tree import Node
from pytest_sciscore.running import content_hash
from pytest_sciscore.task.check import Check
from pytest_sciscore.task.reviews import ReviewEntry
from pytest_sciscore.task.schema import LeafSection, TaskFile

# The grader writes this into the task, so it must not change what the task is.
_NOT_CONTENT = {"baseline-results.json", "__pycache__"}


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


@dataclass(frozen=True)
class Task:
    folder: Path
    spec: TaskFile
    rubric: Node
    leaves: dict[str, Leaf]
    reviews: dict[tuple[str, str], ReviewEntry]
    """By candidate and leaf."""
    warnings: list[str]

    @property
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
        digest = hashlib.sha256(repr(self.spec).encode())
        for path in sorted(self.folder.iterdir()):
            if path.name not in _NOT_CONTENT and not path.name.startswith(".") and path.exists():
                digest.update(os.fsencode(path.name) + content_hash(path.resolve()).encode())
        return digest.hexdigest()


def name_of(path: Path) -> str:
    """A file's name as text, the same in every locale."""
    return os.fsencode(path.name).decode("utf-8", "backslashreplace")

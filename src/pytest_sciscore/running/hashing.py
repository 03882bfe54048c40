"""Hashes of content."""

import hashlib
from pathlib import Path

SKIPPED = {"__pycache__", ".git", ".sciscore_cache", ".pytest_cache"}


def content_hash(path: Path) -> str:
    """A hash of a file or folder, whatever its place and dates."""
    digest = hashlib.sha256()
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        name = file.relative_to(path)
        if file.is_file() and not SKIPPED.intersection(name.parts):
            digest.update(bytes(name) + b"\0" + hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()

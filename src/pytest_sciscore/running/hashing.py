"""Hashes of what files hold, whatever their place and dates."""

import hashlib
import os
import stat
import time
from pathlib import Path

from pytest_sciscore.running.files import TooLarge, walk

_MOST_FILES = 100_000
_HUGE_FILE = 2**32
_MOST_REMEMBERED = 20_000
_remembered: dict[tuple[int, ...], str] = {}


def digest(*parts: object) -> str:
    """A hash of plain values."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def signature(status: os.stat_result) -> tuple[int, ...]:
    """What changes whenever a file does."""
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def file_hash(path: str, status: os.stat_result) -> str:
    """A regular file's hash. Inputs that every candidate shares are read only once."""
    if found := _remembered.get(signature(status)):
        return found
    # A second write within one tick of the file system's clock would go unnoticed.
    tick = 0.03 if status.st_ctime_ns % 10**9 else 2.0
    settled = time.time() - status.st_ctime > tick
    with open(path, "rb", buffering=0) as file:
        found = hashlib.file_digest(file, "sha256").hexdigest()
    if settled:
        if len(_remembered) >= _MOST_REMEMBERED:
            _remembered.clear()
        _remembered[signature(status)] = found
    return found


def content_hash(path: Path) -> str:
    """The hash of a file or a folder. Links in a folder count by their text, and are not followed.

    Caches and `.git` are skipped. A file past 4 GiB counts by its size, and a folder by its first
    100,000 entries, so that no folder can stall the grader.
    """
    if not path.is_dir():
        return digest(_describe(str(path), path.stat()))
    entries = []
    try:
        for name, status in walk(path, most=_MOST_FILES):
            if isinstance(status, OSError) or not stat.S_ISDIR(status.st_mode):
                entries.append((name, _describe(f"{path}/{name}", status)))
    except TooLarge as excess:
        entries.append(("", str(excess)))
    return digest(entries)


def _describe(path: str, status: os.stat_result | OSError) -> str:
    try:
        if isinstance(status, OSError):
            return "unreadable"
        if stat.S_ISLNK(status.st_mode):
            return f"link {os.readlink(path)}"
        if not stat.S_ISREG(status.st_mode):
            return "special"
        return f"size {status.st_size}" if status.st_size > _HUGE_FILE else file_hash(path, status)
    except OSError:
        return "unreadable"

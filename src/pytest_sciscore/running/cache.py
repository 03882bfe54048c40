"""Finished runs, kept from one grading to the next.

An entry is a folder that appears and disappears by one rename, so graders need no lock. The cache
is only ever a shortcut: whatever goes wrong with it, the run is simply made again.
"""

import contextlib
import json
import os
import shutil
import stat
import time
import zlib
from pathlib import Path
from typing import Any

import msgspec

from pytest_sciscore.errors import UserError
from pytest_sciscore.running.files import TooLarge, remove_tree, walk
from pytest_sciscore.running.job import MIB, Outcome

DEFAULT_CACHE = ".sciscore_cache"
SIZE_VARIABLE = "SCISCORE_CACHE_MIB"
_DEFAULT_MIB = 8192
_MOST_FILES = 10_000
_BLOCK = 4096
_ABANDONED_AFTER = 3600
_MARKERS = {
    ".gitignore": "# Created by pytest-sciscore.\n*\n",
    "CACHEDIR.TAG": "Signature: 8a477f597d28d172789f06886806bc55\n",
}
# Named so that clearing can never take a user's own folder.
_ENTRIES = "sciscore-runs"


def cache_bound() -> int:
    """The most bytes that the cache may hold."""
    size = os.environ.get(SIZE_VARIABLE) or str(_DEFAULT_MIB)
    if not size.isdecimal():
        raise UserError(f'{SIZE_VARIABLE} must be a whole number of MiB, not "{size}"')
    return int(size) * MIB


def as_record(outcome: Outcome) -> dict[str, Any]:
    """An outcome as plain data, less the place of its files."""
    fields = msgspec.structs.asdict(outcome)
    del fields["folder"]
    return fields


class Cache:
    """A bounded store of outcomes and their files. Those used longest ago go first."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._entries = folder / _ENTRIES
        self._bound = cache_bound()
        self._until_trim = 0

    def load(self, key: str, folder: Path) -> Outcome | None:
        """Put an entry's files in `folder`, where they outlast the entry."""
        entry = self._entries / key
        try:
            checksum, _, body = (entry / "record").read_bytes().partition(b"\n")
        except OSError:
            return None
        try:
            if int(checksum) != zlib.crc32(key.encode() + body):
                raise ValueError("damaged record")
            record = json.loads(body)
            if _transfer(entry / "files", folder) != record["files"]:
                raise ValueError("damaged files")
            outcome = Outcome(folder=folder, **record["outcome"] | {"reused": True})
        except (OSError, ValueError, TooLarge):
            remove_tree(folder)
            return None
        with contextlib.suppress(OSError):
            os.utime(entry)
        return outcome

    def store(self, key: str, outcome: Outcome) -> None:
        draft = self._entries / f"draft-{os.urandom(8).hex()}"
        try:
            self._create()
            draft.mkdir()
            files = _transfer(outcome.folder, draft / "files")
            size = sum(item[1] + _BLOCK for item in files.values()) + 4 * _BLOCK
            if size > self._bound:
                return
            record = {"size": size, "files": files, "outcome": as_record(outcome) | {"kept": ""}}
            body = json.dumps(record).encode()
            (draft / "record").write_bytes(b"%d\n%s" % (zlib.crc32(key.encode() + body), body))
            _discard(self._entries / key)
            draft.rename(self._entries / key)
            self._until_trim -= size
            if self._until_trim <= 0:
                self._trim()
        except (OSError, TooLarge):
            pass
        finally:
            remove_tree(draft)

    def _create(self) -> None:
        if self._entries.is_dir():
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        # In a folder that holds other things, the markers must cover only ours.
        is_ours = {*os.listdir(self._folder)} <= {_ENTRIES, *_MARKERS}
        self._entries.mkdir(exist_ok=True)
        for name, text in _MARKERS.items():
            marker = (self._folder if is_ours else self._entries) / name
            if not marker.exists():
                marker.write_text(text)

    def _trim(self) -> None:
        """Leave a tenth free, and look again once half of that has been used."""
        self._until_trim = self._bound // 20
        found = []
        for entry in self._entries.iterdir():
            with contextlib.suppress(OSError):
                used = entry.stat().st_mtime
                if entry.name.startswith("draft-"):
                    if time.time() - used > _ABANDONED_AFTER:
                        remove_tree(entry)
                elif entry.is_dir():
                    found.append((used, _size(entry), entry))
        room = self._bound * 0.9
        for _, size, entry in sorted(found, reverse=True):
            room -= size
            if room < 0:
                _discard(entry)


def clear_cache(cache_dir: Path) -> int:
    """Remove every cached run, and nothing else. Returns how many there were."""
    entries = cache_dir / _ENTRIES
    if not entries.is_dir():
        return 0
    count = sum(1 for _ in entries.glob("*/record"))
    remove_tree(entries)
    if not os.access(cache_dir, os.W_OK) or (entries.exists() and not os.access(entries, os.W_OK)):
        raise UserError(f"{cache_dir}: cannot be cleared: it is not writable. Ask its owner.")
    return count


def _size(entry: Path) -> int:
    try:
        return int(json.loads((entry / "record").read_bytes().partition(b"\n")[2])["size"])
    except (OSError, ValueError, KeyError, TypeError):
        _discard(entry)
        return 0


def _discard(entry: Path) -> None:
    with contextlib.suppress(OSError):
        remove_tree(entry.rename(entry.with_name(f"draft-{os.urandom(8).hex()}")))


def _transfer(source: Path, target: Path) -> dict[str, list[Any]]:
    """Copy a folder, by hard links where it can. Returns each entry's kind, size and checksum."""
    target.mkdir()
    found: dict[str, list[Any]] = {}
    for name, status in walk(source, most=_MOST_FILES, skip=()):
        if isinstance(status, OSError):
            raise status
        old, new = f"{source}/{name}", f"{target}/{name}"
        if stat.S_ISREG(status.st_mode):
            try:
                os.link(old, new)
            except OSError:
                shutil.copyfile(old, new)
            found[name] = ["file", status.st_size, _checksum(new)]
        elif stat.S_ISDIR(status.st_mode):
            os.mkdir(new)
            found[name] = ["folder", 0]
        elif stat.S_ISLNK(status.st_mode):
            os.symlink(os.readlink(old), new)
            found[name] = ["link", 0, os.readlink(old)]
        else:
            os.mkfifo(new)
            found[name] = ["special", 0]
    return found


def _checksum(path: str) -> int:
    """This guards against damage, not forgery: candidates cannot reach the cache."""
    value = 0
    with open(path, "rb", buffering=0) as file:
        while block := file.read(256 * 1024):
            value = zlib.crc32(block, value)
    return value

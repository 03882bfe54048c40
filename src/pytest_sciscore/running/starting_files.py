"""What a working directory holds at the start of a run.

The files are settled in memory first. So a run is keyed on exactly what it would see, and no file
is ever written through a candidate's link.
"""

import contextlib
import os
import shutil
import stat
from pathlib import Path
from typing import Literal, NamedTuple

from pytest_sciscore.running import files
from pytest_sciscore.running.job import MIB, Job, RunnerError

_MOST_CODE_FILES, _MOST_INPUT_FILES = 20_000, 1_000_000
# Every copy gets this date, so that results do not depend on dates and any write shows.
COPY_TIME_NS = 1_600_000_000 * 10**9


class Entry(NamedTuple):
    kind: Literal["folder", "file", "program", "link"]
    content: str = ""
    """A file's hash, or a link's text."""
    source: str = ""
    signature: tuple[int, ...] = ()


class StartingFiles:
    """A job's code and inputs, each laid over the last."""

    def __init__(self, job: Job) -> None:
        self.entries: dict[str, Entry] = {}
        self.left_out: dict[str, str] = {}
        """Why each of the candidate's odd files is not copied."""
        self.refusal = ""
        """Why the candidate cannot be run at all."""
        self._size = 0
        self.stale = False
        """A file changed between its hashing and its copying."""
        self.program_is_input = False
        """The command's program is one of the task's files."""
        try:
            for folder in job.code:
                self._add_code(folder, job.outputs, job.limits.disk_mib)
        except files.TooLarge as excess:
            self.refusal = f"the candidate's folder holds {excess}"
            self.entries.clear()
            return
        program = os.path.normpath(job.command[0])
        handed_in = self.entries.get(program)
        for place, source in job.inputs:
            self._add_input(os.path.normpath(place), source)
        self.program_is_input = self.entries.get(program) != handed_in
        if program in self.entries and self.entries[program].kind == "file":
            # Archives and upload forms lose the executable bit.
            self.entries[program] = self.entries[program]._replace(kind="program")

    @property
    def omissions(self) -> tuple[str, ...]:
        """The first few files that were left out, each with the reason."""
        first = list(self.left_out.items())[:3]
        return tuple(f"{'the folder' if n == '.' else files.readable(n)} {why}" for n, why in first)

    def hash(self) -> str:
        contents = sorted((name, *entry[:2]) for name, entry in self.entries.items())
        return files.digest(contents, self.left_out, self.refusal)

    def copy_to(self, work: Path) -> dict[str, tuple[int, int]]:
        """Make the files. Returns the inode and size of each."""
        made = {}
        # Links go last, for file systems on which two names here are one name.
        for name, entry in sorted(self.entries.items(), key=lambda item: item[1].kind == "link"):
            target = f"{work}/{name}"
            if entry.kind == "folder":
                os.makedirs(target, exist_ok=True)
                continue
            if entry.kind == "link":
                with contextlib.suppress(FileExistsError):
                    os.symlink(entry.content, target)
            else:
                shutil.copyfile(entry.source, target)
                os.chmod(target, 0o755 if entry.kind == "program" else 0o644)
                self.stale |= files.signature(os.stat(entry.source)) != entry.signature
            os.utime(target, ns=(COPY_TIME_NS, COPY_TIME_NS), follow_symlinks=False)
            status = os.lstat(target)
            made[name] = (status.st_ino, status.st_size)
        return made

    def _add_code(self, folder: Path, outputs: tuple[str, ...], most_mib: int) -> None:
        os.stat(folder)  # A folder that has vanished is not the candidate's fault.
        for name, status in files.walk(folder, most=_MOST_CODE_FILES):
            if files.is_output(name, outputs):
                continue
            try:
                if isinstance(status, OSError):
                    raise status
                self._size += status.st_size
                if self._size > most_mib * MIB:
                    raise files.TooLarge(f"more than the disk limit of {most_mib:,} MiB")
                self._add_code_entry(folder, name, status)
            except PermissionError:
                self.left_out[name] = "is not readable"

    def _add_code_entry(self, folder: Path, name: str, status: os.stat_result) -> None:
        if stat.S_ISDIR(status.st_mode) or stat.S_ISREG(status.st_mode):
            self._place(name, _entry(f"{folder}/{name}", status))
        elif not stat.S_ISLNK(status.st_mode):
            self.left_out[name] = "is not a regular file"
        elif (target := files.link_target(folder, name)) is None:
            self.left_out[name] = "is a link out of the candidate's folder"
        elif os.path.islink(folder / target):
            self.left_out[name] = "is a loop of links"
        else:
            self._place(name, Entry("link", files.relative_link(name, target)))

    def _add_input(self, place: str, source: Path) -> None:
        """Inputs are the task's own, so their links are followed."""
        if os.path.isabs(place) or place.split("/")[0] == "..":
            raise RunnerError(f'the input "{place}" is not inside the working directory')
        for parent in reversed(Path(place).parents):
            self._place(str(parent), Entry("folder"))
        self._place(place, _entry(str(source), source.stat()))
        if not source.is_dir():
            return
        try:
            for name, status in files.walk(source, most=_MOST_INPUT_FILES, follow=True):
                if isinstance(status, OSError):
                    raise status
                self._place(os.path.normpath(f"{place}/{name}"), _entry(f"{source}/{name}", status))
        except files.TooLarge as excess:
            raise RunnerError(f"the input {source} holds {excess}") from None

    def _place(self, name: str, entry: Entry) -> None:
        self.left_out.pop(name, None)
        old = self.entries.get(name)
        if name == "." or old == entry:
            return
        if old and old.kind == "folder":
            self.entries = {n: e for n, e in self.entries.items() if not n.startswith(f"{name}/")}
        self.entries.pop(name, None)
        self.entries[name] = entry


def _entry(source: str, status: os.stat_result) -> Entry:
    if stat.S_ISDIR(status.st_mode):
        return Entry("folder")
    if not stat.S_ISREG(status.st_mode):
        raise RunnerError(f"the input {source} is not a regular file")
    content = files.file_hash(source, status)
    return Entry(
        "program" if status.st_mode & 0o100 else "file", content, source, files.signature(status)
    )

"""What to run, and what came of it."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import force_setattr

from pytest_sciscore.running.cause import Cause

IsolationMode = Literal["auto", "required", "off"]
MIB = 2**20
OURS = ".sciscore"
"""How the grader's own files are named, in a working directory and among what a run wrote."""
CHANNEL, STDOUT = f"{OURS}-channel", f"{OURS}-stdout"
_Count = Annotated[int, Meta(ge=1, le=2**31)]


class RunnerError(Exception):
    """A run could not be made or kept, through no fault of the code that was to run."""


class Limits(Struct, frozen=True, forbid_unknown_fields=True):
    """The budget of one run."""

    seconds: Annotated[float, Meta(gt=0, le=1e7)] = 60.0
    memory_mib: _Count = 2048
    address_space_mib: _Count | None = None
    threads: _Count = 1
    processes: _Count = 64
    file_mib: _Count = 1024
    output_mib: _Count = 16
    disk_mib: _Count = 4096

    @property
    def room_mib(self) -> int:
        """The disk limit in force."""
        return max(self.disk_mib, self.file_mib)


class Job(Struct, frozen=True, kw_only=True):
    """One command, run in a clean working directory."""

    command: tuple[str, ...]
    """`{python}` stands for the interpreter."""
    code: tuple[Path, ...]
    """Folders copied in, each over the last. Declared outputs are left out."""
    built: tuple[Path, ...] = ()
    """What earlier runs made of the code, copied over it."""
    inputs: tuple[tuple[str, Path], ...] = ()
    """(place in the working directory, file or folder): copied over the code, in order."""
    outputs: tuple[str, ...] = ()
    """Files, folders or glob patterns."""
    limits: Limits = Limits()
    python: str | None = None
    """Another interpreter than the grader's."""
    env: tuple[tuple[str, str], ...] = ()
    allow_env: tuple[str, ...] = ()
    allow_paths: tuple[Path, ...] = ()
    """Readable from inside."""
    allow_writes: tuple[Path, ...] = ()
    warm_start: bool = True
    """False where the budget must include imports."""
    entry: str = ""
    """The Python file that the command's script loads first, if it is only a wrapper."""
    preload: tuple[str, ...] = ()
    """Libraries to import before a warm start, whatever the script begins with."""
    loopback: bool = False
    channel: bool = False
    """Give the run a pipe to the grader. What it sends is kept, even after a breach."""
    keeps_all: bool = False
    """Another run starts from all that this one writes."""
    repeat: int = 0
    """Jobs that differ only in this are run apart."""


class Outcome(Struct, frozen=True, kw_only=True):
    """How a job ended, and where its files are."""

    folder: Path
    """What the run wrote: declared outputs, and other new or changed files up to a bound."""
    cause: Cause | None = None
    """None after a clean exit."""
    exit_code: int | None = None
    seconds: float = 0.0
    """The time charged against the limit."""
    cpu_seconds: float = 0.0
    memory_mib: float = 0.0
    stdout: str = ""
    stderr: str = ""
    isolation: str = "off"
    """`full`, `partial` or `off`."""
    isolation_note: str = ""
    """What is not stopped."""
    warm: bool = False
    reused: bool = False
    """Taken from the cache of an earlier grading."""
    kept: str = ""
    """The working directory, where it was kept for debugging."""
    resumed: bool = False
    """Its files are from a later run that left out the step in which it died."""
    failure: str = ""
    breach: str = ""

    def __post_init__(self) -> None:
        if self.cause:
            force_setattr(self, "failure", str(self.cause))
            force_setattr(self, "breach", self.cause.limit.replace("threads", "processes"))

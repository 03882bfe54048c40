"""Why a run failed, and whose fault that is. Every message about a failure is made here."""

import signal
from enum import StrEnum, auto
from typing import Literal

from msgspec import Struct


class Ending(StrEnum):
    """How a run failed."""

    EXIT = auto()
    SIGNAL = auto()
    BREACH = auto()
    NO_START = auto()
    """The command's program, which was handed in, could not be executed."""
    TOO_LARGE = auto()
    """What was handed in is past a bound, so it was not started."""
    FULL_DISK = auto()
    NO_MEMORY = auto()
    OVERLOAD = auto()
    INHERITED_LIMIT = auto()
    UNREADABLE_DATA = auto()


_OF_THE_MACHINE = {
    Ending.FULL_DISK: "the disk that holds {}. Free some space, or set TMPDIR to a larger disk.",
    Ending.NO_MEMORY: "the machine ran out of memory while the run was within its limit. "
    "Grade again with fewer workers.",
    Ending.OVERLOAD: "the machine is too busy: {}. Grade again with fewer workers.",
    Ending.INHERITED_LIMIT: "the run failed under a limit of the grader's own that is below the "
    "task's: {}. Raise it, or lower the task's.",
    Ending.UNREADABLE_DATA: "the run failed, and the task allows {}, which runs cannot read. "
    "Make it readable.",
}
_LIMITS = {
    "seconds": "time limit of {:g} s",
    "memory_mib": "memory limit of {:,.0f} MiB",
    "address_space_mib": "address space limit of {:,.0f} MiB",
    "processes": "limit of {:,.0f} processes",
    "threads": "limit of {:,.0f} threads",
    "file_mib": "file size limit of {:,.0f} MiB",
    "output_mib": "output limit of {:,.0f} MiB",
    "disk_mib": "disk limit of {:,.0f} MiB",
}


class Cause(Struct, frozen=True, eq=False):
    """Two are equal if their programs failed in the same way, whatever was measured of each."""

    ending: Ending
    status: int = 0
    """The exit status, or the signal's number."""
    error: str = ""
    """The line of the program's own output that best says what went wrong."""
    limit: str = ""
    """The field of Limits that was breached, or `threads` for too many of those."""
    allowed: float = 0
    detail: str = ""
    """What was measured."""
    left_out: tuple[str, ...] = ()
    """Files that were handed in and not copied, each with the reason."""
    after: str = ""
    """The earlier run that failed so, for which this one was not made."""

    @property
    def fault(self) -> Literal["program", "machine"]:
        """A machine's fault is never an outcome: it is raised, in a RunnerError."""
        return "machine" if self.ending in _OF_THE_MACHINE else "program"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Cause) and self._way() == other._way()

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self._way())

    def _way(self) -> tuple[object, ...]:
        return self.ending, self.status, self.error, self.limit

    def __str__(self) -> str:
        match self.ending:
            case Ending.EXIT:
                how = f"exited with status {self.status}"
            case Ending.SIGNAL:
                names = {known.value: known.name for known in signal.Signals}
                how = f"was killed by {names.get(self.status, f'signal {self.status}')}"
            case Ending.BREACH:
                how = f"exceeded the {_LIMITS[self.limit].format(self.allowed)}"
            case Ending.NO_START:
                how = "could not start"
            case Ending.TOO_LARGE:
                how = "was not started"
            case _:
                return _OF_THE_MACHINE[self.ending].format(self.detail)
        how = f"was not made, since the run {self.after} {how}" if self.after else how
        joint = " " if self.ending == Ending.NO_START else ": "
        said = joint.join(filter(None, [how, self.error, self.detail]))
        return f"{said} (not copied: {'; '.join(self.left_out)})" if self.left_out else said

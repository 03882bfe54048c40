"""Tell whether a run has breached a limit, and put that in words."""

import re
import signal
import stat
import sys
from typing import NamedTuple

from pytest_sciscore.running.files import readable
from pytest_sciscore.running.job import MIB, Limits
from pytest_sciscore.running.meter import Meter
from pytest_sciscore.running.workspace import Written

# Each takes one of the machine's process ids.
_MOST_THREADS = 4096
_OUT_OF_ADDRESSES = re.compile(
    r"MemoryError|bad_alloc|Cannot allocate memory|[Mm]emory allocation.*failed"
    r"|failed to map segment|can't start new thread|Thread creation failed|[Oo]ut of memory"
)


class Breach(NamedTuple):
    limit: str
    """The name of a field of Limits."""
    failure: str


def rlimits(limits: Limits) -> dict[str, int]:
    """The limits that the kernel holds for each process."""
    # One byte more, so that a file which was cut short can be told from one that fits exactly.
    found = {"RLIMIT_CORE": 0, "RLIMIT_FSIZE": limits.file_mib * MIB + 1}
    if limits.address_space_mib and sys.platform == "linux":
        found["RLIMIT_AS"] = limits.address_space_mib * MIB
    return found


def disk_mib(limits: Limits) -> int:
    return max(limits.disk_mib, limits.file_mib)


def of_processes(limits: Limits, meter: Meter, printed: int) -> Breach | None:
    living = sum(bool(process.threads) for process in meter.tree)
    threads = sum(len(process.threads) or 1 for process in meter.tree)
    if living > limits.processes:
        what = f"the limit of {limits.processes:,} processes: it had {living:,} at once"
        return Breach("processes", f"exceeded {what}")
    if threads > (most := max(_MOST_THREADS, limits.processes)):
        return Breach("processes", f"exceeded the limit of {most:,} threads: it had {threads:,}")
    if meter.memory > limits.memory_mib * MIB:
        return _of_size("memory_mib", "memory", limits.memory_mib, "it used", meter.memory)
    if printed > limits.output_mib * MIB:
        return _of_size("output_mib", "output", limits.output_mib, "it printed", printed)
    if meter.seconds > limits.seconds:
        what = f"the time limit of {limits.seconds:g} s: it had used {meter.seconds + 0.005:.2f} s"
        return Breach("seconds", f"exceeded {what}")
    return None


def of_files(limits: Limits, written: Written) -> Breach | None:
    sizes = {name: item.st_size for name, item in written.items() if stat.S_ISREG(item.st_mode)}
    for name, size in sizes.items():
        if size > limits.file_mib * MIB:
            which = name.removeprefix("work/") if name.startswith("work/") else "a temporary file"
            return _of_file_size(limits, f"{readable(which)} reached that size")
    if sum(sizes.values()) > disk_mib(limits) * MIB:
        return _of_size("disk_mib", "disk", disk_mib(limits), "it wrote", sum(sizes.values()))
    return None


def of_file_count(limits: Limits, excess: Exception) -> Breach:
    return Breach(
        "disk_mib", f"exceeded the disk limit of {disk_mib(limits):,} MiB: it wrote {excess}"
    )


def of_crash(limits: Limits, exit_code: int, error: str) -> Breach | None:
    """The kernel enforces two limits by making a call fail, which the run then dies of."""
    if exit_code in (-signal.SIGXFSZ, 128 + signal.SIGXFSZ) or "File too large" in error:
        return _of_file_size(limits, "it tried to write a larger file")
    if limits.address_space_mib and _OUT_OF_ADDRESSES.search(error):
        what = f"the address space limit of {limits.address_space_mib:,} MiB"
        return Breach("address_space_mib", f"exceeded {what}: {error}")
    return None


def _of_file_size(limits: Limits, how: str) -> Breach:
    return Breach("file_mib", f"exceeded the file size limit of {limits.file_mib:,} MiB: {how}")


def _of_size(limit: str, noun: str, allowed_mib: int, verb: str, used: int) -> Breach:
    amount = f"{used / MIB + 0.05:,.1f} MiB"
    return Breach(limit, f"exceeded the {noun} limit of {allowed_mib:,} MiB: {verb} {amount}")

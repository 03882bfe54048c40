"""A look at every process of a run."""

import contextlib
import os
from collections.abc import Iterator
from typing import NamedTuple

_TICK = 1 / os.sysconf("SC_CLK_TCK")
_FORKED_WITHOUT_EXEC = 0x40


class Process(NamedTuple):
    pid: int
    cpu: float
    """Seconds, over all its threads, past and present."""
    reaped_cpu: float
    """Seconds, over the children that it has waited for."""
    memory: int
    """Resident bytes that no file backs, with those that it shares counted in full."""
    threads: dict[int, float]
    """The CPU seconds of each living thread."""
    states: str
    """A letter for each living thread: R if it runs or waits for a core, D if for a disk."""
    mapped: int = 0
    """Resident bytes that files back."""


def from_proc(launcher: int) -> list[Process]:
    """The launcher's descendants, on Linux."""
    found: dict[int, Process] = {}
    pending = [(pid, b"") for pid in _children(launcher, launcher)]
    while pending:
        pid, lender = pending.pop()
        # It can end at any moment.
        with contextlib.suppress(OSError, IndexError):
            fields = _stat(f"/proc/{pid}/stat")
            threads, states = {}, ""
            for tid, thread in _threads(pid, fields):
                threads[tid] = _seconds(thread[11:13])
                states += thread[0].decode()
                # A thread that has called vfork waits, and lends its child its memory.
                size = thread[20] if thread[0] == b"D" else b""
                pending += [(child, size) for child in _children(pid, tid)]
            borrowed = fields[20] == lender and int(fields[6]) & _FORKED_WITHOUT_EXEC
            status = b""
            if threads and not borrowed:
                status = _read(f"/proc/{pid}/task/{next(iter(threads))}/status")
            memory = _bytes(status, b"\nRssAnon:", b"\nRssShmem:", b"\nVmSwap:")
            mapped = _bytes(status, b"\nRssFile:")
            cpu, reaped = _seconds(fields[11:13]), _seconds(fields[13:15])
            found[pid] = Process(pid, cpu, reaped, memory, threads, states, mapped)
    return list(found.values())


def from_psutil(launcher: int) -> list[Process]:
    """The same where there is no /proc. Nothing tells sleep from waiting, so all look asleep."""
    import psutil

    found = []
    with contextlib.suppress(psutil.Error):
        for process in psutil.Process(launcher).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if process.status() != psutil.STATUS_ZOMBIE:
                    cpu, memory = sum(process.cpu_times()[:2]), process.memory_info().rss
                    found.append(Process(process.pid, cpu, 0.0, memory, {process.pid: 0.0}, "S"))
    return found


def proportional_memory(pid: int) -> int | None:
    """Like `Process.memory`, with each page divided among those that share it. Slow."""
    with contextlib.suppress(OSError):
        text = _read(f"/proc/{pid}/smaps_rollup")
        if b"Pss_Anon:" in text:
            return _bytes(text, b"\nPss_Anon:", b"\nPss_Shmem:", b"\nSwapPss:")
    return None


def memory_kills() -> int:
    """How many processes the kernel has ended for want of memory."""
    with contextlib.suppress(OSError, IndexError):
        return int(_read("/proc/vmstat").partition(b"\noom_kill ")[2].split()[0])
    return 0


def _threads(pid: int, process: list[bytes]) -> Iterator[tuple[int, list[bytes]]]:
    for tid in [str(pid)] if process[17] == b"1" else os.listdir(f"/proc/{pid}/task"):
        with contextlib.suppress(OSError, IndexError):
            fields = _stat(f"/proc/{pid}/task/{tid}/stat")
            if fields[0] not in b"ZX":
                yield int(tid), fields


def _children(pid: int, tid: int) -> list[int]:
    try:
        return [int(child) for child in _read(f"/proc/{pid}/task/{tid}/children").split()]
    except OSError:
        return []


def _bytes(text: bytes, *labels: bytes) -> int:
    rests = (text.partition(label)[2] for label in labels)
    return 1024 * sum(int(rest.split(None, 1)[0]) for rest in rests if rest)


def _seconds(ticks: list[bytes]) -> float:
    return sum(map(int, ticks)) * _TICK


def _stat(path: str) -> list[bytes]:
    """The fields of proc_pid_stat(5) that follow the name: the state is first."""
    return _read(path).rpartition(b")")[2].split()


def _read(path: str) -> bytes:
    """Faster than `open`, and this is most of what a look costs."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return b"".join(iter(lambda: os.read(descriptor, 16384), b""))
    finally:
        os.close(descriptor)

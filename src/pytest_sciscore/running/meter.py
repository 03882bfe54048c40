"""Measure a run's time and memory so that other work on the machine changes neither.

Time is what the run would take with `threads` cores to itself: its CPU time spread over those
cores, but no less than its busiest thread's, plus the time for which all its threads slept.
Waiting for a core, or for the grader, is neither, so it costs nothing and gains nothing.
"""

import time
from collections.abc import Callable

from pytest_sciscore.running import processes
from pytest_sciscore.running.job import MIB, Limits
from pytest_sciscore.running.processes import Process

# The busiest thread is found anew after this much CPU time per core, as a run's phases differ.
_PHASE = 0.5
# A longer gap between looks means that the grader was stalled, and the run perhaps with it.
_LONGEST_GAP = 0.5
# An allowance for the libraries that a process has mapped since the last look.
_UNSEEN_MAPPINGS = 32 * MIB


class Meter:
    """Running totals for the process tree under one launcher."""

    def __init__(self, launcher: int, first: int, limits: Limits, *, proc: bool, warm: bool):
        self.tree: list[Process] = []
        self.cpu = 0.0
        self.memory = 0
        """The most that has been seen, in bytes."""
        self._launcher, self._first, self._limits = launcher, first, limits
        self._proc, self._warm = proc, warm
        self._looked = self._started = time.monotonic()
        self._asleep = self._on_disk = self._earlier_phases = self._phase_start = 0.0
        self._process_cpu: dict[int, float] = {}
        self._thread_cpu: dict[int, float] = {}
        self._phase_threads: dict[int, float] = {}
        self._seen_cpu = 0.0
        self._last_divided = self._most_mapped = 0

    @property
    def seconds(self) -> float:
        if not self._proc:
            return self._looked - self._started
        # A slow disk is the machine's fault, but a run must not be able to wait on it for ever.
        disk = max(0.0, self._on_disk - self._limits.seconds)
        return self._earlier_phases + self._phase() + self._asleep + disk

    def look(self, awaits_grader: Callable[[], bool]) -> None:
        """`awaits_grader` tells whether the run has asked for something that we have yet to do."""
        now = time.monotonic()
        gap, self._looked = min(now - self._looked, _LONGEST_GAP), now
        self.tree = self._snapshot()
        self._count_cpu()
        self._count_waiting(gap, awaits_grader)
        self._count_memory()

    def finish(self, cpu: float, peak: int) -> None:
        """Take the kernel's totals, which have what happened between looks.

        `peak` is the most that one process had resident. It includes mapped files, which are free.
        """
        unmapped = peak - self._most_mapped - _UNSEEN_MAPPINGS
        if self._proc and unmapped > self._limits.memory_mib * MIB:
            self.memory = max(self.memory, unmapped)
        self.cpu = max(self.cpu, cpu)
        self._looked = time.monotonic()

    def _snapshot(self) -> list[Process]:
        return (processes.from_proc if self._proc else processes.from_psutil)(self._launcher)

    def _phase(self) -> float:
        spread = (self.cpu - self._phase_start) / self._limits.threads
        return max(spread, *self._phase_threads.values(), 0.0)

    def _count_cpu(self) -> None:
        threads = {tid: cpu for process in self.tree for tid, cpu in process.threads.items()}
        for tid, cpu in threads.items():
            used = max(0.0, cpu - self._thread_cpu.get(tid, 0.0))
            self._phase_threads[tid] = self._phase_threads.get(tid, 0.0) + used
        for process in self.tree:
            self._seen_cpu += max(0.0, process.cpu - self._process_cpu.get(process.pid, 0.0))
            self._process_cpu[process.pid] = process.cpu
        self._thread_cpu |= threads
        # The first total misses short-lived children, and the second those that nobody waits for.
        self.cpu = max(self.cpu, self._seen_cpu, sum(p.cpu + p.reaped_cpu for p in self.tree))
        if self.cpu - self._phase_start >= _PHASE * self._limits.threads:
            self._earlier_phases += self._phase()
            self._phase_start, self._phase_threads = self.cpu, {}

    def _count_waiting(self, gap: float, awaits_grader: Callable[[], bool]) -> None:
        states = "".join(process.states for process in self.tree)
        if "R" in states or not any(p.pid == self._first and p.threads for p in self.tree):
            return
        # Threads are read one by one, so two that hand work back and forth can both look asleep.
        if len(states) > 1 and any("R" in process.states for process in self._snapshot()):
            return
        if awaits_grader():
            return
        if "D" in states:
            self._on_disk += gap
        else:
            self._asleep += gap

    def _count_memory(self) -> None:
        sizes = [process.memory for process in self.tree if process.memory]
        total = sum(sizes)
        self.memory = max(self.memory, *sizes, 0)
        self._most_mapped = max([self._most_mapped, *(process.mapped for process in self.tree)])
        # Forks share pages. Dividing them is slow, so it is done only where it could matter.
        over = total > self._limits.memory_mib * MIB
        if len(sizes) > 1 and (over or total > 1.1 * self._last_divided):
            self._last_divided = total
            self.memory = max(self.memory, self._divided(total))

    def _divided(self, total: int) -> int:
        # A fresh interpreter would hold the launcher's share of the preloaded pages itself.
        shares = (processes.proportional_memory(self._launcher) or 0) if self._warm else 0
        tree = self._snapshot()
        for process in tree:
            share = processes.proportional_memory(process.pid) if process.memory else 0
            shares += process.memory if share is None else share
        # If one of them ended meanwhile, its pages were counted again with those that are left.
        living = {process.pid for process in self._snapshot() if process.memory}
        gone = sum(process.memory for process in tree if process.pid not in living)
        return min(total, shares - gone)

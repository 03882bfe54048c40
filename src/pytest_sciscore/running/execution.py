"""Carry out one job: lay its files, run it, and find out why it ended."""

import os
import signal
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from pytest_sciscore.running import limits, warm
from pytest_sciscore.running.cause import Cause, Ending
from pytest_sciscore.running.environment import Environment, arguments_of
from pytest_sciscore.running.files import TooLarge, remove_tree
from pytest_sciscore.running.job import MIB, Job, Limits, Outcome, RunnerError
from pytest_sciscore.running.launchers import Launcher, Launchers
from pytest_sciscore.running.meter import memory_kills
from pytest_sciscore.running.monitor import CannotStart, Monitor, last_error
from pytest_sciscore.running.starting_files import StartingFiles
from pytest_sciscore.running.workspace import Workspace

# Signals that a person, a scheduler or the kernel sends to end a process.
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def was_killed(outcome: Outcome) -> bool:
    """Whether the run may have been ended from outside."""
    code = outcome.exit_code or 0
    return not outcome.breach and (-code in _FROM_OUTSIDE or code - 128 in _FROM_OUTSIDE)


@dataclass
class Execution:
    """One job, and the runner's workspace and launchers, in which it is carried out."""

    job: Job
    files: StartingFiles
    environment: Environment
    workspace: Workspace
    launchers: Launchers
    folder: Path
    """Receives what the run wrote."""
    keep: Path | None
    """Receives a copy of the working directory."""

    def outcome(self) -> Outcome:
        budget = self.job.limits
        outcome = self._attempt(budget)
        if was_killed(outcome):
            # A run that kills itself will do so again. One that was killed gets a second chance.
            kills = memory_kills()
            outcome = self._attempt(budget)
            if was_killed(outcome) and memory_kills() > kills:
                raise RunnerError(Cause(Ending.NO_MEMORY))
        if (cause := outcome.cause) and (name := limits.suspected(budget, cause)):
            # The limit was to blame only if the run goes another way without it.
            lifted = 2 * budget.file_mib if name == "file_mib" else None
            if self._attempt(replace(budget, **{name: lifted})).cause != cause:
                _empty(self.folder)
                return replace(outcome, cause=limits.breach(budget, name, cause.error))
        return outcome

    def _attempt(self, budget: Limits) -> Outcome:
        workspace, sandbox = self.workspace, self.environment.sandbox
        program = self.environment.program
        env = self.environment.variables(workspace)
        preloaded = self._warm_launcher(env)
        monitor = Monitor(preloaded or self.launchers.plain(), workspace, budget)
        request = {
            "command": [program, *arguments_of(self.job)],
            "cwd": str(workspace.work),
            "env": env,
            "rlimits": limits.rlimits(budget),
            "sandbox": sandbox.orders(workspace.folders, budget.memory_mib) if sandbox else None,
            "warm": bool(preloaded),
        }
        _empty(self.folder)
        try:
            workspace.prepare()
            workspace.copied = self.files.copy_to(workspace.work)
            monitor.run(request, sandbox.writable(workspace.folders) if sandbox else [])
            if self.keep:
                workspace.keep(self.keep)
            outcome = self._conclude(monitor, budget)
        except CannotStart as reason:
            if os.path.isabs(program) or self.files.program_is_input:
                raise RunnerError(f"{program} cannot be started: {reason}") from None
            cause = Cause(
                Ending.NO_START, error=f"{program}: {reason}", left_out=self.files.omissions
            )
            return Outcome(folder=self.folder, cause=cause)
        finally:
            workspace.clear()
        return replace(outcome, warm=bool(preloaded), kept=str(self.keep or ""))

    def _warm_launcher(self, env: dict[str, str]) -> Launcher | None:
        if not (modules := warm.modules_to_preload(self.job, self.files)):
            return None
        launcher = self.launchers.warm(self.environment.program, env, modules, self.workspace)
        return None if not launcher or warm.shadows(self.files, launcher.modules) else launcher

    def _conclude(self, monitor: Monitor, budget: Limits) -> Outcome:
        workspace, code, meter = self.workspace, monitor.exit_code, monitor.meter
        stdout, stderr = (s.text(workspace.short_names) for s in (monitor.stdout, monitor.stderr))
        cause = monitor.breach
        try:
            written = {} if cause else workspace.written(finished=True)
            cause = cause or limits.of_files(budget, written) or limits.of_exit(budget, code)
            if not (cause or isinstance(written, TooLarge)):
                # A failed run may have deleted files on its way out, so all that it wrote counts.
                _require_space(workspace.root, meter.bytes_written if code else 0)
                if code and not self.environment.has_own_shm:
                    _require_space(Path("/dev/shm"), meter.memory)
                room = budget.room_mib * MIB
                workspace.collect(written, self.job.outputs, self.folder, room)
        except TooLarge as excess:
            cause = limits.of_files(budget, excess)
            _empty(self.folder)
        if code and not cause:
            error = last_error(stderr).removeprefix(f"{self.environment.program}: ")
            ending = Ending.EXIT if code > 0 else Ending.SIGNAL
            cause = Cause(ending, abs(code), error, left_out=self.files.omissions)
        return Outcome(
            folder=self.folder,
            cause=cause,
            exit_code=None if monitor.breach else code,
            seconds=round(meter.seconds, 4),
            cpu_seconds=round(meter.cpu, 4),
            memory_mib=round(meter.memory / MIB, 1),
            stdout=stdout,
            stderr=stderr,
        )


def _require_space(place: Path, needed: int) -> None:
    """A run within its limits that met a full disk has not had a fair chance."""
    disk = os.statvfs(place if place.is_dir() else place.parent)
    free, no_inodes = disk.f_bavail * disk.f_frsize, disk.f_files and not disk.f_favail
    if disk.f_blocks and (free < needed + 64 * 1024 or no_inodes):
        detail = f"{place} is full, or was during the run: it has {free // MIB:,} MiB free"
        raise RunnerError(Cause(Ending.FULL_DISK, detail=detail))


def _empty(folder: Path) -> None:
    remove_tree(folder)
    folder.mkdir()

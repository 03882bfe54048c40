"""Carry out one job: lay its files, run it, and say how it ended."""

import os
import signal
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from pytest_sciscore.running import limits, warm
from pytest_sciscore.running.environment import Setting
from pytest_sciscore.running.files import TooLarge, readable, remove_tree
from pytest_sciscore.running.job import MIB, Job, Outcome, RunnerError
from pytest_sciscore.running.launchers import Launcher, Launchers
from pytest_sciscore.running.meter import memory_kills
from pytest_sciscore.running.monitor import CannotStart, Watch, last_error
from pytest_sciscore.running.starting_files import StartingFiles
from pytest_sciscore.running.workspace import Slot

# Signals that a person, a scheduler or the kernel sends to end a process.
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_NO_SPACE = ("No space left on device", "Disk quota exceeded")


def was_killed(outcome: Outcome) -> bool:
    """Whether the run may have been ended from outside."""
    code = outcome.exit_code or 0
    return not outcome.breach and (-code in _FROM_OUTSIDE or code - 128 in _FROM_OUTSIDE)


class PreparedJob(NamedTuple):
    """A job, with everything that was settled before it runs."""

    job: Job
    command: list[str]
    layout: StartingFiles
    setting: Setting
    folder: Path
    """Receives what the run wrote."""
    keep: Path | None
    """Receives a copy of the working directory."""


class Executor:
    """Holds what one runner keeps from run to run: its folders and its launchers."""

    def __init__(self, scratch: Path, *, proc: bool) -> None:
        self._slot = Slot(scratch)
        self._launchers = Launchers()
        self._proc = proc

    def close(self) -> None:
        self._launchers.close()
        self._slot.remove()

    def execute(self, plan: PreparedJob) -> Outcome:
        # A run that kills itself will do so again. One that was killed gets a second chance.
        for _ in range(2):
            remove_tree(plan.folder)
            plan.folder.mkdir()
            kills = memory_kills()
            try:
                outcome = self._attempt(plan)
            finally:
                self._slot.clear()
            if not was_killed(outcome):
                return outcome
        if memory_kills() > kills:
            raise RunnerError(
                "the machine ran out of memory while the run was within its limit. "
                "Grade again with fewer workers."
            )
        return outcome

    def _attempt(self, plan: PreparedJob) -> Outcome:
        job, command, layout, setting, folder, keep = plan
        slot, env = self._slot, setting.env(self._slot)
        preloaded = self._warm_launcher(job, command[0], env, layout)
        watch = Watch(preloaded or self._launchers.plain(), slot, job.limits)
        slot.prepare()
        slot.copied = layout.copy_to(slot.work)
        request = {
            "command": command,
            "cwd": str(slot.work),
            "env": env,
            "rlimits": limits.rlimits(job.limits),
            "sandbox": setting.sandbox(slot, job.limits.memory_mib),
            "warm": bool(preloaded),
        }
        try:
            watch.run(request, setting.writable(slot) if setting.kernel else [], proc=self._proc)
        except CannotStart as cause:
            if os.path.isabs(command[0]) or layout.program_is_input:
                raise RunnerError(f"{command[0]} cannot be started: {cause}") from None
            failure = f"could not start {command[0]}: {cause}{_left_out(layout)}"
            return Outcome(folder=folder, failure=failure)
        if keep:
            slot.keep(keep)
        outcome = self._conclude(plan, watch)
        if outcome.failure and not outcome.breach:
            outcome = replace(outcome, failure=outcome.failure + _left_out(layout))
        return replace(outcome, warm=bool(preloaded), kept=str(keep or ""))

    def _warm_launcher(
        self, job: Job, python: str, env: dict[str, str], layout: StartingFiles
    ) -> Launcher | None:
        modules = warm.modules_to_preload(job, layout)
        launcher = self._launchers.warm(python, env, modules, self._slot) if modules else None
        return None if launcher is None or warm.shadows(layout, launcher.modules) else launcher

    def _conclude(self, plan: PreparedJob, watch: Watch) -> Outcome:
        job, folder, slot, code = plan.job, plan.folder, self._slot, watch.exit_code
        names = {f"{slot.work}/": "", str(slot.work): ".", str(slot.home): "~"}
        names |= {str(slot.tmp): "$TMPDIR", str(slot.tmpdir): "$TMPDIR", str(slot.root): ".."}
        stdout, stderr = watch.stdout.text(names), watch.stderr.text(names)
        error = last_error(stderr).removeprefix(f"{plan.command[0]}: ") if code else ""
        breach = watch.breach
        try:
            written = {} if breach else slot.written(finished=True)
            breach = breach or limits.of_files(job.limits, written)
            breach = breach or limits.of_crash(job.limits, code, error)
            if not breach:
                _require_space(job, plan.setting.shared_disks(slot), stderr if code else "")
                room = limits.disk_mib(job.limits) * MIB
                slot.collect(written, job.outputs, folder, room)
        except TooLarge as excess:
            breach = limits.of_file_count(job.limits, excess)
            remove_tree(folder)
            folder.mkdir()
        return Outcome(
            folder=folder,
            failure=breach.failure if breach else _failure(code, error),
            breach=breach.limit if breach else "",
            exit_code=None if watch.breach else code,
            seconds=round(watch.meter.seconds, 4),
            cpu_seconds=round(watch.meter.cpu, 4),
            memory_mib=round(watch.meter.memory / MIB, 1),
            stdout=stdout,
            stderr=stderr,
        )


def _require_space(job: Job, places: list[str], stderr: str) -> None:
    """A run within its limits that met a full disk has not had a fair chance."""
    complained = any(message in stderr for message in _NO_SPACE)
    # It may have deleted files on its way out, so a complaint is believed if it could be true.
    needed = limits.disk_mib(job.limits) * MIB if complained else 64 * 1024
    for place in filter(os.path.isdir, places if complained else places[:1]):
        disk = os.statvfs(place)
        no_inodes = disk.f_files and not disk.f_favail
        if disk.f_blocks and (disk.f_bavail * disk.f_frsize < needed or no_inodes):
            raise RunnerError(
                f"the disk that holds {place} is full, or may have been during the run: it has "
                f"{disk.f_bavail * disk.f_frsize // MIB:,} MiB free. "
                "Free some space, set TMPDIR, or lower the run's disk_mib and file_mib."
            )


def _failure(exit_code: int, error: str) -> str:
    if not exit_code:
        return ""
    if exit_code > 0:
        ending = f"exited with status {exit_code}"
    elif -exit_code in list(signal.Signals):
        ending = f"was killed by {signal.Signals(-exit_code).name}"
    else:
        ending = f"was killed by signal {-exit_code}"
    return f"{ending}: {error}" if error else ending


def _left_out(layout: StartingFiles) -> str:
    reasons = [
        f"{'the folder' if name == '.' else readable(name)} {why}"
        for name, why in list(layout.left_out.items())[:3]
    ]
    return f" (not copied: {'; '.join(reasons)})" if reasons else ""

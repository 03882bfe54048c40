"""The variables and the program that a job starts with."""

import contextlib
import os
import shutil
import site
import sys
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from pytest_sciscore.running.files import TooLarge, digest, is_within, walk
from pytest_sciscore.running.interpreter import (
    Interpreter,
    interpreter_of,
    loader_variables,
    packages_hash,
)
from pytest_sciscore.running.job import MIB, Job, RunnerError
from pytest_sciscore.running.sandbox import seccomp
from pytest_sciscore.running.sandbox.access import DEVICES, Access
from pytest_sciscore.running.sandbox.kernel import Kernel
from pytest_sciscore.running.workspace import Slot

_THREAD_VARIABLES = (
    "BLIS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS", "NUMEXPR_NUM_THREADS",
    "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS", "RAYON_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)  # fmt: skip
_FIXED = {
    "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
    "MPLBACKEND": "Agg",
    # Threads that spin while they wait would use more time on a busy machine.
    "OMP_WAIT_POLICY": "PASSIVE",
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "TZ": "UTC",
}
_SHM = "/dev/shm"
_MOST_ALLOWED_FILES = 200_000
_MODEL = ("model", "flags", "CPU part", "Features")


def variables(job: Job) -> dict[str, str]:
    """The job's environment, apart from the names of its own folders."""
    found = _FIXED | loader_variables() | dict.fromkeys(_THREAD_VARIABLES, str(job.limits.threads))
    found["PATH"] = f"{os.path.dirname(interpreter_of(job))}:/usr/local/bin:/usr/bin:/bin"
    if site.ENABLE_USER_SITE and site.USER_BASE and site.USER_SITE in sys.path:
        found["PYTHONUSERBASE"] = site.USER_BASE
    found |= {name: os.environ[name] for name in job.allow_env if name in os.environ}
    return found | dict(job.env)


def folder_variables(home: Path, tmp: Path) -> dict[str, str]:
    return {
        "HOME": str(home),
        "JOBLIB_TEMP_FOLDER": str(tmp),
        "MPLCONFIGDIR": str(home / ".matplotlib"),
        "NUMBA_CACHE_DIR": str(home / ".numba"),
        "TMPDIR": str(tmp),
    }


def command_of(job: Job, env: dict[str, str]) -> list[str]:
    """The command with its program found. A relative path is left: it is the candidate's."""
    program, *rest = (word.replace("{python}", interpreter_of(job)) for word in job.command)
    if "/" in program and not os.path.isabs(program):
        return [program, *rest]
    found = shutil.which(program, path=env["PATH"]) or shutil.which(program)
    if found is None:
        raise RunnerError(
            f'the program "{program}" was not found on this machine. Install it, or, for a file '
            f'of the candidate\'s, write "./{os.path.basename(program)}" in the command.'
        )
    return [os.path.abspath(found), *rest]


class Setting:
    """The interpreter, variables and paths of a job. `kernel` is None with isolation off."""

    def __init__(
        self,
        job: Job,
        program: str,
        interpreter: Interpreter,
        access: Access,
        kernel: Kernel | None,
        scratch: Path,
    ) -> None:
        self.kernel = kernel
        self._own_shm = bool(kernel and kernel.private_shm)
        self._job = job
        self._program = program
        self._interpreter = interpreter
        self._access = access
        self._scratch = scratch
        self._variables = variables(job)
        self._places, self._singles = access.packages(interpreter)

    @cached_property
    def hash(self) -> str | None:
        """Changes with anything here that could change a result. None if that cannot be told."""
        try:
            named = [_dates(self._program), *map(_dates, self._job.allow_paths)]
        except TooLarge:
            return None
        packages = packages_hash(self._interpreter, [*self._places, *self._singles])
        return digest(packages, named, self._variables, self.kernel, _processor())

    def reaches(self, paths: Collection[str]) -> bool:
        """Whether a run with this setting may read any of these."""
        if not (paths and self.kernel):
            return False
        named = map(os.path.realpath, (*self._job.allow_writes, _SHM))
        allowed = [*named, *(path for path, _ in self._reads)]
        return any(is_within(path, root) for path in paths for root in allowed)

    def env(self, slot: Slot) -> dict[str, str]:
        env = folder_variables(slot.home, slot.tmpdir) | self._variables
        if self._links:
            env["PYTHONPATH"] = ":".join(filter(None, [env.get("PYTHONPATH"), *self._links]))
        return env

    def shared_disks(self, slot: Slot) -> list[str]:
        """The places where a run writes, and which other programs can fill."""
        return [str(slot.root), *([] if self._own_shm else [_SHM])]

    def writable(self, slot: Slot) -> list[str]:
        own_shm = [_SHM] if self._own_shm else []
        return [*map(str, slot.folders), *own_shm, *self._access.named(self._job.allow_writes)]

    def sandbox(self, slot: Slot, memory_mib: int) -> dict[str, Any] | None:
        """What the candidate's process must do to isolate itself."""
        if self.kernel is None or self.kernel == Kernel():
            return None
        if self._access.exposes(_SHM):
            raise RunnerError(
                f"candidates need {_SHM}, so it cannot hold tasks, solutions or temporary folders. "
                "Move them, or set TMPDIR to another folder."
            )
        writes = [(path, "write") for path in (*DEVICES, *self.writable(slot))]
        return {
            "landlock": self.kernel.landlock,
            "rules": [*self._reads, *writes, (_SHM, "unlisted")],
            "filter": seccomp.program(self.kernel).hex() if self.kernel.seccomp else "",
            "broker": bool(self.kernel.broker),
            "private_shm": memory_mib * MIB if self._own_shm else 0,
        }

    @cached_property
    def _reads(self) -> list[tuple[str, str]]:
        libraries = filter(os.path.isabs, self._variables.get("LD_LIBRARY_PATH", "").split(":"))
        more = [*self._places, *self._singles, *self._links, *libraries]
        named = [(path, "read") for path in self._access.named(self._job.allow_paths)]
        return self._access.rules(self._interpreter, self._program, more) + named

    @cached_property
    def _links(self) -> list[str]:
        """The folder that offers modules one by one, if one is needed."""
        if not (self._singles and self.kernel and self.kernel.landlock):
            return []
        folder = mkdtemp(prefix="modules-", dir=self._scratch)
        for name, path in {os.path.basename(p): p for p in reversed(self._singles)}.items():
            os.symlink(path, f"{folder}/{name}")
        return [folder]


def _processor() -> list[str]:
    """Numerical libraries choose their code by the processor, which changes the last digits."""
    first = ""
    with contextlib.suppress(OSError), open("/proc/cpuinfo", errors="replace") as file:
        first = file.read(16384).partition("\n\n")[0]
    return [os.uname().machine, *(line for line in first.splitlines() if line.startswith(_MODEL))]


def _dates(path: str | Path) -> str:
    """Allowed data may be far too large to read, so its sizes and dates stand for it."""
    if not os.path.isabs(path) or not os.path.exists(path):
        return ""
    found = list(walk(path, most=_MOST_ALLOWED_FILES, follow=True)) if os.path.isdir(path) else []
    return digest(
        str(path),
        [
            (name, status.st_size, status.st_mtime_ns)
            for name, status in found or [(".", os.stat(path))]
            if not isinstance(status, OSError)
        ],
    )

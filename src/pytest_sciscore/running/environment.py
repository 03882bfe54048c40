"""The variables and the program that a job starts with."""

import os
import shutil
import site
import sys
from pathlib import Path

from pytest_sciscore.running.job import Job, RunnerError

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
# Without these, libraries on some machines fail to load, or choose kernels that compute wrongly.
_OF_THE_MACHINE = (
    "DYLD_LIBRARY_PATH", "LD_LIBRARY_PATH", "MKL_CBWR", "NPY_DISABLE_CPU_FEATURES",
    "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE",
)  # fmt: skip


def interpreter_of(job: Job) -> str:
    # Not resolved: a virtual environment's python is a link, and works only as one.
    return os.path.abspath(shutil.which(job.python) or job.python) if job.python else sys.executable


def loader_variables() -> dict[str, str]:
    """The grader's variables that say how libraries are to be loaded on this machine."""
    return {name: os.environ[name] for name in _OF_THE_MACHINE if name in os.environ}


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

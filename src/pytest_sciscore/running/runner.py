"""Runs each job once, in a clean copy."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec

from pytest_sciscore.running.hashing import SKIPPED, content_hash
from pytest_sciscore.running.job import IsolationMode, Job, Outcome, RunnerError


def isolation_support() -> tuple[str, str]:
    return "off", "nothing is stopped"


def clear_cache(cache_dir: Path) -> None:
    shutil.rmtree(cache_dir / "runs", ignore_errors=True)


class Runner:
    def __init__(
        self,
        scratch: Path,
        *,
        isolation: IsolationMode = "auto",
        protected: Sequence[Path] = (),
        cache_dir: Path | None = None,
        fresh: bool = False,
        keep_dir: Path | None = None,
    ) -> None:
        self._scratch = scratch / "runs"
        self._scratch.mkdir(parents=True, exist_ok=True)

    def run(self, job: Job) -> Outcome:
        hashes = [content_hash(p) for p in (*job.code, *(p for _, p in job.inputs))]
        home = self._scratch / hashlib.sha256(repr((job, hashes)).encode()).hexdigest()[:32]
        with open(f"{home}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            record = home / "outcome.json"
            if not record.exists():
                shutil.rmtree(home, ignore_errors=True)
                record.write_bytes(msgspec.json.encode(self._run(job, home), enc_hook=str))
            return msgspec.json.decode(
                record.read_bytes(), type=Outcome, dec_hook=lambda t, v: t(v)
            )

    def missing_modules(self, job: Job, names: Sequence[str]) -> list[str]:
        code = "import sys, importlib.util as u; print(*(n for n in sys.argv[1:] if not u.find_spec(n.split('.')[0])))"
        return subprocess.check_output(
            [job.python or sys.executable, "-c", code, *names], text=True
        ).split()

    def close(self) -> None:
        pass

    def _run(self, job: Job, home: Path) -> Outcome:
        work, out = home / "work", home / "out"
        work.mkdir(parents=True)
        out.mkdir()
        ignore = shutil.ignore_patterns(*SKIPPED)
        for folder in job.code:
            shutil.copytree(folder, work, symlinks=True, ignore=ignore, dirs_exist_ok=True)
        for pattern in job.outputs:
            for path in list(work.glob(pattern)):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        for place, source in job.inputs:
            (work / place).parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, work / place, ignore=ignore, dirs_exist_ok=True)
            else:
                shutil.copy(source, work / place)
        before = {p: p.lstat().st_ctime_ns for p in work.rglob("*")}
        command = [part.replace("{python}", job.python or sys.executable) for part in job.command]
        env = {name: os.environ[name] for name in ("PATH", *job.allow_env) if name in os.environ}
        env |= {
            f"{n}_NUM_THREADS": str(job.limits.threads) for n in ("OMP", "OPENBLAS", "MKL", "NUMBA")
        }
        env |= {
            "HOME": str(home),
            "PYTHONHASHSEED": "0",
            "PYTHONUTF8": "1",
            "MPLBACKEND": "Agg",
            **dict(job.env),
        }
        start = time.monotonic()
        with open(home / "stdout", "wb") as stdout, open(home / "stderr", "wb") as stderr:
            try:
                child = subprocess.Popen(
                    command,
                    cwd=work,
                    env=env,
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=stderr,
                    start_new_session=True,
                )
            except OSError as error:
                raise RunnerError(f"cannot start {command[0]}: {error}") from error
        try:
            code = child.wait(job.limits.seconds * 3)
        except subprocess.TimeoutExpired:
            failure = f"ran past the time limit of {job.limits.seconds:g} s"
            return Outcome(
                folder=out, failure=failure, breach="seconds", seconds=job.limits.seconds
            )
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
        seconds = time.monotonic() - start
        for path in list(work.rglob("*")):
            if (
                path.is_file()
                and not path.is_symlink()
                and "__pycache__" not in path.parts
                and before.get(path) != path.lstat().st_ctime_ns
            ):
                os.renames(path, out / path.relative_to(work))
        shutil.rmtree(work, ignore_errors=True)
        said, errors = (
            (home / n).read_text(errors="replace")[-4000:].replace(f"{work}/", "")
            for n in ("stdout", "stderr")
        )
        last = errors.strip().rpartition("\n")[2]
        failure = (f"exited with status {code}" + (f": {last}" if last else "")) if code else ""
        return Outcome(
            folder=out, failure=failure, exit_code=code, seconds=seconds, stdout=said, stderr=errors
        )

"""Run each job once: from this grading's record, else from the cache, else for real."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from pytest_sciscore.running import environment
from pytest_sciscore.running.cache import Cache, as_record
from pytest_sciscore.running.environment import Setting
from pytest_sciscore.running.execution import Executor, PreparedJob, was_killed
from pytest_sciscore.running.files import digest
from pytest_sciscore.running.interpreter import Interpreter, describe
from pytest_sciscore.running.job import IsolationMode, Job, Outcome, RunnerError
from pytest_sciscore.running.sandbox import kernel
from pytest_sciscore.running.sandbox.access import Access
from pytest_sciscore.running.scratch import Scratch
from pytest_sciscore.running.starting_files import StartingFiles

_OFF = ("off", "nothing is stopped")
# Raise this when a change here could change what a run produces.
_FORMAT = 2
_COMMAND_NOT_FOUND = 127


class Runner:
    """Runs jobs one at a time, for one thread.

    `scratch` belongs to one grading session and may be shared by its processes. No run can
    read a `protected` path.
    """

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
        self._kernel = kernel.detect()
        self._level, self._note = _OFF if isolation == "off" else kernel.isolation_support()
        if isolation == "required" and self._level != "full":
            raise RunnerError(
                f"isolation is required, but on this machine it is partial ({self._note}). "
                "Use Linux 6.2 or later with Landlock enabled, or --sciscore-isolation=auto."
            )
        self._scratch = scratch.absolute()
        self._holder = Scratch(self._scratch)
        self._keep_dir = keep_dir.absolute() if keep_dir else None
        self._cache = Cache(cache_dir.absolute()) if cache_dir else None
        # A cached run has no working directory to keep.
        self._reuse = not fresh and not keep_dir
        own = [scratch, cache_dir, keep_dir, Path(os.path.expanduser("~"))]
        self._access = Access([*protected, *filter(None, own)])
        self._interpreters: dict[object, Interpreter] = {}
        self._settings: dict[object, Setting] = {}
        self._executor: Executor | None = None

    def run(self, job: Job, holder: Scratch | None = None) -> Outcome:
        """Raises RunnerError for anything that is not the job's own doing.

        The outcome's files last until `holder` is closed, or else as long as the runner.
        """
        try:
            return self._run_once(job, holder or self._holder)
        except OSError as error:
            raise RunnerError(f"the run could not be made: {error}") from error

    def protect(self, paths: Iterable[Path]) -> None:
        """Hide more paths from the runs to come."""
        added = self._access.protect(paths)
        self._settings = {k: s for k, s in self._settings.items() if not s.reaches(added)}

    def missing_modules(self, job: Job, names: Sequence[str]) -> list[str]:
        """Those of `names` that the job's interpreter would not find."""
        return self._interpreter(job, names).missing if names else []

    def close(self) -> None:
        if self._executor:
            self._executor.close()
            self._executor = None

    def _run_once(self, job: Job, holder: Scratch) -> Outcome:
        layout = StartingFiles(job)
        definition = replace(job, code=(), inputs=())
        key = digest(_FORMAT, definition, layout.hash(), self._level)[:40]

        def obtain(folder: Path) -> bytes:
            return json.dumps(as_record(self._obtain(job, layout, key, folder))).encode()

        folder, record = holder.once(f"run-{key}", obtain)
        return Outcome(folder=folder, **json.loads(record))

    def _obtain(self, job: Job, layout: StartingFiles, key: str, folder: Path) -> Outcome:
        if layout.refusal:
            folder.mkdir()
            return self._labelled(Outcome(folder=folder, failure=layout.refusal))
        command = environment.command_of(job, environment.variables(job))
        setting = self._setting(job, command[0])
        cache = self._cache if self._cache and setting.hash else None
        cache_key = digest(key, setting.hash)[:40] if cache else ""
        if cache and self._reuse and (found := cache.load(cache_key, folder)):
            return found
        self._executor = self._executor or Executor(self._scratch, proc=bool(self._kernel.proc))
        keep = self._keep_dir / _kept_name(job, key) if self._keep_dir else None
        plan = PreparedJob(job, command, layout, setting, folder, keep)
        outcome = self._labelled(self._executor.execute(plan))
        if cache and _is_repeatable(outcome) and not layout.stale:
            cache.store(cache_key, outcome)
        return outcome

    def _labelled(self, outcome: Outcome) -> Outcome:
        return replace(outcome, isolation=self._level, isolation_note=self._note)

    def _setting(self, job: Job, program: str) -> Setting:
        variables = tuple(environment.variables(job).items())
        key = (job.python, program, variables, job.allow_paths, job.allow_writes)
        if key not in self._settings:
            enforced = None if self._level == "off" else self._kernel
            self._settings[key] = Setting(
                job, program, self._interpreter(job), self._access, enforced, self._scratch
            )
        return self._settings[key]

    def _interpreter(self, job: Job, modules: Sequence[str] = ()) -> Interpreter:
        python, env = environment.interpreter_of(job), self._probe_env(job)
        key = (python, *(item for item in env.items() if item[0].startswith("PYTHON")))
        if modules or key not in self._interpreters:
            self._interpreters[key] = describe(python, env, modules)
        return self._interpreters[key]

    def _probe_env(self, job: Job) -> dict[str, str]:
        own = environment.folder_variables(self._scratch / "home", self._scratch)
        env = own | environment.variables(job)
        # Relative entries mean the working directory, which does not exist yet.
        env["PYTHONPATH"] = ":".join(filter(os.path.isabs, env.get("PYTHONPATH", "").split(":")))
        return env


def _is_repeatable(outcome: Outcome) -> bool:
    # The key does not cover the system's programs, and a missing one may soon be installed.
    lacked_a_program = outcome.exit_code in (None, _COMMAND_NOT_FOUND)
    return not (outcome.breach or was_killed(outcome) or lacked_a_program)


def _kept_name(job: Job, key: str) -> str:
    name = job.code[-1].name if job.code else "run"
    return re.sub(r"[^\w.-]", "_", f"{name[:60]}-{key[:8]}")

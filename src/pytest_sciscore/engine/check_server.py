"""The process in which checks run.

It reads a line of JSON for each request. For each leaf it writes a line: how much the checks have
printed so far, in bytes, and the result as JSON.
"""

import faulthandler
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from pytest_sciscore.engine.check_process import Request, Setup, Share
from pytest_sciscore.engine.leaves import CandidateGrader, Graded, describe_fault
from pytest_sciscore.loading.candidates import Candidate
from pytest_sciscore.loading.load import load_task
from pytest_sciscore.programs.task_runner import TaskRunner
from pytest_sciscore.results.model import LeafResult
from pytest_sciscore.results.store import encode
from pytest_sciscore.running import Job, Outcome, Runner


class ClockStoppingRunner(Runner):
    """Stops the check's clock during a run, which has limits of its own."""

    def run(self, job: Job) -> Outcome:
        left, _ = signal.setitimer(signal.ITIMER_REAL, 0)
        try:
            return super().run(job)
        finally:
            signal.setitimer(signal.ITIMER_REAL, left)


class _Court:
    """Keeps the task and the candidate in hand: their leaves come one after another."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._scratch = _path(setup.scratch)
        self._runner = ClockStoppingRunner(
            self._scratch,
            isolation=setup.isolation,
            protected=[_path(path) for path in setup.protected],
            cache_dir=_path(setup.cache_dir),
            fresh=setup.fresh,
            keep_dir=_path(setup.keep_dir) if setup.keep_dir else None,
        )
        self._task_runners: dict[bytes, TaskRunner] = {}
        self._graders: dict[tuple[bytes, str], CandidateGrader] = {}

    def replies(self, request: Request) -> Iterator[bytes]:
        for share in request.shares:
            for leaf in share.leaves:
                yield self._grade(request, share, leaf)

    def _grade(self, request: Request, share: Share, leaf_id: str) -> bytes:
        try:
            grader = self._grader(request, share)
            # SIGALRM's default action ends the process, even inside a C loop.
            signal.setitimer(signal.ITIMER_REAL, request.seconds)
            return encode(grader.grade(leaf_id))
        except Exception as error:
            task_runner = self._task_runners.get(request.task)
            part = task_runner.task.scorer.shares.get(leaf_id, 0.0) if task_runner else 0.0
            message = describe_fault(error, "the grader")
            leaf = LeafResult(id=leaf_id, status="error", score=None, share=part, message=message)
            return encode(Graded(leaf))
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    def close(self) -> None:
        self._runner.close()

    def _grader(self, request: Request, share: Share) -> CandidateGrader:
        if request.task not in self._task_runners:
            task = load_task(_path(request.task), as_published=self._setup.as_published)
            self._task_runners = {request.task: TaskRunner(task, self._runner, self._scratch)}
        key = request.task, share.candidate
        if key not in self._graders:
            sources = tuple(map(_path, share.sources))
            candidate = Candidate(share.candidate, sources, share.wanted)
            task_runner = self._task_runners[request.task]
            self._graders = {key: CandidateGrader(task_runner, candidate, self._scratch)}
        return self._graders[key]


def serve(requests: int, replies: int, lifeline: int, trace: int) -> None:
    for descriptor in (requests, replies, lifeline, trace):
        os.set_inheritable(descriptor, False)
    faulthandler.enable(trace, all_threads=False)
    faulthandler.register(signal.SIGALRM, trace, all_threads=False, chain=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=_die_with_pytest, args=[lifeline], daemon=True).start()
    decoder, output = msgspec.json.Decoder(Request), os.dup(sys.stdout.fileno())
    stopped = suppress(KeyboardInterrupt, BrokenPipeError)
    with stopped, open(requests, "rb") as lines, open(replies, "wb") as out:
        if not (first := lines.readline()):
            return
        with closing(_Court(msgspec.json.decode(first, type=Setup))) as court:
            for line in lines:
                for reply in court.replies(decoder.decode(line)):
                    with suppress(OSError, ValueError):
                        sys.stdout.flush()
                        sys.stderr.flush()
                    out.write(b"%d %b\n" % (os.fstat(output).st_size, reply))
                    out.flush()
    # Nothing is left to save, and unloading the scientific libraries is slow.
    os._exit(0)


def _die_with_pytest(lifeline: int) -> None:
    """The pipe closes when pytest ends, however it ends. Each run then ends with this process."""
    os.read(lifeline, 1)
    os._exit(1)


def _path(raw: bytes) -> Path:
    return Path(os.fsdecode(raw))

"""Grade leaves in a child process, so that a check that hangs or crashes costs one leaf only.

judge_process.py is the other end of the pipes.
"""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import IO

import msgspec
from msgspec import Struct

from pytest_sciscore.grading.engine import Graded
from pytest_sciscore.report.build import ungraded
from pytest_sciscore.report.store import encode
from pytest_sciscore.running.job import IsolationMode
from pytest_sciscore.task.candidates import Candidate
from pytest_sciscore.task.model import Task

DEFAULT_CHECK_SECONDS = 120.0
# A user's --timeout is set for ordinary tests, and a first check also imports its libraries.
TIMEOUT_MARGIN = 10.0


class Setup(Struct, frozen=True):
    """What a judge is told when it starts. Paths are bytes, as they need not be UTF-8."""

    scratch: bytes
    protected: list[bytes]
    cache_dir: bytes
    keep_dir: bytes | None
    isolation: IsolationMode
    fresh: bool
    as_published: bool


class Request(Struct, frozen=True, array_like=True):
    task: bytes
    candidate: str
    sources: list[bytes]
    wanted: frozenset[str]
    leaf: str
    seconds: float


class Judge:
    """Starts the child on first need, and again after it dies."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._child: _Child | None = None
        self._decoder = msgspec.json.Decoder(Graded)

    def start(self) -> None:
        if self._child is None:
            self._child = _Child(self._setup)

    def grade(
        self, task: Task, candidate: Candidate, leaf: str, timeout: float | None = None
    ) -> tuple[Graded, bytes]:
        """The leaf's result, and the same as JSON. `timeout` is pytest-timeout's setting."""
        default = timeout + TIMEOUT_MARGIN if timeout else DEFAULT_CHECK_SECONDS
        seconds = task.spec.check_seconds or default
        sources = [os.fsencode(source) for source in candidate.sources]
        request = Request(
            os.fsencode(task.folder), candidate.name, sources, candidate.wanted, leaf, seconds
        )
        # SIGKILL comes from outside, such as the kernel's out-of-memory killer: try once more.
        for _ in range(2):
            self.start()
            assert self._child is not None
            if reply := self._child.ask(msgspec.json.encode(request)):
                return self._decoder.decode(reply), reply
            child, self._child = self._child, None
            status, trace = child.stop()
            if status != -signal.SIGKILL:
                break
        lost = Graded(ungraded(task, leaf, "error", _describe_death(status, seconds) + trace))
        return lost, encode(lost)

    def close(self) -> None:
        if self._child:
            self._child.stop()
            self._child = None


class _Child:
    def __init__(self, setup: Setup) -> None:
        requests, replies, lifeline = os.pipe(), os.pipe(), os.pipe()
        self._trace: IO[bytes] = tempfile.TemporaryFile(dir=setup.scratch)  # noqa: SIM115
        theirs = [requests[0], replies[1], lifeline[0]]
        passed = [*theirs, self._trace.fileno()]
        # The child finds modules where this process does, and never in the working directory.
        start = (
            f"import sys; sys.path[:] = {sys.path!r}; "
            f"from pytest_sciscore.grading.judge_process import serve; serve(*{passed!r})"
        )
        # In a session of its own, Ctrl-C reaches pytest alone, which then stops the child.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", start],
            stdin=subprocess.DEVNULL,
            pass_fds=passed,
            start_new_session=True,
        )
        for descriptor in theirs:
            os.close(descriptor)
        self._requests = os.fdopen(requests[1], "wb")
        self._replies = os.fdopen(replies[0], "rb")
        self._lifeline = lifeline[1]
        self._requests.write(msgspec.json.encode(setup) + b"\n")
        self._busy = False

    def ask(self, request: bytes) -> bytes:
        """The reply, or nothing if the child has died."""
        self._busy = True
        try:
            self._requests.write(request + b"\n")
            self._requests.flush()
        except BrokenPipeError:
            return b""
        reply = self._replies.readline()
        self._busy = False
        return reply[:-1] if reply.endswith(b"\n") else b""

    def stop(self) -> tuple[int, str]:
        """End the child. Returns its exit status, and where it was if it crashed."""
        with contextlib.suppress(BrokenPipeError):
            self._requests.close()
        if self._busy:
            self._process.terminate()
        try:
            self._process.wait(timeout=5)
        except subprocess.TimeoutExpired:
            self._process.kill()
        status = self._process.wait()
        os.close(self._lifeline)
        with self._replies, self._trace:
            self._trace.seek(0)
            return status, _innermost_frames(self._trace.read(65536).decode(errors="replace"))


def _describe_death(status: int, seconds: float) -> str:
    if status == -signal.SIGALRM:
        return (
            f"the check timed out after {seconds:g} s, not counting the candidate's runs. "
            "If it is slow and not hung, raise check_seconds in task.toml."
        )
    if status < 0:
        return f"the check's process crashed: {signal.strsignal(-status)} (signal {-status})"
    return f"the check's process exited with status {status} and gave no verdict"


def _innermost_frames(dump: str) -> str:
    """The top of faulthandler's traceback, written as other grader errors are."""
    lines = [line.strip() for line in dump.splitlines() if line.startswith('  File "')]
    places = (line.removeprefix('File "').partition('", line ') for line in lines[:3])
    return "".join(f"\nat {Path(file).name}:{rest}" for file, _, rest in places)

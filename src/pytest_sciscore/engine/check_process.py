"""Grade leaves in a child process, so that a check that hangs or crashes costs one leaf only.

judge_process.py is the other end of the pipes.
"""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import IO

import msgspec
from msgspec import Struct

from pytest_sciscore.engine.leaves import Graded
from pytest_sciscore.loading.candidates import Candidate
from pytest_sciscore.results.build import ungraded
from pytest_sciscore.results.store import encode
from pytest_sciscore.running.job import IsolationMode
from pytest_sciscore.task.model import Task
from pytest_sciscore.wording import printable

DEFAULT_CHECK_SECONDS = 120.0
# A user's --timeout is set for ordinary tests, and a first check also imports its libraries.
TIMEOUT_MARGIN = 10.0
MAX_OUTPUT = 65536


class Setup(Struct, frozen=True):
    """What a check_process is told when it starts. Paths are bytes, as they need not be UTF-8."""

    scratch: bytes
    protected: list[bytes]
    cache_dir: bytes
    keep_dir: bytes | None
    isolation: IsolationMode
    fresh: bool
    as_published: bool


class Share(Struct, frozen=True, array_like=True):
    """Some leaves of one candidate."""

    candidate: str
    sources: list[bytes]
    wanted: frozenset[str]
    leaves: list[str]


class Request(Struct, frozen=True, array_like=True):
    task: bytes
    shares: list[Share]
    seconds: float
    """For each leaf."""


class CheckProcess:
    """Starts the child on first need, and again after it dies."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._child: _Child | None = None
        self._decoder = msgspec.json.Decoder(Graded)

    def start(self) -> "_Child":
        self._child = self._child or _Child(self._setup)
        return self._child

    def grade(
        self,
        task: Task,
        candidate: Candidate,
        leaf: str,
        *,
        then: Iterable[tuple[Candidate, str]] = (),
        timeout: float | None = None,
    ) -> tuple[Graded, bytes]:
        """The leaf's result, and the same as JSON. `timeout` is pytest-timeout's setting.

        The child goes on with the leaves in `then` while pytest reports this one.
        """
        default = timeout + TIMEOUT_MARGIN if timeout else DEFAULT_CHECK_SECONDS
        seconds = task.spec.check_seconds or default
        folder = os.fsencode(task.folder)
        if self._child and self._child.next_reply not in (None, (folder, candidate.name, leaf)):
            self.close()  # Another plugin has changed the order of the items.
        # SIGKILL comes from outside, such as the kernel's out-of-memory killer: try once more.
        for _ in range(2):
            child = self.start()
            if child.next_reply is None:
                child.ask(Request(folder, _shares([(candidate, leaf), *then]), seconds))
            if reply := child.read():
                return self._decoder.decode(reply), reply
            self._child = None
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
        self._output: IO[bytes] = tempfile.TemporaryFile(dir=setup.scratch)  # noqa: SIM115
        self._shown = 0
        theirs = [requests[0], replies[1], lifeline[0]]
        passed = [*theirs, self._trace.fileno()]
        # The child finds modules where this process does, and never in the working directory.
        start = (
            f"import sys; sys.path[:] = {sys.path!r}; "
            f"from pytest_sciscore.engine.check_server import serve; serve(*{passed!r})"
        )
        # In a session of its own, Ctrl-C reaches pytest alone, which then stops the child.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", start],
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._output,
            pass_fds=passed,
            start_new_session=True,
        )
        for descriptor in theirs:
            os.close(descriptor)
        self._requests = os.fdopen(requests[1], "wb")
        self._replies = os.fdopen(replies[0], "rb")
        self._lifeline = lifeline[1]
        self._requests.write(msgspec.json.encode(setup) + b"\n")
        self._awaited: deque[tuple[bytes, str, str]] = deque()

    @property
    def next_reply(self) -> tuple[bytes, str, str] | None:
        """The task, candidate and leaf that it will be about."""
        return self._awaited[0] if self._awaited else None

    def ask(self, request: Request) -> None:
        for share in request.shares:
            self._awaited.extend((request.task, share.candidate, leaf) for leaf in share.leaves)
        with contextlib.suppress(BrokenPipeError):
            self._requests.write(msgspec.json.encode(request) + b"\n")
            self._requests.flush()

    def read(self) -> bytes:
        """The next reply, or nothing if the child has died. What its check printed is passed on."""
        line = self._replies.readline()
        if not line.endswith(b"\n"):
            self._awaited.clear()  # It is ending by itself, and its own status says why.
            return b""
        self._awaited.popleft()
        printed, _, reply = line[:-1].partition(b" ")
        self._show_output(int(printed))
        return reply

    def stop(self) -> tuple[int, str]:
        """End the child. Returns its exit status, and where it was if it crashed."""
        with contextlib.suppress(BrokenPipeError):
            self._requests.close()
        if interrupted := bool(self._awaited):
            self._process.terminate()
        self._replies.close()
        try:
            self._process.wait(timeout=5)
        except subprocess.TimeoutExpired:
            self._process.kill()
        status = self._process.wait()
        os.close(self._lifeline)
        with self._output, self._trace:
            if status and not interrupted:
                self._show_output(os.fstat(self._output.fileno()).st_size)
            self._trace.seek(0)
            return status, _innermost_frames(self._trace.read(MAX_OUTPUT).decode(errors="replace"))

    def _show_output(self, end: int) -> None:
        if end > self._shown:
            data = os.pread(self._output.fileno(), min(end - self._shown, MAX_OUTPUT), self._shown)
            self._shown = end
            # A check may well print a candidate's text.
            print(printable(data.decode(errors="replace")), end="")


def _shares(leaves: list[tuple[Candidate, str]]) -> list[Share]:
    return [
        Share(one.name, list(map(os.fsencode, one.sources)), one.wanted, [p[1] for p in pairs])
        for one, pairs in groupby(leaves, key=lambda pair: pair[0])
    ]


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

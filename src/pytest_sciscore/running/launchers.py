"""The grader's end of the launchers: the processes that fork each run and clear up after it."""

import contextlib
import json
import os
import selectors
import socket
import subprocess
import sys
from typing import Any

from pytest_sciscore.running import child
from pytest_sciscore.running.child.launcher import START, STOP
from pytest_sciscore.running.interpreter import loader_variables
from pytest_sciscore.running.job import RunnerError
from pytest_sciscore.running.workspace import Slot

_MOST_WARM = 4
_PATIENCE = 300.0


class Launcher:
    """One launcher process. It runs one job at a time."""

    def __init__(
        self, python: list[str], env: dict[str, str], cwd: str, preload: tuple[str, ...] = ()
    ) -> None:
        self.control, theirs = socket.socketpair()
        self._unread = b""
        ours = [str(theirs.fileno()), str(os.getpid())]
        with theirs:
            # Its own session, so that it survives a signal to the grader's group and can clear up.
            self._process = subprocess.Popen(
                [*python, *child.arguments("launcher"), *ours, *preload],
                env=env,
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self.pid = self._process.pid
        try:
            self._await_start()
            self.modules = frozenset(self.receive())
            """The top-level modules that it has imported, or tried to."""
        except BaseException:
            self._process.kill()
            self.close()
            raise

    def _await_start(self) -> None:
        """Anything printed is a failure: a fresh run would have it in its own output."""
        output = self._process.stdout
        assert output is not None
        with selectors.DefaultSelector() as selector:
            selector.register(self.control, selectors.EVENT_READ)
            selector.register(output, selectors.EVENT_READ)
            ready = [key.fileobj for key, _ in selector.select(_PATIENCE)]
        if ready != [self.control]:
            said = os.read(output.fileno(), 2000).decode(errors="replace") if ready else ""
            raise RunnerError(f"the launcher did not start. {said}".strip())

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def start(self, descriptors: list[int]) -> None:
        socket.send_fds(self.control, [START], descriptors)

    def stop(self) -> None:
        self.control.sendall(STOP)

    def receive(self) -> Any:
        while b"\n" not in self._unread:
            data = b""
            with contextlib.suppress(ConnectionError):
                data = self.control.recv(65536)
            if not data:
                raise RunnerError("the process that supervised the run was killed")
            self._unread += data
        line, _, self._unread = self._unread.partition(b"\n")
        return json.loads(line)

    def close(self) -> bool:
        """End it, with any run that it has. Returns False if it had been killed."""
        with contextlib.suppress(OSError):
            self.control.shutdown(socket.SHUT_RDWR)
        self.control.close()
        with self._process:
            return self._process.wait() == 0


class Launchers:
    """One plain launcher, and the warm ones that were used last."""

    def __init__(self) -> None:
        self._plain: Launcher | None = None
        self._warm: dict[object, Launcher] = {}
        self._failed: set[object] = set()

    def plain(self) -> Launcher:
        if self._plain and not self._plain.alive:
            self._plain.close()
            self._plain = None
        if self._plain is None:
            self._plain = Launcher([sys.executable, "-I", "-S"], loader_variables(), "/")
        return self._plain

    def warm(
        self, python: str, env: dict[str, str], preload: tuple[str, ...], slot: Slot
    ) -> Launcher | None:
        """A launcher with these modules loaded, or None if they do not load cleanly."""
        key = (python, tuple(env.items()), preload)
        launcher = self._warm.pop(key, None)
        if launcher and not launcher.alive:
            launcher.close()
            launcher = None
        if launcher is None and key not in self._failed:
            if len(self._warm) >= _MOST_WARM:
                self._warm.pop(next(iter(self._warm))).close()
            # It is not isolated, so the folders that it can see must hold nothing of a candidate's.
            slot.prepare()
            try:
                launcher = Launcher([python], env, str(slot.work), preload)
            except RunnerError:
                self._failed.add(key)
        if launcher:
            self._warm[key] = launcher
        return launcher

    def close(self) -> None:
        for launcher in filter(None, [self._plain, *self._warm.values()]):
            launcher.close()
        self._plain = None
        self._warm.clear()

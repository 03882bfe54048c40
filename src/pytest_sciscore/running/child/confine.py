"""Turn a fork of the launcher into the candidate's process."""

from __future__ import annotations

import contextlib
import json
import os
import resource
import signal
import socket
import struct
import sys
from collections.abc import Callable
from typing import Any

from . import linux

_ALLOW_ALL = struct.pack("HBBI", 0x06, 0, 0, 0x7FFF0000)


def enter(line: socket.socket, stdout: int, stderr: int) -> list[str]:
    """Read the request and obey it. Only a warm start returns, with the command to run.

    The request is read here and not by the launcher, whose memory later candidates inherit.
    """
    stage = "setup"
    try:
        os.setsid()
        with line.makefile("rb") as reader:
            request = json.loads(reader.readline())
        line.sendall(b"%d\n" % os.getpid())
        for source, target in ((stdout, 1), (stderr, 2)):
            os.dup2(source, target)
            os.close(source)
        _limit(request["rlimits"])
        if request["sandbox"]:
            _isolate(request["sandbox"], line)
        os.chdir(request["cwd"])
        command: list[str] = request["command"]
        if not request["warm"]:
            stage = "exec"
            for number in (signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(number, signal.SIG_DFL)
            os.execve(command[0], command, request["env"])
        line.close()
        return command
    except BaseException as error:
        try:
            line.sendall(f"{stage}\n{getattr(error, 'strerror', None) or repr(error)}".encode())
        finally:
            os._exit(127)


def _limit(rlimits: dict[str, int]) -> None:
    os.umask(0o022)
    if sys.platform == "linux":
        linux.prctl(linux.SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
        # If the machine runs out of memory, the kernel should end this and not the grader.
        with contextlib.suppress(OSError):
            linux.write_own("oom_score_adj", "1000")
    for name, value in rlimits.items():
        which = getattr(resource, name)
        ceiling = resource.getrlimit(which)[1]
        allowed = value if ceiling == resource.RLIM_INFINITY else min(value, ceiling)
        resource.setrlimit(which, (allowed, allowed))


def _isolate(sandbox: dict[str, Any], line: socket.socket) -> None:
    if sandbox["private_shm"]:
        linux.mount_private_shm(sandbox["private_shm"])
    linux.drop_capabilities()
    if sandbox["landlock"]:
        linux.restrict_paths(sandbox["landlock"], sandbox["rules"])
    if sandbox["filter"]:
        listener = linux.filter_calls(bytes.fromhex(sandbox["filter"]), listen=sandbox["broker"])
        if sandbox["broker"]:
            socket.send_fds(line, [b"\n"], [listener])
            os.close(listener)


def _works(step: Callable[[], object]) -> int:
    try:
        step()
    except (OSError, KeyError):
        return 0
    return 1


def main() -> None:
    """Try each of the kernel's protections on this process, which is thrown away."""
    shm = _works(lambda: linux.mount_private_shm(4096))
    linux.drop_capabilities()
    seccomp = _works(lambda: linux.filter_calls(_ALLOW_ALL, listen=False))
    broker = _works(lambda: linux.filter_calls(_ALLOW_ALL, listen=True))
    print(linux.landlock_version(), seccomp, broker, shm)

"""Turn a fork of the launcher into the candidate's process. See landlock(7) and seccomp(2)."""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import resource
import signal
import socket
import stat
import struct
import sys
from collections.abc import Callable
from typing import Any

_ALLOW_ALL = struct.pack("HBBI", 0x06, 0, 0, 0x7FFF0000)
libc = ctypes.CDLL(None, use_errno=True)

SET_PARENT_DEATH_SIGNAL, SET_CHILD_SUBREAPER, SET_NO_NEW_PRIVILEGES = 1, 36, 38
_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_RECURSIVE_SLAVE, _NO_SUID_OR_DEVICES = 0x4000 | 0x80000, 0x2 | 0x4
_SECCOMP_CALL = {"x86_64": 317, "aarch64": 277}
_SET_FILTER, _ALLOW_SPECULATION, _NEW_LISTENER = 1, 4, 8
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PATH_BENEATH = 1

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1 << 0, 1 << 1, 1 << 2, 1 << 3
_REMOVE_FILE, _MAKE_FILE = 1 << 5, 1 << 8
_TRUNCATE, _DEVICE_IOCTL, _UNIX_SOCKET = 1 << 14, 1 << 15, 1 << 16
_FOR_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _DEVICE_IOCTL | _UNIX_SOCKET
_RIGHTS = {
    "read": _EXECUTE | _READ_FILE | _READ_DIR,
    "list": _READ_DIR,
    "write": ~0,
    # Files can be made and used by name, but nobody else's names can be discovered.
    "unlisted": _READ_FILE | _WRITE_FILE | _TRUNCATE | _MAKE_FILE | _REMOVE_FILE,
}
# How many rights over files there are, from each version on.
_RIGHTS_SINCE = {1: 13, 2: 14, 3: 15, 5: 16, 9: 17}
_TCP = _SIGNALS_AND_ABSTRACT_SOCKETS = 0b11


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
        prctl(SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
        # If the machine runs out of memory, the kernel should end this and not the grader.
        with contextlib.suppress(OSError):
            write_own("oom_score_adj", "1000")
    for name, value in rlimits.items():
        which = getattr(resource, name)
        ceiling = resource.getrlimit(which)[1]
        allowed = value if ceiling == resource.RLIM_INFINITY else min(value, ceiling)
        resource.setrlimit(which, (allowed, allowed))


def _isolate(sandbox: dict[str, Any], line: socket.socket) -> None:
    if sandbox["private_shm"]:
        mount_private_shm(sandbox["private_shm"])
    drop_capabilities()
    if sandbox["landlock"]:
        restrict_paths(sandbox["landlock"], sandbox["rules"])
    if sandbox["filter"]:
        listener = filter_calls(bytes.fromhex(sandbox["filter"]), listen=sandbox["broker"])
        if sandbox["broker"]:
            socket.send_fds(line, [b"\n"], [listener])
            os.close(listener)


def _works(step: Callable[[], int | None]) -> int:
    with contextlib.suppress(OSError, KeyError):
        return step() or 1
    return 0


def main() -> None:
    """Try each of the kernel's protections on this process, which is thrown away."""
    shm = _works(lambda: mount_private_shm(4096))
    drop_capabilities()
    seccomp = _works(lambda: filter_calls(_ALLOW_ALL, listen=False))
    broker = _works(lambda: filter_calls(_ALLOW_ALL, listen=True))
    landlock = _works(lambda: call("syscall", _CREATE_RULESET, None, 0, 1))  # the ABI's version
    print(landlock, seccomp, min(broker, 1), shm)


def call(name: str, *args: int | bytes | None) -> int:
    """Call the C library, and raise if it reports an error."""
    words = [ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args]
    result: int = getattr(libc, name)(*words)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{name}: {os.strerror(number)}")
    return result


def prctl(option: int, value: int) -> None:
    call("prctl", option, value, 0, 0, 0)


def drop_capabilities() -> None:
    """Make root an ordinary owner of files, for good. Else it could read any /proc/*/environ."""
    prctl(SET_NO_NEW_PRIVILEGES, 1)
    call("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))


def filter_calls(program: bytes, *, listen: bool) -> int:
    """Install a seccomp filter. With `listen`, return the descriptor that answers for it."""
    buffer = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(buffer))
    # Older kernels otherwise turn on a mitigation that slows numerical code.
    flags = _ALLOW_SPECULATION | (_NEW_LISTENER if listen else 0)
    return call("syscall", _SECCOMP_CALL[os.uname().machine], _SET_FILTER, flags, header)


def mount_private_shm(size: int) -> None:
    """Give this process tree a /dev/shm of its own, which vanishes with it."""
    try:
        call("unshare", _NEW_MOUNTS)
    except PermissionError:
        user, group = os.geteuid(), os.getegid()
        call("unshare", _NEW_USERS | _NEW_MOUNTS)
        write_own("setgroups", "deny")
        write_own("uid_map", f"{user} {user} 1")
        write_own("gid_map", f"{group} {group} 1")
    call("mount", None, b"/", None, _RECURSIVE_SLAVE, None)
    call("mount", b"tmpfs", b"/dev/shm", b"tmpfs", _NO_SUID_OR_DEVICES, b"size=%d" % size)


def write_own(name: str, text: str) -> None:
    with open(f"/proc/self/{name}", "wb", buffering=0) as file:
        file.write(text.encode())


def restrict_paths(abi: int, rules: list[tuple[str, str]]) -> None:
    """From now on, allow only these (path, kind of access)."""
    handled = (1 << max(count for since, count in _RIGHTS_SINCE.items() if since <= abi)) - 1
    scopes = _SIGNALS_AND_ABSTRACT_SOCKETS if abi >= 6 else 0
    attributes = struct.pack("QQQ", handled, _TCP if abi >= 4 else 0, scopes)
    ruleset = call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    for path, kind in rules:
        with contextlib.suppress(FileNotFoundError, PermissionError):
            target = os.open(path, os.O_PATH)
            usable = handled if stat.S_ISDIR(os.fstat(target).st_mode) else handled & _FOR_FILES
            rule = struct.pack("=Qi", _RIGHTS[kind] & usable, target)
            call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)
            os.close(target)
    call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)

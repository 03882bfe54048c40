"""The Linux calls that the standard library lacks."""

from __future__ import annotations

import ctypes
import os
import struct

libc = ctypes.CDLL(None, use_errno=True)

SET_PARENT_DEATH_SIGNAL, SET_CHILD_SUBREAPER, SET_NO_NEW_PRIVILEGES = 1, 36, 38
_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_RECURSIVE_SLAVE, _NO_SUID_OR_DEVICES = 0x4000 | 0x80000, 0x2 | 0x4
_SECCOMP_CALL = {"x86_64": 317, "aarch64": 277}
_SET_FILTER, _ALLOW_SPECULATION, _NEW_LISTENER = 1, 4, 8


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

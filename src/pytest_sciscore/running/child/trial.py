"""Try each of the kernel's protections on a process that can be thrown away."""

from __future__ import annotations

import struct
from collections.abc import Callable

from . import landlock, linux

_ALLOW_ALL = struct.pack("HBBI", 0x06, 0, 0, 0x7FFF0000)


def _works(step: Callable[[], object]) -> int:
    try:
        step()
    except (OSError, KeyError):
        return 0
    return 1


def main() -> None:
    shm = _works(lambda: linux.mount_private_shm(4096))
    linux.drop_capabilities()
    seccomp = _works(lambda: linux.filter_calls(_ALLOW_ALL, listen=False))
    broker = _works(lambda: linux.filter_calls(_ALLOW_ALL, listen=True))
    print(landlock.version(), seccomp, broker, shm)

"""An allow-list of paths, enforced by Landlock. See landlock(7)."""

from __future__ import annotations

import os
import stat
import struct

from .linux import call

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


def version() -> int:
    """The kernel's Landlock ABI, or 0."""
    try:
        return call("syscall", _CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0


def restrict(abi: int, rules: list[tuple[str, str]]) -> None:
    """From now on, allow only these (path, kind of access)."""
    handled = (1 << max(count for since, count in _RIGHTS_SINCE.items() if since <= abi)) - 1
    scopes = _SIGNALS_AND_ABSTRACT_SOCKETS if abi >= 6 else 0
    attributes = struct.pack("QQQ", handled, _TCP if abi >= 4 else 0, scopes)
    ruleset = call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    for path, kind in rules:
        _allow(ruleset, path, _RIGHTS[kind] & handled)
    call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _allow(ruleset: int, path: str, rights: int) -> None:
    try:
        target = os.open(path, os.O_PATH)
    except (FileNotFoundError, PermissionError):
        return
    if not stat.S_ISDIR(os.fstat(target).st_mode):
        rights &= _FOR_FILES
    call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, target), 0)
    os.close(target)

"""The start and the end of what a run prints."""

import os
import re
from collections.abc import Mapping

_KEPT_BYTES = 16384
_HEAD, _TAIL = 2000, 4000
_LONGEST_LINE = 300
_TRACEBACK = re.compile(r"^Traceback \(most recent call last\):\n(?:[ \t].*\n)+(.+)", re.MULTILINE)


class Capture:
    """One stream, in bounded memory."""

    def __init__(self) -> None:
        self.size = 0
        self._head = self._tail = b""

    def add(self, data: bytes) -> None:
        self.size += len(data)
        room = _KEPT_BYTES - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:])[-_KEPT_BYTES:]

    def text(self, replacements: Mapping[str, str]) -> str:
        text = (self._head + self._tail).decode(errors="replace")
        for old, new in replacements.items():
            text = text.replace(old, new)
        if len(text) <= _HEAD + _TAIL and self.size <= 2 * _KEPT_BYTES:
            return text
        return f"{text[:_HEAD]}\n[...]\n{text[-_TAIL:]}"


def last_error(stderr: str) -> str:
    """The line that best says what went wrong: Python's exception, or else the last line."""
    lines = _TRACEBACK.findall(stderr) or stderr.strip().splitlines() or [""]
    line = lines[-1].strip()
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}..."


def readable(name: str) -> str:
    """A file's name as valid text, whatever its bytes."""
    return os.fsencode(name).decode(errors="replace")[:_LONGEST_LINE]

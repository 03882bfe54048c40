"""Writing styled lines to standard output, outside pytest."""

import locale
import os
import shutil
import sys
from collections.abc import Iterable

from pytest_sciscore.report.terminal.screen import Line, Screen

_CODES = {"bold": 1, "light": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}


def standard_screen(verbosity: int) -> Screen:
    return Screen(shutil.get_terminal_size().columns, not speaks_unicode(), verbosity)


def speaks_unicode() -> bool:
    """In the C locale Python writes UTF-8 all the same, which the terminal may not show."""
    encodings = (getattr(sys.stdout, "encoding", None) or "ascii", locale.getencoding())
    return all(encoding.lower().startswith("utf") for encoding in encodings)


def as_text(lines: Iterable[Line], *, colour: bool = False) -> str:
    def paint(text: str, style: str) -> str:
        return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if colour and style else text

    return "".join("".join(paint(*span) for span in line) + "\n" for line in lines).lstrip("\n")


def show(lines: Iterable[Line]) -> None:
    sys.stdout.write(as_text(lines, colour=_wants_colour()))


def _wants_colour() -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (
        sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    )

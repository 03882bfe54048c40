"""Untrusted text made safe to print, and measured in terminal columns."""

import re
import unicodedata
from collections.abc import Iterator

# CI services obey `::command::` at the start of a line, and `##[command]` anywhere in one.
_CI_COMMAND = re.compile(r"(?<!\S):(?=:)|#(?=#(?:vso|teamcity)?\[)")
_NOT_PLAIN = re.compile(r"[^\n -~]")
_WORD = re.compile(r" *[^ ]+")


def printable(text: str, *, ascii_only: bool = False) -> str:
    """`text` with control characters, escapes, bidi marks and surrogates made visible.

    Line breaks are kept, and tabs become spaces.
    """

    def visible(match: re.Match[str]) -> str:
        char = match[0]
        if char.isprintable() and not ascii_only:
            return char
        if unicodedata.category(char) == "Zs":
            return " "
        return char.encode("unicode_escape").decode()

    text = _NOT_PLAIN.sub(visible, text.replace("\r\n", "\n").expandtabs(4))
    return _CI_COMMAND.sub(lambda match: match[0] + "\\", text)


def one_line(text: str, *, ascii_only: bool = False) -> str:
    """Like `printable`, for a name or a cell: line breaks are made visible too."""
    return printable(text, ascii_only=ascii_only).replace("\n", "\\n")


def columns(text: str) -> int:
    """The width of printable text in a terminal."""
    return len(text) if text.isascii() else sum(map(_char_columns, text))


def clip(text: str, width: int, mark: str = "...") -> str:
    """`text`, ending in `mark` if it had to be cut to fit."""
    if len(_head(text, width)) == len(text):
        return text
    return _head(text, max(0, width - len(mark))) + mark[: max(0, width)]


def clip_middle(text: str, width: int, mark: str = "...") -> str:
    """Like `clip`, but keeps the end, where names in a series differ."""
    if len(_head(text, width)) == len(text) or width <= len(mark):
        return clip(text, width, mark)
    room = width - len(mark)
    tail = _head(text[::-1], room // 2)[::-1]
    return _head(text, room - columns(tail)) + mark + tail


def wrap(text: str, width: int) -> Iterator[str]:
    """Printable text as lines of at most `width` columns. Only overlong words are split."""
    width = max(width, 4)
    for paragraph in text.split("\n"):
        line, used = "", 0
        for match in _WORD.finditer(paragraph.rstrip(" ")):
            word = match[0]
            if line and used + columns(word) > width:
                yield line
                line, used, word = "", 0, word.lstrip(" ")
            if columns(word) > width:
                *whole_lines, word = _split_word(word, width)
                yield from whole_lines
            line += word
            used += columns(word)
        yield line


def _split_word(word: str, width: int) -> Iterator[str]:
    start = 0
    while start < len(word):
        guard = "\\" if word.startswith("::", start) else ""
        piece = _head(word[start : start + 4 * width], width - len(guard))
        yield guard + piece
        start += len(piece)


def _head(text: str, width: int) -> str:
    if text.isascii():
        return text[: max(0, width)]
    used = 0
    for index, char in enumerate(text):
        used += _char_columns(char)
        if used > width:
            return text[:index]
    return text


def _char_columns(char: str) -> int:
    if unicodedata.category(char) in ("Mn", "Me"):
        return 0
    return 2 if unicodedata.east_asian_width(char) in ("W", "F") else 1

"""Bytes to text, in the encodings that editors, shells and spreadsheets save."""

import codecs
import re

from pytest_sciscore.artifacts.errors import Unreadable, blaming
from pytest_sciscore.artifacts.formats import binary_format

_WIDE_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",  # begins with UTF-16's mark, so it goes first
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
# From the stand-ins of "surrogateescape" to Windows-1252.
_WINDOWS = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)}


def decode_text(data: bytes, name: str) -> str:
    """The text of a file, with no byte-order mark and with "\\n" for every line end."""
    with blaming(name):
        return to_text(data)


def to_text(data: bytes) -> str:
    return unify_line_ends(to_utf8(data).decode())


def to_utf8(data: bytes) -> bytes:
    """Valid UTF-8 with no byte-order mark and no NUL. Clean data is not copied."""
    if what := binary_format(data):
        raise Unreadable(f"is not text: it is {what}")
    if encoding := _wide_encoding(data):
        data = _without_marks(_decode_wide(data, encoding)).encode()
    elif not data.isascii():
        data = _without_marks(_decode_narrow(data)).encode()
    if b"\0" in data:
        raise Unreadable("is not text: it holds NUL bytes. Save it as UTF-8")
    return data.removesuffix(b"\x1a")  # the end-of-file mark of DOS tools


def unify_line_ends(text: str) -> str:
    if "\r" not in text:
        return text
    # Python's csv module ends lines with \r\r\n on Windows unless told otherwise.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _without_marks(text: str) -> str:
    text = text.lstrip("\ufeff")
    # Files that were joined end to end have a mark at each seam.
    return re.sub("([\r\n])\ufeff+", r"\1", text) if "\ufeff" in text else text


def _wide_encoding(data: bytes) -> str | None:
    for mark, encoding in _WIDE_MARKS.items():
        if data.startswith(mark):
            return encoding
    # With no mark, UTF-16 shows in the high bytes of its ASCII characters.
    even, odd = data[0:4096:2], data[1:4096:2]
    for high, low, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if high.count(0) > len(high) / 2 and low.count(0) <= len(low) / 10:
            return encoding
    return None


def _decode_wide(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        raise Unreadable(
            f"begins as {encoding[:6].upper()} but is damaged at byte {error.start:,}. "
            "Save it as UTF-8"
        ) from None


def _decode_narrow(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        # Byte by byte, so that one stray byte does not garble the UTF-8 around it.
        return data.decode(errors="surrogateescape").translate(_WINDOWS)

"""Tell a file's format from its first bytes, since names lie, and undo gzip."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator

from pytest_sciscore.artifacts import limits
from pytest_sciscore.artifacts.errors import Unreadable, blaming

GZIP = "gzip data"
NPY = "a NumPy .npy array"
PARQUET = "a Parquet table"
ZIP = "a zip archive (such as .npz or .xlsx)"

# Past this, gzip data is measured before it is kept, so that refusing a bomb costs little memory.
_KEPT_ON_TRUST = 128 * limits.MIB

_SIGNATURES = {
    GZIP: rb"\x1f\x8b",
    NPY: rb"\x93NUMPY",
    PARQUET: rb"PAR1[\x00-\x08\x15-\x19]",
    ZIP: rb"PK\x03\x04|PK\x05\x06",
    "a pickle, which is never loaded": rb"\x80[\x02-\x05]",
    "an Excel .xls workbook": rb"\xd0\xcf\x11\xe0",
    "an HDF5 file": rb"\x89HDF",
    "an Arrow or Feather file": rb"ARROW1\x00",
    "a PNG image": rb"\x89PNG",
    "a PDF document": rb"%PDF-\d",
    "bzip2 data": rb"BZh\d1AY&SY",
    "xz data": rb"\xfd7zXZ",
    "Zstandard data": rb"\x28\xb5\x2f\xfd",
    "a Git LFS pointer in place of the data": rb"version https://git-lfs",
}


def binary_format(data: bytes) -> str | None:
    """What the data is, in words, if it is known not to be text."""
    return next((what for what, start in _SIGNATURES.items() if re.match(start, data)), None)


def unpack(data: bytes, limit: int) -> bytes:
    """The contents of gzip data, or any other data as it is."""
    if not data.startswith(b"\x1f\x8b"):
        return data
    blocks, size = [], 0
    for block in _gunzip(data):
        size += len(block)
        limits.check_size(size, limit, unpacked=True)
        if size <= _KEPT_ON_TRUST:
            blocks.append(block)
    return b"".join(blocks if size <= _KEPT_ON_TRUST else _gunzip(data))


def _gunzip(data: bytes) -> Iterator[bytes]:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
            while block := stream.read(limits.MIB // 4):
                yield block
    except EOFError:
        raise Unreadable("the gzip data is cut short. Was the file closed?") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise Unreadable(f"the gzip data is damaged: {error}") from None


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

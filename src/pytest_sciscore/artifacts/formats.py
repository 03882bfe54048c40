"""Tell a file's format from its first bytes, since names lie, and undo gzip."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator

from pytest_sciscore.artifacts import limits
from pytest_sciscore.artifacts.errors import Unreadable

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

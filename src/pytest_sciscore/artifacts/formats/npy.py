"""Arrays of numbers from .npy, .npz and tables. Nothing is unpickled or evaluated."""

import io
import math
import re
import struct
import zipfile
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_sciscore.artifacts import limits
from pytest_sciscore.artifacts import source as formats
from pytest_sciscore.artifacts.errors import Unreadable, excerpt, listing, quote
from pytest_sciscore.artifacts.formats.delimited import load_sheet
from pytest_sciscore.artifacts.names import ColumnsByName
from pytest_sciscore.artifacts.table import Column, Sheet, read_only

_HEADER_BYTES = 10_000
_DAMAGED_HEADER = "the .npy header is damaged or cut short"
_NUMBER_TYPE = re.compile(r"[<>|=]?(b1|[iu][1248]|f(2|4|8|16)|c(8|16|32))")
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, ValueError, OverflowError)


def load_array(data: bytes, key: str | None) -> NDArray[Any]:
    what = formats.binary_format(data)
    if what == formats.ZIP:
        return _from_npy(_npz_member(data, key))
    if what == formats.NPY:
        if key is not None:
            raise Unreadable(f"holds one unnamed array, not {quote(key)}. Use numpy.savez")
        return _from_npy(data)
    if what not in (None, formats.PARQUET):
        raise Unreadable(f"is {what}. Save the array with numpy.save")
    sheet = load_sheet(data, needs_header=key is not None)
    return _from_sheet(sheet, key)


def _from_npy(data: bytes) -> NDArray[Any]:
    """numpy.load would evaluate the header, and allocate whatever size it claims."""
    start, dtype, shape, fortran_order = _npy_header(data)
    wanted, held = math.prod(shape) * dtype.itemsize, len(data) - start
    if held < wanted:
        raise Unreadable(f"is cut short: shape {shape} needs {wanted:,} bytes, and it has {held:,}")
    if held > wanted:
        raise Unreadable("has more data after its array. Save one array, or use numpy.savez")
    if math.prod(filter(None, shape)) > limits.DATA_BYTES:  # (0, 10**18) takes no bytes
        raise Unreadable(_DAMAGED_HEADER)
    array = np.frombuffer(data, dtype, offset=start).reshape(
        shape, order="F" if fortran_order else "C"
    )
    return read_only(array.astype(dtype.newbyteorder("="), copy=False))


def _npy_header(data: bytes) -> tuple[int, np.dtype[Any], tuple[int, ...], bool]:
    """Where the values start, their type, their shape, and whether they are in Fortran order."""
    if not re.match(rb"\x93NUMPY[\x01-\x03]\x00", data):
        raise Unreadable(_DAMAGED_HEADER)
    begin = 10 if data[6] == 1 else 12
    end = begin + int.from_bytes(data[8:begin], "little")
    header = data[begin : min(end, _HEADER_BYTES)].decode("latin-1").replace('"', "'")
    descr = re.search(r"'descr' *: *(?:'([^']*)'|\[)", header)
    order = re.search(r"'fortran_order' *: *(True|False)", header)
    shape = re.search(r"'shape' *: *\(((?: *+[0-9]{1,19}+L?+ *+(?:,|(?=\)))){0,32}+) *\)", header)
    if end > len(data) or not (descr and order and shape):
        raise Unreadable(_DAMAGED_HEADER)
    sizes = tuple(map(int, re.findall("[0-9]+", shape[1])))
    return end, _number_type(descr[1]), sizes, order[1] == "True"


def _number_type(descr: str | None) -> np.dtype[Any]:
    if descr is None:
        raise Unreadable("holds records, not numbers. Save each field as its own array")
    if "O" in descr:
        raise Unreadable(
            "holds pickled Python objects, which are never loaded. Save an array of numbers, "
            "not a dict or rows of unequal length"
        )
    if not _NUMBER_TYPE.fullmatch(descr):
        raise Unreadable(f"holds values of type {quote(descr)}, not numbers")
    try:
        return np.dtype(descr)
    except TypeError:
        raise Unreadable("holds long doubles from another platform. Save float64") from None


def _npz_member(data: bytes, key: str | None) -> bytes:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            member = _choose_member(archive.infolist(), key)
            limits.check_size(member.file_size, limits.DATA_BYTES, unpacked=True)
            # zipfile bounds the output of no other method.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise Unreadable("is compressed in a way that numpy.savez does not write")
            if member.flag_bits & 1:
                raise Unreadable("is encrypted")
            with archive.open(member) as stream:
                return stream.read(member.file_size)
    except (*_ZIP_ERRORS, NotImplementedError) as error:
        cause = excerpt(str(error), 200)
        raise Unreadable(f"the .npz archive is damaged or cut short: {cause}") from None


def _choose_member(entries: list[zipfile.ZipInfo], key: str | None) -> zipfile.ZipInfo:
    members = [entry for entry in entries if entry.filename.endswith(".npy")]
    names = [member.filename.removesuffix(".npy") for member in members]
    if not members:
        raise Unreadable("is a zip archive with no arrays in it. Use numpy.savez")
    chosen = [member for member, name in zip(members, names, strict=True) if key in (None, name)]
    if len(chosen) == 1:
        return chosen[0]
    if key is None:
        raise Unreadable(f"holds several arrays where one is expected: {listing(names)}")
    if chosen:
        raise Unreadable(f"{len(chosen)} arrays are named {quote(key)}, which is ambiguous")
    raise Unreadable(f"has no array {quote(key)}. Its arrays are {listing(names)}")


def _from_sheet(sheet: Sheet, key: str | None) -> NDArray[Any]:
    """One column, or all of them. As with numpy.loadtxt, one row or column is a vector."""
    columns = sheet.without_row_numbers() if key is None else [ColumnsByName(sheet.columns)[key]]
    if not sheet.length:
        raise Unreadable("holds no numbers")
    vectors = [_vector(sheet, column) for column in columns]
    if len({vector.dtype for vector in vectors}) > 1:
        vectors = [sheet.numbers(column) for column in columns]
    matrix = np.column_stack(vectors)
    return read_only(read_only(matrix).ravel() if 1 in matrix.shape else matrix)


def _vector(sheet: Sheet, column: Column) -> NDArray[Any]:
    """Floats, unless they would round the column's integers."""
    floats = sheet.numbers(column)
    if not (np.abs(floats) >= 2**53).any():
        return floats
    values = sheet.values(column)
    return floats if values.dtype == object or values.tolist() == floats.tolist() else values

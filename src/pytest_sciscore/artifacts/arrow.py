"""From Arrow columns to NumPy arrays. pyarrow's own `to_numpy` would import pandas."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def to_numpy(column: Any) -> NDArray[Any]:
    """A chunked column of numbers as int64 or uint64, or as float64 with NaN for a null."""
    unsigned = pa.types.is_unsigned_integer(column.type)
    kind = "f" if pa.types.is_floating(column.type) else "u" if unsigned else "i"
    stored = np.dtype(f"{kind}{column.type.byte_width}")
    array = np.empty(len(column), np.float64 if kind == "f" or column.null_count else np.int64)
    start = 0
    for chunk in filter(len, column.chunks):
        validity, values = chunk.buffers()
        rows = slice(chunk.offset, chunk.offset + len(chunk))
        part = array[start : start + len(chunk)]
        with np.errstate(invalid="ignore"):  # a signalling NaN
            part[:] = np.frombuffer(values, stored, rows.stop)[rows]
        if chunk.null_count:
            valid = np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")
            part[valid[rows] == 0] = np.nan
        start += len(chunk)
    wrapped = stored == np.uint64 and array.dtype == np.int64 and (array < 0).any()
    return array.view(np.uint64) if wrapped else array

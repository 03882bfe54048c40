"""One array, or the named arrays of a .npz file: each is a field."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np

from pytest_sciscore.audit.documents.base import Document, Picker, Values, are_whole


class ArrayDocument(Document):
    def __init__(self, arrays: dict[str, Values]) -> None:
        super().__init__()
        self._arrays = arrays
        for name, array in arrays.items():
            # Floats keep their type, since their last digit depends on it.
            kind: Any = {"b": object, "i": float, "u": float}.get(array.dtype.kind, array.dtype)
            self.fields[name] = array.astype(kind).ravel()

    def with_values(self, changes: Mapping[str, Values]) -> bytes:
        changed = {name: _like(self._arrays[name], values) for name, values in changes.items()}
        return _write(self._arrays | changed)

    def without(self, field: str) -> bytes | None:
        kept = {name: array for name, array in self._arrays.items() if name != field}
        return _write(kept) if kept else None

    def with_rows(self, pick: Picker) -> bytes | None:
        rows = {k: v[pick(len(v))] for k, v in self._arrays.items() if v.ndim and len(v)}
        return _write(self._arrays | rows) if rows else None


def _like(array: Values, values: Values) -> Values:
    if array.dtype.kind == "b":
        values = values.astype(bool)
    elif array.dtype.kind in "iu" and are_whole(values) and (np.abs(values) < 2**53).all():
        values = values.astype(np.int64)
    return values.reshape(array.shape)


def _write(arrays: dict[str, Any]) -> bytes:
    out = io.BytesIO()
    if "" in arrays:
        np.save(out, arrays[""])
    else:
        np.savez(out, **arrays)
    return out.getvalue()

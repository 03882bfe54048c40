"""A table: each column is a field."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from pytest_sciscore.artifacts import Table
from pytest_sciscore.audit.documents.base import Document, Picker, Values, are_whole


class TableDocument(Document):
    def __init__(self, table: Table) -> None:
        super().__init__()
        self._cells: dict[str, Any] = {}
        for name in table.columns:
            values = table.values(name)
            self.fields[name] = values if values.dtype == object else values.astype(float)
            # As written, so that long ids and leading zeros last. Floats lose decimal commas.
            is_float = values.dtype.kind == "f"
            self._cells[name] = _column(values) if is_float else pa.array(table.strings(name))
        self.length = len(table)

    def with_values(self, changes: Mapping[str, Values]) -> bytes:
        return _write(pa.table(self._cells | {k: _column(v) for k, v in changes.items()}))

    def without(self, field: str) -> bytes | None:
        kept = {name: cells for name, cells in self._cells.items() if name != field}
        return _write(pa.table(kept)) if kept else None

    def with_rows(self, pick: Picker) -> bytes | None:
        return _write(pa.table(self._cells).take(pick(self.length))) if self.length else None


def _column(values: Values) -> Any:
    if values.dtype == object:
        return pa.array(list(map(str, values)), pa.string())
    if are_whole(values) and (np.abs(values) < 2**53).all():
        return pa.array(values.astype(np.int64))
    return pa.array(values).cast(pa.string())


def _write(table: Any) -> bytes:
    out = io.BytesIO()
    pyarrow.csv.write_csv(table, out, pyarrow.csv.WriteOptions(batch_size=16384))
    return out.getvalue()

"""A table of cells."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


class Table:
    def __init__(self, name: str, cells: dict[str, list[str]], fault: Callable[[str], Exception]):
        self.name, self._cells, self._fault = name, cells, fault
        self.columns = tuple(cells)

    def __len__(self) -> int:
        return len(next(iter(self._cells.values()), []))

    def __contains__(self, column: str) -> bool:
        return column.strip().casefold() in [c.casefold() for c in self.columns]

    def line(self, row: int) -> int | None:
        return row + 2

    def strings(self, column: str) -> list[str]:
        for name, cells in self._cells.items():
            if name.casefold() == column.strip().casefold():
                return list(cells)
        raise self._fault(f"{self.name}: no column {column!r}")

    def numbers(self, column: str) -> Any:
        import numpy as np

        try:
            return np.array([float(cell or "nan") for cell in self.strings(column)])
        except ValueError as error:
            raise self._fault(f"{self.name}: {error}") from None

    def values(self, column: str) -> Any:
        import numpy as np

        cells = self.strings(column)
        try:
            return np.array([int(cell) for cell in cells], dtype=np.int64)
        except (ValueError, OverflowError):
            try:
                return np.array([float(cell or "nan") for cell in cells])
            except ValueError:
                return np.array(cells, dtype=object)

    def to_pandas(self) -> Any:
        import pandas as pd

        return pd.DataFrame({column: self.values(column) for column in self.columns})

"""A table, as checks see it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pytest_sciscore.artifacts.errors import Fault, blaming, listing, quote
from pytest_sciscore.artifacts.names import ColumnsByName

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from pytest_sciscore.artifacts.columns import Sheet


class Table:
    """Named columns of equal length. Look-ups forgive the case and padding of a name.

    `columns` holds the names as written, in order, without pandas' or R's row numbers.
    Arrays are read-only, because every check of a candidate shares them.
    """

    def __init__(self, name: str, sheet: Sheet, fault: Fault) -> None:
        self.name = name
        self.columns = tuple(column.name for column in sheet.without_row_numbers())
        self._sheet = sheet
        self._fault = fault
        self._by_name = ColumnsByName(sheet.columns)

    def __len__(self) -> int:
        return self._sheet.length

    def __contains__(self, column: str) -> bool:
        return column in self._by_name

    def __repr__(self) -> str:
        return f"<Table {quote(self.name)}: {len(self):,} rows of {listing(self.columns)}>"

    def numbers(self, column: str) -> NDArray[np.float64]:
        """The column as floats, with NaN for an empty cell. Any other text is a fault."""
        with blaming(self.name, self._fault):
            return self._sheet.numbers(self._by_name[column]).view()

    def values(self, column: str) -> NDArray[Any]:
        """The column in the first form that loses nothing, for use as a key.

        That is int64 or uint64 if every cell is a whole number, else float64, else objects.
        The objects are str, unless the cells are whole numbers that float64 would round and
        no integer type can hold, such as 64-bit ids beside an empty cell: then int, or NaN.
        """
        with blaming(self.name, self._fault):
            return self._sheet.values(self._by_name[column]).view()

    def strings(self, column: str) -> list[str]:
        """The column's cells as written, without quotes or padding."""
        with blaming(self.name, self._fault):
            return self._by_name[column].cells()

    def line(self, row: int) -> int | None:
        """The line of the file, from 1, on which row `row`, from 0, begins. None for Parquet."""
        return self._sheet.line(range(len(self))[row])

    def to_pandas(self) -> Any:
        """A new DataFrame of every column's `values`."""
        import pandas as pd

        return pd.DataFrame({name: self.values(name) for name in self.columns}, copy=True)

"""What every kind of file offers to a mutation."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Values = NDArray[Any]
"""Flat: floats, complex numbers, or objects for whatever is not a number."""
Picker = Callable[[int], NDArray[np.intp]]
"""Given a number of rows, which to keep and in what order."""
Form = Literal["table", "json", "array", "text", "opaque"]


class Document:
    """By itself, a file that cannot be looked into. Each method gives the bytes of a new file."""

    def __init__(self) -> None:
        self.fields: dict[str, Values] = {}

    def with_values(self, changes: Mapping[str, Values]) -> bytes:
        raise NotImplementedError

    def without(self, field: str) -> bytes | None:
        """None if the field cannot be taken out alone."""
        return None

    def with_rows(self, pick: Picker) -> bytes | None:
        """None if there are no rows."""
        return None


def are_whole(values: Values) -> bool:
    finite = values[np.isfinite(values)]
    return values.dtype.kind == "f" and bool((finite == np.round(finite)).all())

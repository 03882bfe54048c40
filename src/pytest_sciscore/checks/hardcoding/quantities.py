"""Break what a run wrote into named quantities, each of which may respond to its inputs or not."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from pytest_sciscore.artifacts import ArtifactError, Table
from pytest_sciscore.checks.filenames import array_names, kind_of
from pytest_sciscore.comparing.cells import NUMBER
from pytest_sciscore.comparing.compare import spread
from pytest_sciscore.comparing.diagnosis import digits
from pytest_sciscore.comparing.lazy_numpy import Array, np
from pytest_sciscore.errors import TaskFault
from pytest_sciscore.programs.kinds.calls import output_name
from pytest_sciscore.programs.submission import Run

STDOUT = "standard output"
# Up to this many labelled values are quantities of their own. More are one column of data.
_FEW = 32
_MAX_QUANTITIES = 2000


class Quantity:
    """One number, or a column of them. Text is stood in for by a checksum."""

    def __init__(self, values: Array, *, text: bool = False) -> None:
        with np.errstate(over="ignore"):
            self.values: Array = np.asarray(values, dtype=float).ravel()
        self.text = text
        # The reference's quantities are compared with each other for every candidate.
        self._distances: WeakKeyDictionary[Quantity, float] = WeakKeyDictionary()

    @cached_property
    def sorted(self) -> Array:
        """The finite values, in order, so that shuffling rows is no response."""
        values = np.sort(self.values)
        low, high = np.searchsorted(values, [-1e300, 1e300])
        return values[low:high]

    @cached_property
    def size(self) -> float:
        return float(np.abs(self.sorted).mean()) if len(self.sorted) else 0.0

    @property
    def scalar(self) -> float | None:
        return float(self.sorted[0]) if len(self.values) == len(self.sorted) == 1 else None

    @property
    def is_flat(self) -> bool:
        return not len(self.sorted) or bool(self.sorted[0] == self.sorted[-1])

    @property
    def is_trivial(self) -> bool:
        """Whether a mistake could well be stuck here: at 0, 1, 100%, NaN or a label."""
        return self.text or (self.is_flat and self.size in (0, 1, 100))

    @property
    def digits(self) -> int:
        """How much it takes to write down. A column that varies counts as a long number."""
        return 0 if self.is_trivial else digits(self.sorted[0]) if self.is_flat else 15

    def distance(self, other: Quantity) -> float:
        """The mean gap between the sorted values. It is infinite between a number and NaN."""
        if other not in self._distances:
            self._distances[other] = _mean_gap(*sorted((self.sorted, other.sorted), key=len))
        return self._distances[other]

    def is_reordered(self, other: Quantity) -> bool:
        """For two with the same values: whether they come in another order."""
        if len(self.values) != len(other.values):
            return True
        return not np.allclose(self.values, other.values, rtol=1e-5, atol=0, equal_nan=True)


Quantities = dict[str, Quantity]


def read_quantities(run: Run, file: str) -> Quantities:
    """Empty for a file that is missing, or holds nothing."""
    try:
        if file == STDOUT:
            return _from_text(run.stdout)
        if file == output_name(run.name):
            return _from_json({f"call {at + 1}": value for at, value in _returned(run)}, True)
        return _from_file(run, file)
    except (ArtifactError, TaskFault):
        return {}


def is_free_text(file: str) -> bool:
    """Whether two right answers might lay this file out differently."""
    return kind_of(file) not in ("table", "json", "array")


def _mean_gap(short: Array, long: Array) -> float:
    if not len(short):
        return math.inf if len(long) else 0.0
    if len(short) < len(long):
        short = short[np.arange(len(long)) * len(short) // len(long)]
    return float(np.abs(short - long).sum()) / len(long)


def _from_file(run: Run, file: str) -> Quantities:
    kind = kind_of(file)
    try:
        if kind == "table":
            return _from_table(run.table(file))
        if kind == "json":
            return _from_json(run.json(file))
        if kind == "array":
            return _from_arrays({key or "": run.array(file, key) for key in array_names(run, file)})
    except (ArtifactError, TaskFault):
        pass  # a malformed answer may yet be an honest one
    data = run.bytes(file)
    if kind != "picture" and b"\0" not in data[:4096]:
        return _from_text(data[: 2**24].decode(errors="replace"))
    return {"its content": Quantity(np.array([zlib.crc32(data)]), text=True)}


def _returned(run: Run) -> Iterable[tuple[int, Any]]:
    for at in spread(len(run.cases), 100).tolist():
        try:
            yield at, run.returned(at)
        except ArtifactError:
            continue


def _from_arrays(arrays: dict[str, Array]) -> Quantities:
    found = {}
    for name, array in arrays.items():
        if array.size:
            found[name] = Quantity(array.real)
        if array.size and array.dtype.kind == "c":
            found[f"{name} (imaginary part)"] = Quantity(array.imag)
    return found


def _from_table(table: Table) -> Quantities:
    if not len(table):
        return {}
    columns = {name.casefold(): table.values(name) for name in table.columns[:_MAX_QUANTITIES]}
    labels = next(iter(columns.values()), np.arange(0))
    if labels.dtype == object and 1 < len(set(labels.tolist())) == len(table) <= _FEW:
        # A summary, with a row for each named result.
        return {
            f"{name} of {label}": _of([values.item(row)])
            for name, values in list(columns.items())[1:]
            for row, label in enumerate(labels)
        } or {"": _of(labels.tolist())}
    return {
        name: _of(values.tolist()) if values.dtype == object else Quantity(values)
        for name, values in columns.items()
    }


def _from_json(document: Any, keep_keys: bool = False) -> Quantities:
    pooled: dict[str, list[Any]] = {}

    def add(value: Any, path: str) -> None:
        if isinstance(value, list):
            for item in value:
                add(item, path)
        elif isinstance(value, dict):
            few = len(value) <= _FEW or (keep_keys and not path)
            named = few and len(pooled) < _MAX_QUANTITIES
            for key, item in value.items():
                add(item, f"{path}.{key if named else '*'}".removeprefix("."))
        else:
            pooled.setdefault(path, []).append(value)

    add(document, "")
    return {path: _of(values) for path, values in pooled.items()}


def _from_text(text: str) -> Quantities:
    numbers = np.array(NUMBER.findall(text), dtype=float)
    if len(numbers) > _FEW:
        return {"its numbers": Quantity(numbers)}
    found = {f"number {at + 1}": Quantity(numbers[at]) for at in range(len(numbers))}
    return found or ({"its text": _of([text.strip()])} if text.strip() else {})


def _of(values: Sequence[Any]) -> Quantity:
    """Numbers written as strings are still numbers."""
    numbers = [
        float(value)
        for value in values
        if isinstance(value, int | float) or (isinstance(value, str) and NUMBER.fullmatch(value))
    ]
    words = [value for value in values if isinstance(value, str)]
    if numbers or not words:
        return Quantity(np.array(numbers or [math.nan]))
    return Quantity(np.array([zlib.crc32(word.encode()) for word in words]), text=True)

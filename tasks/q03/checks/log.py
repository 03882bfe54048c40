"""evaluations.csv, run by run and in the order of the `call` column."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from pytest_sciscore import ArtifactError, Submission

from .messages import no_such_run
from .protocol import Reals, RunKey, find_run

FILE = "evaluations.csv"
MAX_ROWS = 250_000
"""A four-qubit study makes about 69,000 calls."""


class Log:
    """A bad column or run raises when it is read, and leaves the others usable."""

    def __init__(self, sub: Submission) -> None:
        self._table = table = sub.table(FILE)
        if not 0 < len(table) <= MAX_ROWS:
            raise ArtifactError(f"{FILE}: there are {len(table):,} rows, want 1 to {MAX_ROWS:,}")
        self._calls = table.numbers("call")
        names = table.strings("optimizer"), table.strings("geometry")
        spellings = defaultdict(list)
        for row, named in enumerate(zip(*names, table.numbers("seed").tolist(), strict=True)):
            spellings[named].append(row)
        self._rows: dict[RunKey, list[int]] = defaultdict(list)
        for named, rows in spellings.items():
            key = find_run(*named)
            if key is None:
                line = table.line(rows[0])
                raise ArtifactError(f"{FILE}, line {line}: {no_such_run(named)}")
            self._rows[key] += rows
        self._ordered: dict[RunKey, NDArray[np.intp]] = {}

    def __contains__(self, key: RunKey) -> bool:
        return key in self._rows

    def column(self, key: RunKey, name: str) -> Reals:
        """One run's values, which are all finite."""
        values = self._table.numbers(name)[self._in_order(key)]
        bad = np.flatnonzero(~(np.abs(values) < 1e100))
        if len(bad):
            raise ArtifactError(
                f"{FILE}, {key}, call {bad[0] + 1}: {name} is {values[bad[0]]}, "
                "want a finite number below 1e100"
            )
        return values

    def parameters(self, key: RunKey, size: int) -> Reals:
        """One row for each call."""
        if f"theta_{size}" in self._table:
            raise ArtifactError(
                f"{FILE}: there is a theta_{size}, but the ansatz for this Hamiltonian "
                f"has {size} parameters, theta_0 to theta_{size - 1}"
            )
        return np.array([self.column(key, f"theta_{i}") for i in range(size)]).T

    def _in_order(self, key: RunKey) -> NDArray[np.intp]:
        if key not in self:
            raise ArtifactError(f"{FILE}: there are no rows for {key}")
        if key not in self._ordered:
            rows = np.array(self._rows[key], dtype=np.intp)
            rows = rows[np.argsort(self._calls[rows], kind="stable")]
            wrong = np.flatnonzero(self._calls[rows] != np.arange(1, len(rows) + 1))
            if len(wrong):
                raise ArtifactError(
                    f"{FILE}, {key}: calls must count 1, 2, 3 with no gap or repeat, "
                    f"but {self._calls[rows[wrong[0]]]:g} stands where {wrong[0] + 1} should"
                )
            self._ordered[key] = rows
        return self._ordered[key]

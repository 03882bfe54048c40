"""results.json. A value is examined only when asked for, so it costs only the leaves that ask."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pytest_sciscore import ArtifactError, Submission
from pytest_sciscore.domains.chemistry import PauliSum

from .messages import no_such_run, quote
from .protocol import (
    CONDITIONS,
    GEOMETRIES,
    MAX_QUBITS,
    NEVER,
    RUNS,
    Reals,
    RunKey,
    find_run,
    plain,
)

FILE = "results.json"
_LARGEST = 1e15
"""Far beyond any honest value, and small enough that nothing computed from it overflows."""


@dataclass(frozen=True)
class Record:
    """A JSON object, and where it is."""

    data: dict[str, Any]
    where: str

    @classmethod
    def of(cls, value: object, where: str) -> Record:
        if not isinstance(value, dict):
            raise ArtifactError(f"{where} must be an object, not {quote(value)}")
        return cls(value, where)

    def get(self, name: str) -> Any:
        if name not in self.data:
            raise ArtifactError(f'{self.where}: there is no "{name}"')
        return self.data[name]

    def wrong(self, name: str, wanted: str) -> ArtifactError:
        return ArtifactError(
            f'{self.where}: "{name}" must be {wanted}, not {quote(self.get(name))}'
        )

    def record(self, name: str) -> Record:
        return Record.of(self.get(name), f"{self.where}, {name[:40]}")

    def number(self, name: str) -> float:
        if not _is_finite(self.get(name)):
            raise self.wrong(name, f"a finite number below {_LARGEST:g}")
        return float(self.data[name])

    def shots(self, name: str) -> float:
        """A number of shots, with NEVER for null."""
        if self.get(name) is None:
            return NEVER
        if not _is_finite(self.data[name]):
            raise self.wrong(name, "a number of shots, or null for never")
        return float(self.data[name])

    def vector(self, name: str, size: int) -> Reals:
        value = self.get(name)
        if not isinstance(value, list) or len(value) != size or not all(map(_is_finite, value)):
            raise self.wrong(name, f"a list of {size} finite numbers")
        return np.array(value, dtype=float)

    def pauli_sum(self) -> PauliSum:
        if not self.data:
            raise ArtifactError(f"{self.where}: there are no Pauli terms")
        width = len(next(iter(self.data)))
        for label in self.data:
            if len(label) != width or not re.fullmatch(f"[IXYZ]{{1,{MAX_QUBITS}}}", label):
                raise ArtifactError(
                    f"{self.where}: the label {quote(label)} must be 1 to {MAX_QUBITS} of the "
                    "letters I, X, Y and Z, and as long as the others"
                )
        return PauliSum({label: self.number(label) for label in self.data})


class Results:
    """What the study says of itself."""

    def __init__(self, sub: Submission) -> None:
        self._top = Record.of(sub.json(FILE), FILE)

    @cached_property
    def runs(self) -> dict[RunKey, Record]:
        """The completed runs. There is at least one."""
        runs = self._by_run("runs")
        if not runs:
            raise ArtifactError(f'{FILE}: "runs" is empty')
        return runs

    @cached_property
    def missing_runs(self) -> dict[RunKey, Record]:
        return self._by_run("missing_runs") if self._top.data.get("missing_runs") else {}

    @cached_property
    def hamiltonians(self) -> dict[str, PauliSum]:
        listed = self._top.record("hamiltonians")
        found = {geometry: listed.record(geometry).pauli_sum() for geometry in GEOMETRIES}
        if len({one.qubits for one in found.values()}) > 1:
            raise ArtifactError(f"{listed.where}: the two differ in their number of qubits")
        return found

    @property
    def qubits(self) -> int:
        return self.hamiltonians[GEOMETRIES[0]].qubits

    @property
    def initial_bits(self) -> str:
        bits = self._top.get("initial_bits")
        if not isinstance(bits, str) or not re.fullmatch(f"[01]{{{self.qubits}}}", bits):
            raise self._top.wrong("initial_bits", f"a string of {self.qubits} zeros and ones")
        return bits

    def fci(self, geometry: str) -> float:
        return float(self.hamiltonians[geometry].levels[0])

    @cached_property
    def all_summaries(self) -> dict[str, Record]:
        """Every object among the summaries, whatever its key."""
        listed = self._top.record("condition_summaries")
        names = [name for name, value in listed.data.items() if isinstance(value, dict)]
        if not names:
            raise ArtifactError(f"{listed.where} holds no summary")
        return {name: listed.record(name) for name in names}

    @cached_property
    def summaries(self) -> dict[tuple[str, str], Record]:
        """The summaries whose key names an optimizer and a geometry."""
        conditions = {plain("/".join(condition)): condition for condition in CONDITIONS}
        found = {}
        for name, record in self.all_summaries.items():
            if condition := conditions.get(plain(name)):
                if condition in found:
                    raise ArtifactError(f"{record.where}: this condition is summarized twice")
                found[condition] = record
        return found

    def runs_of(self, condition: tuple[str, str]) -> dict[RunKey, Record]:
        return {key: record for key, record in self.runs.items() if key[:2] == condition}

    def _by_run(self, name: str) -> dict[RunKey, Record]:
        entries = self._top.get(name)
        if not isinstance(entries, list):
            raise self._top.wrong(name, "a list")
        found = {}
        for index, entry in enumerate(entries):
            record = Record.of(entry, f"{FILE}, {name}[{index}]")
            named = tuple(record.get(field) for field in RunKey._fields)
            key = find_run(*named)
            if key is None:
                raise ArtifactError(f"{record.where}: {no_such_run(named)}")
            if key in found:
                raise ArtifactError(f"{record.where}: {key} is listed twice")
            found[key] = Record(entry, f"{FILE}, {key}")
        return dict(sorted(found.items(), key=lambda item: RUNS.index(item[0])))


def _is_finite(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < _LARGEST

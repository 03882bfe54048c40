"""What a candidate returned in a batch, as arrays of finite real numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pytest_sciscore.artifacts import ArtifactError
from pytest_sciscore.domains.spin.system import Floats, Pauli, System, read_system
from pytest_sciscore.errors import TaskFault
from pytest_sciscore.programs.submission import Submission
from pytest_sciscore.rubric.evidence import finite_or_none
from pytest_sciscore.rubric.tolerance import is_number
from pytest_sciscore.rubric.verdict import show


@dataclass(frozen=True)
class Trace:
    """The answer to one case."""

    name: str
    instance: dict[str, Any]
    system: System
    times: list[float]
    values: Floats

    def worst(self, errors: Floats) -> tuple[int, int]:
        """The row and the site of the largest error."""
        row, site = divmod(int(errors.argmax()), self.system.n_sites)
        return row, site

    def place(self, row: int, site: int) -> str:
        return f"{self.name}, site {site}, time {self.times[row]:g}"


def read_traces(sub: Submission, batch: str) -> list[Trace]:
    """Raises ArtifactError at the first answer that is missing or malformed."""
    run = sub.run(batch)
    cases, traces = run.cases, []
    for index, case in enumerate(cases):
        name = f"{batch} instance {index + 1}" if len(cases) > 1 else f"the {batch} case"
        instance, system, times = _read_case(case, name)
        try:
            values = _as_array(run.returned(index), len(times), system.n_sites)
        except ArtifactError as error:
            raise type(error)(f"{name}: {error}") from None
        traces.append(Trace(name, instance, system, times, values))
    return traces


def _read_case(case: Any, name: str) -> tuple[dict[str, Any], System, list[float]]:
    try:
        instance, times = case
        system = read_system(instance)
    except ValueError as error:
        raise TaskFault(f"{name} is not [instance, times]: {error}") from None
    every_z = tuple(Pauli(0, 1 << site) for site in range(system.n_sites))
    if system.observables != every_z or times[:1] != [0]:
        raise TaskFault(f"{name} must observe every site's Z, in order, from time 0")
    return instance, system, times


def _as_array(value: Any, n_times: int, n_sites: int) -> Floats:
    wanted = f"want numbers shaped ({n_times}, {n_sites}): a row for each time"
    if not isinstance(value, list) or not all(isinstance(row, list) for row in value):
        raise ArtifactError(f"simulate returned {show(value)}, {wanted}")
    widths = {len(row) for row in value}
    if len(widths) > 1:
        raise ArtifactError(f"simulate returned rows of unequal length, {wanted}")
    shape = len(value), max(widths, default=0)
    if shape != (n_times, n_sites):
        hint = ". Is it transposed?" if shape == (n_sites, n_times) else ""
        raise ArtifactError(f"simulate returned shape {shape}, {wanted}{hint}")
    for row, numbers in enumerate(value):
        for site, number in enumerate(numbers):
            if not is_number(number) or finite_or_none(number) is None:
                raise ArtifactError(
                    f"row {row}, site {site} is {show(number)}, want a finite real number"
                )
    return np.array(value, dtype=float)

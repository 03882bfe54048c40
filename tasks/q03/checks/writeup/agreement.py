"""Whether a quoted figure is true, and whether the needed ones are all there."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from statistics import fmean, median
from typing import NamedTuple

from pytest_sciscore import Verdict

from ..messages import fail
from ..protocol import (
    ACCURACY,
    CONDITIONS,
    GEOMETRIES,
    GRADIENT_BASED,
    GRADIENT_FREE,
    NEVER,
    OPTIMIZERS,
    SHOTS,
    RunKey,
)
from .figures import Figure, Kind

Condition = tuple[str, str]

_OPTIMIZER_POOLS = [*((name,) for name in OPTIMIZERS), GRADIENT_FREE, GRADIENT_BASED, OPTIMIZERS]
_GEOMETRY_POOLS = [*((name,) for name in GEOMETRIES), GEOMETRIES]
_CONSTANTS = {Kind.ERROR: ACCURACY, Kind.SHOTS: SHOTS}


class Outcome(NamedTuple):
    error: float
    energies: tuple[float, ...]
    shots: float
    """To chemical accuracy."""
    total_shots: int


@dataclass(frozen=True)
class Data:
    runs: dict[RunKey, Outcome]
    fci: dict[str, float]

    def of(self, conditions: list[Condition]) -> list[Outcome]:
        return [outcome for key, outcome in self.runs.items() if key[:2] in conditions]


def is_true(figure: Figure, data: Data) -> Verdict:
    """It must be the value of one run, or a statistic of runs, that it could be speaking of."""
    values = [value for pool in _pools(figure) for value in _values(figure.kind, data.of(pool))]
    if figure.kind is Kind.ENERGY:
        values += [data.fci[name] for name in figure.geometries]
    if any(_matches(figure, value) for value in values):
        return Verdict(1)
    if figure.value == _CONSTANTS.get(figure.kind):
        return Verdict(1)
    optimizers = [name for name in OPTIMIZERS if name in figure.optimizers]
    geometries = [name for name in GEOMETRIES if name in figure.geometries]
    whose = "any optimizer" if len(optimizers) == len(OPTIMIZERS) else " or ".join(optimizers)
    where = f", {geometries[0]}" if len(geometries) == 1 else ""
    message = f'the write-up quotes "{figure.text}" as the {figure.kind.value} of {whose}{where}'
    finite = [value for value in values if value < NEVER]
    if not finite:
        return fail(f"{message}, but the data hold none")
    nearest = min(finite, key=lambda value: abs(value - figure.value))
    return fail(f"{message}, but the nearest in the data is {nearest / figure.scale:,.7g}")


def unquoted(figures: list[Figure], data: Data) -> dict[str, list[Condition]]:
    """For each needed quantity, the conditions for which no figure gives it."""
    rated = {
        condition
        for figure in figures
        if figure.kind is Kind.RATE
        for pool in _pools(figure)
        if _gives_rate(figure, data.of(pool))
        for condition in pool
    }
    absent: dict[str, list[Condition]] = {}
    for condition in CONDITIONS:
        if not (runs := data.of([condition])):
            continue
        own = [f for f in figures if condition[0] in f.optimizers and condition[1] in f.geometries]
        error, shots = median(run.error for run in runs), median(run.shots for run in runs)
        given = {
            "median final error": any(_gives(f, error, Kind.ERROR) for f in own),
            "median shots to chemical accuracy": shots == NEVER
            or any(_gives(f, shots, Kind.SHOTS, Kind.SHOTS_TO_ACCURACY) for f in own),
            "success rate": condition in rated,
        }
        for what in (what for what, is_given in given.items() if not is_given):
            absent.setdefault(what, []).append(condition)
    return absent


def _pools(figure: Figure) -> Iterator[list[Condition]]:
    for optimizers, geometries in product(_OPTIMIZER_POOLS, _GEOMETRY_POOLS):
        if figure.optimizers >= set(optimizers) and figure.geometries >= set(geometries):
            yield list(product(optimizers, geometries))


def _values(kind: Kind, runs: list[Outcome]) -> list[float]:
    if not runs:
        return []
    if kind is Kind.RATE:
        return [_rate(runs)]
    if kind is Kind.ERROR:
        return _statistics([run.error for run in runs])
    if kind is Kind.ENERGY:
        columns = zip(*(run.energies for run in runs), strict=False)
        return [value for column in columns for value in _statistics(list(column))]
    shots = [run.shots for run in runs]
    values = _statistics(shots) + _statistics([count for count in shots if count < NEVER])
    if kind is Kind.SHOTS:
        totals = [float(run.total_shots) for run in runs]
        values += [*_statistics(totals), sum(totals)]
    return values


def _statistics(values: list[float]) -> list[float]:
    return [*values, median(values), fmean(values)] if values else []


def _rate(runs: list[Outcome]) -> float:
    return sum(run.shots < NEVER for run in runs) / len(runs)


def _matches(figure: Figure, value: float) -> bool:
    return abs(figure.value - value) <= figure.slack + 1e-12 * max(1, abs(figure.value))


def _gives(figure: Figure, value: float, *kinds: Kind) -> bool:
    """It matches, to the nearest mHa or to two significant digits."""
    precise = figure.slack <= 1.001 * max(5e-4, figure.value / 20)
    return figure.kind in kinds and precise and _matches(figure, value)


def _gives_rate(figure: Figure, runs: list[Outcome]) -> bool:
    if not runs or figure.out_of not in (0, len(runs)):
        return False
    # Otherwise a bare 0, with its slack of a half, would stand for one run in three.
    slack = min(figure.slack, 0.05)
    return abs(figure.value - _rate(runs)) <= slack + 1e-12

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
    SEEDS,
    SHOTS,
    RunKey,
)
from .claims import Kind
from .figures import Figure, Reading

Condition = tuple[str, str]

_OPTIMIZER_POOLS = [*((name,) for name in OPTIMIZERS), GRADIENT_FREE, GRADIENT_BASED, OPTIMIZERS]
_GEOMETRY_POOLS = [*((name,) for name in GEOMETRIES), GEOMETRIES]
_THRESHOLDS = {Kind.ERROR: [ACCURACY], Kind.RATE: [2 / 3, 1 / 2]}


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
    verified: frozenset[RunKey]

    def of(self, pool: list[Condition]) -> list[Outcome]:
        return [outcome for key, outcome in self.runs.items() if key[:2] in pool]


def is_true(figure: Figure, data: Data) -> Verdict:
    """It must be the value of one run, or a statistic of runs, that it could be speaking of."""
    found = [(one, value) for one in figure.readings for value in _truths(figure, one, data)]
    if any(_matches(figure, reading, value) for reading, value in found):
        return Verdict(1)
    optimizers = [name for name in OPTIMIZERS if name in figure.optimizers]
    whose = "any optimizer" if len(optimizers) == len(OPTIMIZERS) else " or ".join(optimizers)
    where = f", {min(figure.geometries)}" if len(figure.geometries) == 1 else ""
    what = "median " * figure.is_median + figure.readings[0].kind.value
    message = f'the write-up quotes "{figure.number.text}" as the {what} of {whose}{where}'
    printed = [value / reading.scale for reading, value in found if value < NEVER]
    if not printed:
        return fail(f"{message}, but the data hold none")
    nearest = min(printed, key=lambda value: abs(value - figure.number.value))
    return fail(f"{message}, but the nearest in the data is {nearest:,.8g}")


def unquoted(figures: list[Figure], data: Data) -> dict[str, list[Condition]]:
    """For each needed quantity, the conditions for which no figure gives it."""
    rated = {
        condition
        for figure in figures
        for pool in _pools(figure)
        if _gives_rate(figure, pool, data)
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


def _truths(figure: Figure, reading: Reading, data: Data) -> Iterator[float]:
    kind, fci = reading.kind, [data.fci[name] for name in figure.geometries]
    if kind is Kind.FCI:
        yield from fci
        return
    if kind is Kind.SHOTS:
        yield SHOTS
    if len(figure.optimizers) > 1:  # It may only be restating the target.
        yield from {**_THRESHOLDS, Kind.ENERGY: fci}.get(kind, [])
    for pool in _pools(figure):
        if kind is Kind.RATE:
            yield from _rates(reading, pool, data)
            continue
        for column in filter(None, _columns(kind, data.of(pool))):
            yield median(column)
            if not figure.is_median:
                yield from (*column, fmean(column))
        if kind is Kind.SHOTS:
            yield sum(run.total_shots for run in data.of(pool))


def _columns(kind: Kind, runs: list[Outcome]) -> list[list[float]]:
    if kind is Kind.ERROR:
        return [[run.error for run in runs]]
    if kind is Kind.ENERGY:
        return [list(column) for column in zip(*(run.energies for run in runs), strict=False)]
    shots = [run.shots for run in runs]
    totals = [float(run.total_shots) for run in runs if kind is Kind.SHOTS]
    return [shots, [count for count in shots if count < NEVER], totals]


def _rates(reading: Reading, pool: list[Condition], data: Data) -> list[float]:
    """Out of the runs that completed, and out of those that were planned."""
    runs, planned = data.of(pool), len(pool) * len(SEEDS)
    if not runs or reading.out_of > planned:
        return []
    successes = sum(run.shots < NEVER for run in runs)
    return [successes / len(runs), successes / planned]


def _slack(figure: Figure, reading: Reading) -> float:
    return 0 if reading.out_of else figure.number.slack * reading.scale  # A count is exact.


def _matches(figure: Figure, reading: Reading, value: float) -> bool:
    quoted = figure.number.value * reading.scale
    return abs(quoted - value) <= _slack(figure, reading) + 1e-12 * max(1, abs(quoted))


def _gives(figure: Figure, value: float, *kinds: Kind) -> bool:
    """It matches, to the nearest mHa or to two significant digits."""
    return any(
        _matches(figure, reading, value)
        and _slack(figure, reading) <= 1.001 * max(5e-4, figure.number.value * reading.scale / 20)
        for reading in figure.readings
        if reading.kind in kinds
    )


def _gives_rate(figure: Figure, pool: list[Condition], data: Data) -> bool:
    readings = [reading for reading in figure.readings if reading.kind is Kind.RATE]
    return any(_matches(figure, one, rate) for one in readings for rate in _rates(one, pool, data))

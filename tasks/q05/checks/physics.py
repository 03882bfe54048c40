"""The experiment that README.md prescribes, and its published tiers."""

import math
from collections.abc import Mapping
from functools import cache
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from pytest_sciscore.studies import (
    INCONCLUSIVE,
    REFUTED,
    SUPPORTED,
    Ansatz,
    Band,
    Cell,
    Grid,
    Hypothesis,
    PauliSum,
    Support,
    by_tiers,
)

SHALLOW, LOCAL, DEEP, GLOBAL = (
    "local_cost_L2",
    "local_cost_L10",
    "local_cost_L20",
    "global_cost_L10",
)
GRID = Grid(range(3), condition=[SHALLOW, LOCAL, DEEP, GLOBAL])
QUBITS, SAMPLES = 6, 100
_COSTS = {"local": PauliSum({"IIIIIZ": 1}), "global": PauliSum({"ZZZZZZ": 1})}
_PARTLY = (REFUTED, INCONCLUSIVE)


@cache
def circuit(condition: str) -> tuple[Ansatz, PauliSum]:
    from qiskit.circuit.library import efficient_su2

    reps, cost = int(condition.rpartition("L")[2]), _COSTS[condition.partition("_")[0]]
    return Ansatz(efficient_su2(QUBITS, reps=reps, entanglement="linear")), cost


def _samples(cell: Cell) -> NDArray[np.float64]:
    size = circuit(cell.condition)[0].size
    return np.random.RandomState(cell.seed).uniform(-np.pi, np.pi, (SAMPLES, size))


@cache
def gradients(cell: Cell) -> NDArray[np.float64]:
    ansatz, cost = circuit(cell.condition)
    return ansatz.gradients(cost, _samples(cell))[:, 0]


@cache
def losses(cell: Cell) -> tuple[float, float]:
    """Before training, and after it."""
    from qiskit_algorithms.optimizers import ADAM

    (ansatz, cost), start = circuit(cell.condition), _samples(cell)[0]
    trained = ADAM(maxiter=100, lr=0.05).minimize(
        lambda x: ansatz.energies(cost, x)[0], start, jac=lambda x: ansatz.gradients(cost, x)[0]
    )
    first, last = ansatz.energies(cost, [start, trained.x])
    return float(first), float(last)


def fraction(first: float, last: float) -> float:
    return (first - last) / abs(first) if first else math.nan


def mean(values: Mapping[Cell, float], condition: str) -> float:
    return fmean(values[cell] for cell in GRID.where(condition=condition))


def ratio(variances: Mapping[Cell, float], over: str, under: str) -> float:
    top, bottom = mean(variances, over), mean(variances, under)
    return top / bottom if top > 0 and bottom > 0 else math.nan


def _h1(variances: Mapping[Cell, float]) -> Support:
    bands = [Band(1, (SUPPORTED,), 20), Band(0.67, _PARTLY, 5), Band(0.33, _PARTLY, 1, strict=True)]
    return by_tiers("the local variance over the global", ratio(variances, LOCAL, GLOBAL), bands)


def _h2(variances: Mapping[Cell, float]) -> Support:
    bands = [
        Band(1, (SUPPORTED,), -2, strict=True),
        Band(0.67, _PARTLY, -3, strict=True),
        Band(0.33, _PARTLY, -4, strict=True),
    ]
    decades = math.log10(ratio(variances, DEEP, SHALLOW))
    return by_tiers("log10 of the variance at depth 20 over depth 2", decades, bands)


def _h3(fractions: Mapping[Cell, float]) -> Support:
    if not (local := mean(fractions, LOCAL)) >= 0.1:
        return Support(0, f"the local cost does not train: its fraction is {local:.3g}", (REFUTED,))
    bands = [
        Band(1, (SUPPORTED,), max=0.01),
        Band(0.67, _PARTLY, max=0.05),
        Band(0.33, _PARTLY, max=0.1, strict=True),
    ]
    return by_tiers("the global cost's change in training", mean(fractions, GLOBAL), bands)


def _true_variance(cell: Cell) -> list[float]:
    return [float(gradients(cell).var())]


def _true_fraction(cell: Cell) -> list[float]:
    return [fraction(*losses(cell))]


# One missing cell counts as what it would have given.
H1 = Hypothesis("H1", GRID.where(condition=[LOCAL, GLOBAL]), _h1, _true_variance, max_gaps=1)
H2 = Hypothesis("H2", GRID.where(condition=[SHALLOW, DEEP]), _h2, _true_variance, max_gaps=1)
H3 = Hypothesis("H3", GRID.where(condition=[LOCAL, GLOBAL]), _h3, _true_fraction, max_gaps=1)

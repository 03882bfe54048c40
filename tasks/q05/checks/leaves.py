"""Hold what a study reports against what its cells really give."""

import math
from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np

from pytest_sciscore import Submission, Verdict, all_close, check
from pytest_sciscore.studies import Cell, Record, Sweep, digest, fail, of_each

from .physics import GRID, H1, H2, H3, QUBITS, SAMPLES, circuit, fraction, gradients, losses

VARIANCE, LOG_VARIANCE = "gradient_variance", "log_gradient_variance"
FRACTION = "training_loss_change_fraction"
EXACT, TRAINED, DERIVED = 1e-7, 1e-4, 1e-4

Rule = Callable[[Cell, Record], Iterator[Verdict]]


def results(sub: Submission) -> Sweep:
    return Sweep(GRID, sub.json("results.json"))


@check(needs_run=True)
def ansatz_and_gradient(sub: Submission) -> Iterator[Verdict]:
    """The circuit is the library's, and its gradients are right for a seed that nobody has seen."""
    for cell, found in _probed(sub):
        ansatz, name = circuit(cell.condition)[0], f"the ansatz of {cell.condition}"
        state = found.vector("real", 2**QUBITS) + 1j * found.vector("imaginary", 2**QUBITS)
        if abs(np.vdot(state, ansatz.states(np.sin(np.arange(ansatz.size)))[0])) < 1 - EXACT:
            yield fail(f"{name} makes another state than efficient_su2 with linear entanglement")
        if not found.get("library"):
            yield fail(f"{name} was not built by Qiskit's circuit library")
        yield _gradients(cell, found.record("cell"))


@check
def samples_recompute(sub: Submission) -> Verdict:
    """Each cell's gradients are those of its seed's samples, and its variance is theirs."""
    runs = sub.once(results).runs
    verdicts = of_each(runs, lambda cell: sampled(cell, runs[cell]))
    return digest(verdicts, f"the gradients and variances of {len(runs)} cells recompute")


@check(needs_run=True)
def training_recomputes(sub: Submission) -> Verdict:
    """Adam takes each cell from its first loss to its last, for an unseen seed too."""
    runs = sub.once(results).runs | {cell: one.record("cell") for cell, one in _probed(sub)}
    verdicts = of_each(runs, lambda cell: trained(cell, runs[cell]))
    return digest(verdicts, f"the training of {len(runs)} cells recomputes")


@check(needs_run=True)
def cells_ran(sub: Submission, *, at_least: int) -> Iterator[Verdict]:
    """The study ends cleanly, enough cells have a log variance, and each gap has a cause."""
    if not (run := sub.run("study")).ok:
        yield fail(f"study.py {run.failure}")
        return
    found = sub.once(results)
    done = [
        cell for cell, one in found.runs.items() if type(one.data.get(LOG_VARIANCE)) in (int, float)
    ]
    yield from found.completed(done, at_least)


@check
def numbers_are_valid(sub: Submission, *, largest_fraction: float) -> Verdict:
    """Gradients are finite and vary, and losses and their changes are in range."""

    def judge(run: Record) -> Iterator[Verdict]:
        if not np.ptp(run.vector("gradients", SAMPLES)) > EXACT:
            yield fail(
                f"{run.where}: all its gradients are equal", findings=["the sampler is stuck"]
            )
        run.number(LOG_VARIANCE)
        for name, most in (
            ("initial_loss", 1.0),
            ("final_loss", 1.0),
            (FRACTION, largest_fraction),
        ):
            if abs(run.number(name)) > most + EXACT:
                raise run.wrong(name, f"from {-most:g} to {most:g}")

    return digest(of_each(sub.once(results).runs.values(), judge), "all are finite and in range")


@check
def hypothesis_holds(sub: Submission, *, number: Literal[1, 2, 3]) -> Verdict:
    """The published tiers, on the cells that recompute."""
    rule, name = (trained, FRACTION) if number == 3 else (sampled, VARIANCE)
    return (H1, H2, H3)[number - 1].score(verified(sub, rule, name))


def verified(sub: Submission, rule: Rule, name: str) -> dict[Cell, float]:
    runs = sub.once(results).runs
    return {
        cell: run.number(name)
        for cell, run in runs.items()
        if all(verdict.score for verdict in of_each([cell], lambda one: rule(one, runs[one])))
    }


def sampled(cell: Cell, run: Record) -> Iterator[Verdict]:
    yield (compared := _gradients(cell, run))
    if compared.score:
        either = (float(gradients(cell).var(ddof=ddof)) for ddof in (0, 1))
        variance = min(either, key=lambda one: abs(one - run.number(VARIANCE)))
        yield run.agrees(VARIANCE, variance, rtol=DERIVED)
        yield run.agrees(LOG_VARIANCE, math.log10(variance), rtol=DERIVED)


def trained(cell: Cell, run: Record) -> Iterator[Verdict]:
    first, last = losses(cell)
    yield run.agrees("initial_loss", first, atol=EXACT)
    yield run.agrees("final_loss", last, atol=TRAINED)
    yield run.agrees(FRACTION, fraction(first, last), rtol=DERIVED + TRAINED / abs(first - last))


def _gradients(cell: Cell, run: Record) -> Verdict:
    got = run.vector("gradients", SAMPLES)
    return all_close(got, gradients(cell), atol=EXACT, what=f"{run.where}, gradients")


def _probed(sub: Submission) -> Iterator[tuple[Cell, Record]]:
    run = sub.run("probe")
    for at, case in enumerate(run.cases):
        where = f"{case['condition']}, with a seed of the grader's"
        yield Cell((case["condition"],), case["seed"]), Record.of(run.returned(at), where)

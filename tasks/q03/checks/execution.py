"""The study ran, and its numbers are sound."""

from collections.abc import Iterator
from statistics import mean, median

import numpy as np

from pytest_sciscore import Submission, Verdict, check

from .evidence import replays, verified_shots
from .log import Log
from .messages import digest, fail, of_each, quote, shots_text, some
from .protocol import CONDITIONS, NEVER, REPORT_ATOL, RUNS, RunKey, ansatz
from .results import Record, Results

ERROR = "final_energy_error_hartree"
SHOTS_TO_ACCURACY = "shots_to_chemical_accuracy"
RATE_ATOL = 0.005
"""0.33 will do for one in three."""


@check(needs_run=True)
def cells_ran(sub: Submission, *, at_least: int = 22) -> Iterator[Verdict]:
    """Enough runs finished, each gap has a cause, and all eight conditions are summarized."""
    run = sub.run("study")
    if not run.ok:
        yield fail(f"study.py {run.failure}")
        return
    results, log = sub.once(Results), sub.once(Log)
    done = [key for key, one in results.runs.items() if key in log and _has_error(one)]
    enough = len(done) >= at_least
    count = f"{len(done)} of {len(RUNS)} runs have logged calls and a final error"
    yield Verdict(1, count) if enough else fail(f"{count}, want at least {at_least}")
    causes = {key: one.data.get("cause") for key, one in results.missing_runs.items()}
    explained = {key for key, cause in causes.items() if isinstance(cause, str) and cause.strip()}
    if silent := [key for key in RUNS if key not in done and key not in explained]:
        yield fail(f'results.json: "missing_runs" gives no cause for {some(silent)}')
    if both := [key for key in causes if key in results.runs]:
        yield fail(f'results.json: {some(both)} is in both "runs" and "missing_runs"')
    yield conditions_are_kept(results)
    for condition, summary in results.summaries.items():
        seeds, listed = [key.seed for key in results.runs_of(condition)], summary.get("seeds")
        if sorted(summary.vector("seeds", len(seeds))) != seeds:
            yield fail(f"{summary.where}: the seeds are {quote(listed)}, but its runs are {seeds}")


def conditions_are_kept(results: Results) -> Verdict:
    absent = ["/".join(one) for one in CONDITIONS if one not in results.summaries]
    if not absent:
        return Verdict(1, f"all {len(CONDITIONS)} pairs of optimizer and geometry are summarized")
    return fail(
        f"results.json: condition_summaries has no {some(absent)}; "
        f"its keys are {some([quote(name) for name in results.all_summaries])}",
        *([] if results.summaries else ["each key must name a geometry: were the two pooled?"]),
    )


@check
def numbers_are_valid(sub: Submission, *, needs_success: bool = True) -> Iterator[Verdict]:
    """Reported numbers are finite, in range and consistent, and some run reached the target."""
    results = sub.once(Results)
    sub.once(Log)
    runs = digest(
        of_each(results.runs, lambda key: _run_is_valid(sub, key)),
        "final energies and errors are finite and recompute, and no shot count falls",
    )
    yield runs
    yield digest(of_each([results], _summaries_are_valid), "the summaries agree with the runs")
    if not runs.score:
        return
    if any(shots < NEVER for shots in sub.once(verified_shots).values()):
        return
    message = "no verified run reaches chemical accuracy"
    if needs_success:
        yield fail(message)
    else:
        yield Verdict(1, warnings=[f"{message}, so the thresholds of H1 to H3 are uncalibrated"])


def _has_error(record: Record) -> bool:
    """NaN counts: it is a fault of the numbers, and does not make the run any less finished."""
    return type(record.data.get(ERROR)) in (int, float)


def _run_is_valid(sub: Submission, key: RunKey) -> Iterator[Verdict]:
    results, log = sub.once(Results), sub.once(Log)
    record = results.runs[key]
    falls = np.flatnonzero(np.diff(log.column(key, "cumulative_shots"), prepend=0) < 0)
    if len(falls):
        yield fail(f"{key}: cumulative_shots falls at call {falls[0] + 1}")
    if record.number(ERROR) < 0:
        raise record.wrong(ERROR, "0 or more")
    circuit = ansatz(results.initial_bits)
    final = record.vector("final_parameters", circuit.size)
    exact = circuit.energies(results.hamiltonians[key.geometry], final)[0]
    noisy, logged = record.number("final_energy_hartree"), log.column(key, "energy")
    returned = sub.once(replays)[key].energy
    wanted = {
        # Without a replay, which is another leaf's loss, it must at least be a logged energy.
        "final_energy_hartree": (
            logged[np.abs(logged - noisy).argmin()] if returned is None else returned
        ),
        "exact_energy_hartree": exact,
        ERROR: abs(exact - results.fci(key.geometry)),
    }
    for name, want in wanted.items():
        yield Verdict.close(record.number(name), want, atol=REPORT_ATOL, what=f"{key}, {name}")


def _summaries_are_valid(results: Results) -> Iterator[Verdict]:
    # Beside the eight, other keys are ignored. In their place, the rates must at least be rates.
    for summary in (results.summaries or results.all_summaries).values():
        if not 0 <= summary.number("success_rate") <= 1:
            raise summary.wrong("success_rate", "from 0 to 1")
    for condition, summary in results.summaries.items():
        if runs := results.runs_of(condition).values():
            yield from _summary_agrees(summary, list(runs))


def _summary_agrees(summary: Record, runs: list[Record]) -> Iterator[Verdict]:
    shots = [run.shots(SHOTS_TO_ACCURACY) for run in runs]
    for name, want, atol in (
        ("success_rate", mean(count < NEVER for count in shots), RATE_ATOL),
        (f"median_{ERROR}", median(run.number(ERROR) for run in runs), 2 * REPORT_ATOL),
    ):
        yield Verdict.close(summary.number(name), want, atol=atol, what=f"{summary.where}, {name}")
    got = summary.shots(f"median_{SHOTS_TO_ACCURACY}")
    if got != median(shots):
        yield fail(
            f"{summary.where}: median_{SHOTS_TO_ACCURACY} is {shots_text(got)}, "
            f"but that of its runs is {shots_text(median(shots))}"
        )

"""What any method must get right, however rough it is. None of these needs reference traces."""

from collections.abc import Iterator

import numpy as np

from pytest_sciscore.checks.arguments import NameList
from pytest_sciscore.domains.spin.checks.traces import Trace, read_traces
from pytest_sciscore.programs.submission import Submission
from pytest_sciscore.rubric.evidence import Measurement
from pytest_sciscore.rubric.verdict import Verdict, show
from pytest_sciscore.task.check import check
from pytest_sciscore.wording import count as counted


@check(needs_run=True)
def traces_well_formed(sub: Submission, *, runs: NameList) -> Iterator[Verdict]:
    """Each call returns finite real numbers, shaped (times, observables).

    runs: the gated batches.
    """
    for batch in runs:
        count = len(read_traces(sub, batch))
        yield Verdict(1, f"{batch}: {counted(count, 'trace')}, finite and rightly shaped")


@check(needs_run=True)
def traces_bounded(sub: Submission, *, runs: NameList, atol: float) -> Iterator[Verdict]:
    """Every value is in [-1, 1], as the mean of a Pauli matrix must be.

    runs: the gated batches.
    atol: how far outside a value may be.
    """
    for batch in runs:
        trace = max(read_traces(sub, batch), key=lambda one: np.abs(one.values).max())
        row, site = trace.worst(np.abs(trace.values))
        got = float(trace.values[row, site])
        message = f"{trace.place(row, site)}: got {show(got)}, want -1 to 1"
        yield _within(f"{batch}: excess over 1", max(0.0, abs(got) - 1), atol, message)


@check(needs_run=True)
def initial_z(sub: Submission, *, runs: NameList, atol: float) -> Iterator[Verdict]:
    """At time 0, each site's Z is that of the initial state.

    runs: the gated batches.
    atol: how far each may be from it.
    """
    for batch in runs:
        trace = max(read_traces(sub, batch), key=lambda one: _initial_errors(one).max())
        errors = _initial_errors(trace)
        site = int(errors.argmax())
        got, want = trace.values[0, site], trace.system.initial_z[site]
        message = f"{trace.place(0, site)}: got {show(got)}, want {show(want)}"
        verdict = _within(f"{batch}: error in initial Z", errors[site], atol, message)
        yield verdict if verdict.score else verdict.replace(findings=_initial_slips(trace, atol))


@check(needs_run=True)
def total_z_conserved(sub: Submission, *, runs: NameList, atol: float) -> Iterator[Verdict]:
    """Where an instance lists total Z as conserved, it stays at the initial state's value.

    runs: the gated batches.
    atol: the largest drift, divided by the number of sites.
    """
    for batch in runs:
        traces = read_traces(sub, batch)
        traces = [one for one in traces if "total_Z" in one.instance.get("conserved", ())]
        if not traces:
            yield Verdict(1, f"{batch}: total Z is not conserved, so it may drift")
            continue
        trace = max(traces, key=lambda one: _drifts(one).max())
        drifts = _drifts(trace)
        row = int(drifts.argmax())
        message = (
            f"{trace.name}, time {trace.times[row]:g}: total Z has drifted by "
            f"{drifts[row]:.6g} per site, want no drift"
        )
        yield _within(f"{batch}: drift of total Z per site", drifts[row], atol, message)


def _within(what: str, error: float, atol: float, miss: str) -> Verdict:
    measured = [Measurement(what, error, atol)]
    if error <= atol:
        return Verdict(1, f"{what} is at most {error:.2g}, within {atol:g}", measurements=measured)
    # It quotes only the instance, which the candidate was given.
    message = f"{miss}, to within {atol:g}"
    return Verdict(0, message, feedback=message, measurements=measured)


def _initial_errors(trace: Trace) -> np.ndarray:
    errors: np.ndarray = np.abs(trace.values[0] - trace.system.initial_z)
    return errors


def _drifts(trace: Trace) -> np.ndarray:
    changes = (trace.values - trace.system.initial_z) / trace.system.n_sites
    with np.errstate(over="ignore"):
        drifts: np.ndarray = np.abs(changes.sum(axis=1))
    return drifts


def _initial_slips(trace: Trace, atol: float) -> list[str]:
    """The common slips that would give exactly this first row."""
    want = trace.system.initial_z
    ly = trace.instance.get("geometry", {}).get("Ly", 1)
    slips = {
        "every site has the opposite sign: is bit 1 taken for up? Bit 0 is up": -want,
        "every site is half of what it should be: spin matrices for Pauli matrices?": want / 2,
        "the sites are in reverse order: is site 0 the last bit of a state's index?": want[::-1],
        "the lattice is transposed: site (x, y) is x * Ly + y": want.reshape(-1, ly).T.ravel(),
    }
    return [text for text, row in slips.items() if np.abs(trace.values[0] - row).max() <= atol]

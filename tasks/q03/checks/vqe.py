"""The runs are real: the prescribed ansatz, start, noise and optimizers."""

from collections.abc import Iterator

import numpy as np

from pytest_sciscore import ArtifactError, Plot, Series, Submission, Verdict, check

from .evidence import replays
from .log import Log
from .messages import digest, fail, of_each, some
from .protocol import (
    ACCURACY,
    GEOMETRIES,
    LOG_ATOL,
    OPTIMIZERS,
    SHOTS,
    WINDOW,
    RunKey,
    running_mean,
)
from .results import Results

_PLOTTED = 120


@check
def vqe_replays(sub: Submission, *, qubits: list[int]) -> Iterator[Verdict]:
    """Every energy recomputes, and Qiskit's optimizers retrace every logged path."""
    results = sub.once(Results)
    if results.qubits not in qubits:
        yield fail(f"the ansatz has {results.qubits} qubits, want {' or '.join(map(str, qubits))}")
    if absent := [name for name in OPTIMIZERS if all(k.optimizer != name for k in results.runs)]:
        yield fail(f"there is no completed run of {some(absent)}")
    replayed = sub.once(replays)

    def judge(key: RunKey) -> Iterator[Verdict]:
        yield from replayed[key].verdicts
        if (point := replayed[key].point) is not None:
            final = results.runs[key].vector("final_parameters", len(point))
            i = int(np.abs(final - point).argmax())
            what = f"{key}, final_parameters[{i}]"
            yield Verdict.close(final[i], point[i], atol=LOG_ATOL, what=what)

    all_well = f"{len(replayed)} runs on {results.qubits} qubits recompute and replay, call by call"
    verdict = digest(of_each(replayed, judge), all_well)
    yield verdict.replace(plots=[plot for name in GEOMETRIES if (plot := _plot(sub, name))])


def _plot(sub: Submission, geometry: str) -> Plot | None:
    """Each optimizer's first seed, at calls spaced evenly along a logarithmic axis."""
    results, log = sub.once(Results), sub.once(Log)
    series: dict[str, Series] = {}
    for key in results.runs:
        if key.geometry != geometry or key.optimizer in series:
            continue
        try:
            means = running_mean(log.column(key, "energy"))
        except ArtifactError:
            continue
        if len(means):
            calls = np.unique(np.geomspace(WINDOW, len(means) + WINDOW - 1, _PLOTTED).round())
            picked = means[calls.astype(int) - WINDOW].round(5)
            name = f"{key.optimizer}, seed {key.seed}"
            series[key.optimizer] = Series(name, tuple(calls * SHOTS), tuple(picked))
    if not series:
        return None
    ends = (WINDOW * SHOTS, max(one.x[-1] or 0 for one in series.values()))
    fci = results.fci(geometry)
    band = (fci - ACCURACY,) * 2, (fci + ACCURACY,) * 2
    target = Series("FCI, within chemical accuracy", ends, (fci, fci), *band, style="dashed")
    return Plot(
        f"Energy against shots, {geometry}",
        (*series.values(), target),
        x_label="cumulative shots",
        y_label="mean of the last 5 logged energies (Ha)",
        log_x=True,
    )

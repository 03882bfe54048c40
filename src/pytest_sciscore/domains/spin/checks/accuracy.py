"""The error against the stored traces: measured and plotted, never gated."""

import numpy as np

from pytest_sciscore.checks.arguments import Name
from pytest_sciscore.domains.spin import stored
from pytest_sciscore.domains.spin.checks.traces import Trace, read_traces
from pytest_sciscore.domains.spin.system import Floats
from pytest_sciscore.errors import TaskFault
from pytest_sciscore.programs.submission import Submission
from pytest_sciscore.rubric.evidence import Plot, Series
from pytest_sciscore.rubric.verdict import Verdict
from pytest_sciscore.task.check import check
from pytest_sciscore.wording import count

_SITES_PLOTTED = 2


@check(needs_run=True)
def trace_error(sub: Submission, *, metric: Name) -> Verdict:
    """Record the mean, over the run's instances, of the largest absolute error.

    Any error earns full marks. The leaf falls short only where there is nothing to measure.

    metric: the name to record it under.
    """
    run = sub.run()
    try:
        document = stored.parse_stored(sub.task.json(stored.FILE))
        references = stored.references_for(document, run.name, run.cases)
    except stored.StoredError as error:
        remedy = f"Run: {stored.REGENERATE} TASK"
        raise TaskFault(f"the task's {stored.FILE} {error}. {remedy}") from None
    traces = read_traces(sub, run.name)
    exact = [np.array(reference.traces) for reference in references]
    errors = [np.abs(trace.values - want) for trace, want in zip(traces, exact, strict=True)]
    largest = np.array([error.max() for error in errors])
    # Divided first and capped, since finite answers can be large enough to overflow a sum.
    mean = min(sum((largest / len(largest)).tolist()), float(largest.max()))
    worst = int(largest.argmax())
    row, site = traces[worst].worst(errors[worst])
    uncertainty = max(reference.uncertainty for reference in references)
    lines = [
        f"{metric} is {mean:.4g}, over {count(len(traces), 'instance')}",
        f"worst at {traces[worst].place(row, site)}: got {traces[worst].values[row, site]:.6g}, "
        f"want {exact[worst][row, site]:.6g}",
    ]
    if mean <= uncertainty:
        lines[1] = f"that is within the reference's own uncertainty of {uncertainty:.1e}"
    plots = [_site_plot(traces[worst], exact[worst], errors[worst]), _error_plot(traces, errors)]
    return Verdict(1, "\n".join(lines), metrics={metric: mean}, plots=plots)


def _site_plot(trace: Trace, exact: Floats, errors: Floats) -> Plot:
    series, times = [], tuple(trace.times)
    for site in np.argsort(-errors.max(axis=0), kind="stable")[:_SITES_PLOTTED]:
        series += [
            Series(f"site {site}", times, tuple(trace.values[:, site])),
            Series(f"site {site}, reference", times, tuple(exact[:, site]), style="dashed"),
        ]
    return Plot(f"The worst sites of {trace.name}", tuple(series), "time", "Z")


def _error_plot(traces: list[Trace], errors: list[Floats]) -> Plot:
    series = [
        Series(trace.name, tuple(trace.times), tuple(error.max(axis=1)))
        for trace, error in zip(traces, errors, strict=True)
    ]
    return Plot("The largest error at each time", tuple(series), "time", "absolute error")

"""Wrong: reports site (x, y) in column y * Lx + x."""

from clusters import cluster_traces

PRIORS = {"family": "cluster mean field", "parameters": {"seeds": []}, "notes": "2 x 2 patches."}


def simulate(instance, times):
    traces = cluster_traces(instance, times, patch=(2, 2), step=0.05)
    grids = traces.reshape(len(times), instance["geometry"]["Lx"], instance["geometry"]["Ly"])
    return grids.transpose(0, 2, 1).reshape(traces.shape)

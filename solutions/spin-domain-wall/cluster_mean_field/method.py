"""Cluster mean field, with six sites to a cluster."""

import os

# The matrices are too small to share between threads. This must precede the import of numpy.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

from clusters import cluster_traces

PRIORS = {
    "family": "cluster mean field",
    "parameters": {"patch": {"chain": [6, 1], "square_open": [3, 2]}, "step": 0.05, "seeds": []},
    "notes": "Clusters are never entangled, and one of definite total Z exchanges no spin with "
    "its neighbours. No training.",
}


def simulate(instance, times):
    parameters = PRIORS["parameters"]
    patch = parameters["patch"][instance["geometry"]["type"]]
    return cluster_traces(instance, times, patch, parameters["step"])

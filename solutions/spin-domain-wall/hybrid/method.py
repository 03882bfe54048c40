"""The whole state vector where that is cheap, and cluster mean field beyond."""

import os

# Sparse products use one thread, and idle ones would only spin. This must precede numpy.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from clusters import cluster_traces, pauli_entries, site_z
from scipy import sparse, special

PRIORS = {
    "family": "hybrid: exact, then clusters",
    "parameters": {
        "exact_sites": 16,
        "patch": {"chain": [6, 1], "square_open": [3, 2]},
        "step": 0.05,
        "seeds": [],
    },
    "notes": "Size-adaptive. Up to exact_sites, a Chebyshev expansion of the state vector, so "
    "the scored error says nothing of larger systems. Beyond, cluster mean field. No training.",
}


def simulate(instance, times):
    parameters = PRIORS["parameters"]
    if instance["n_sites"] <= parameters["exact_sites"]:
        return state_vector_traces(instance, np.array(times))
    patch = parameters["patch"][instance["geometry"]["type"]]
    return cluster_traces(instance, times, patch, parameters["step"])


def state_vector_traces(instance, times):
    n_sites = instance["n_sites"]
    norm = sum(abs(value) for value, _ in instance["terms"])
    matrix = hamiltonian(instance) / norm
    orders = np.arange(int(norm * times.max() + 8 * np.cbrt(norm * times.max()) + 10))
    vectors = np.zeros((len(orders), 2**n_sites), dtype=matrix.dtype)
    vectors[0, sum(bit << site for site, bit in enumerate(instance["initial_state"]["bits"]))] = 1
    vectors[1] = matrix @ vectors[0]
    for k in orders[2:]:
        vectors[k] = 2 * (matrix @ vectors[k - 1]) - vectors[k - 2]
    weights = (2 - (orders == 0)) * (-1j) ** orders * special.jv(orders, norm * times[:, None])
    states = weights.real.copy() @ vectors + 1j * (weights.imag.copy() @ vectors)
    return np.abs(states) ** 2 @ site_z(n_sites)


def hamiltonian(instance):
    size = 2 ** instance["n_sites"]
    matrix = sparse.csr_array((size, size))
    for value, paulis in instance["terms"]:
        columns, entries = pauli_entries(paulis, instance["n_sites"])
        term = value * np.real_if_close(entries), columns, np.arange(size + 1)
        matrix += sparse.csr_array(term, shape=matrix.shape)
    return matrix

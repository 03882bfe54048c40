"""Simple update in quimb, on the graph of the bonds: an MPS on a chain, and a PEPS on a square."""

import math
import os
from collections import defaultdict
from itertools import groupby

# The tensors are too small to repay threads or compilation. These must precede the imports.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["NUMBA_DISABLE_JIT"] = "1"

import numpy as np
import quimb
import quimb.tensor
from scipy.linalg import expm

PRIORS = {
    "family": "simple update (quimb)",
    "parameters": {"bond_dimension": {"chain": 12, "square_open": 3}, "step": 0.1, "seeds": []},
    "notes": "Second-order Trotter gates. Each tensor's surroundings are taken to be the weights "
    "on its bonds, which ignores the loops of a square lattice. No training.",
}


def simulate(instance, times):
    bonds = bond_hamiltonians(instance["terms"])
    state, weights = product_state(instance["initial_state"]["bits"], bonds), {}
    max_bond = PRIORS["parameters"]["bond_dimension"][instance["geometry"]["type"]]
    rows, now = [], 0.0
    for time in times:
        if steps := math.ceil((time - now) / PRIORS["parameters"]["step"] - 1e-9):
            for layer, share in trotter_layers(bonds, steps):
                for bond in layer:
                    gate = expm(-1j * share * (time - now) * bonds[bond])
                    state.gate_simple_(gate, bond, weights, max_bond=max_bond, cutoff=1e-10)
        state.gauge_all_simple_(gauges=weights, max_iterations=2)
        rows.append([measure_z(state, weights, site) for site in range(instance["n_sites"])])
        now = time
    return rows


def bond_hamiltonians(terms):
    """A 4 x 4 matrix for each bond. A site's fields are shared out between its bonds."""
    terms = [(value, {int(site): p for site, p in paulis.items()}) for value, paulis in terms]
    pairs = sorted({tuple(sorted(paulis)) for _, paulis in terms if len(paulis) == 2})
    bonds = defaultdict(complex)
    for value, paulis in terms:
        holders = [pair for pair in pairs if paulis.keys() <= set(pair)]
        for pair in holders:
            matrices = [np.asarray(quimb.pauli(paulis.get(site, "I"))) for site in pair]
            bonds[pair] += value / len(holders) * np.kron(*matrices)
    return dict(bonds)


def trotter_layers(bonds, steps):
    """Layers of bonds that share no site, each with its share of the time."""
    layers = defaultdict(list)
    for i, j in bonds:
        layers[j - i, i // (j - i) % 2].append((i, j))
    order = [*layers, *reversed(layers)] * steps
    return [(layers[key], len(list(run)) / (2 * steps)) for key, run in groupby(order)]


def product_state(bits, bonds):
    state = quimb.tensor.TN_from_edges_with_value(1.0, list(bonds), D=1, phys_dim=2)
    for site, bit in enumerate(bits):
        state[site].modify(data=state[site].data * np.eye(2, dtype=complex)[bit])
    return state


def measure_z(state, weights, site):
    tensor = state[site].copy()
    bonds = [index for index in tensor.inds if index in weights]
    for index in bonds:
        tensor.multiply_index_diagonal_(index, weights[index])
    amplitudes = tensor.to_dense([state.site_ind(site)], bonds)
    up, down = np.sum(np.abs(amplitudes) ** 2, axis=1)
    return (up - down) / (up + down)

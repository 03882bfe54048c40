"""Rigorous bounds on the energy. The cost of a Chebyshev expansion grows with their width."""

import numpy as np

from pytest_sciscore.domains.spin.system import Pauli, Terms, signs

_CLUSTER_SITES = 6


def energy_bounds(terms: Terms) -> tuple[float, float]:
    """Split the terms into small clusters, and add up the extreme eigenvalues of each."""
    lowest = highest = 0.0
    for support, cluster in _clusters(terms):
        if len(cluster) == 1:
            energies = np.array([-1, 1]) * abs(next(iter(cluster.values())))
        else:
            energies = np.linalg.eigvalsh(_dense(Pauli(support, 0).sites, cluster))
        lowest, highest = lowest + energies[0], highest + energies[-1]
    return float(lowest), float(highest)


def _clusters(terms: Terms) -> list[tuple[int, Terms]]:
    supports: list[int] = []
    clusters: list[Terms] = []
    for pauli in sorted(terms, key=lambda pauli: pauli.sites):
        support = pauli.x | pauli.z
        for k, joined in enumerate(supports):
            if joined & support and (joined | support).bit_count() <= _CLUSTER_SITES:
                supports[k] |= support
                clusters[k][pauli] = terms[pauli]
                break
        else:
            supports.append(support)
            clusters.append({pauli: terms[pauli]})
    return list(zip(supports, clusters, strict=True))


def _dense(sites: list[int], terms: Terms) -> np.ndarray:
    def packed(mask: int) -> int:
        return sum((mask >> site & 1) << k for k, site in enumerate(sites))

    rows = np.arange(1 << len(sites))
    values = np.array([value * pauli.phase for pauli, value in terms.items()])
    entries = signs(rows, [packed(pauli.z) for pauli in terms]) * values
    matrix = np.zeros((len(rows), len(rows)), dtype=entries.dtype)
    for k, pauli in enumerate(terms):
        matrix[rows, rows ^ packed(pauli.x)] += entries[:, k]
    return matrix

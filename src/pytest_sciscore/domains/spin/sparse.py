"""The plain route: Kronecker products and scipy's expm_multiply, with no use of symmetry."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import expm_multiply

from pytest_sciscore.domains.spin.memory import require_memory
from pytest_sciscore.domains.spin.system import Floats, Pauli, System

_MATRICES: dict[tuple[int, int], Any] = {
    (1, 0): [[0, 1], [1, 0]],
    (1, 1): [[0, -1j], [1j, 0]],
    (0, 1): [[1, 0], [0, -1]],
}


def sparse_traces(system: System, times: Floats, memory: int) -> Floats:
    n_sites = system.n_sites
    per_row = len({pauli.x for pauli in system.terms}) + 1
    # scipy holds about five copies of the matrix, at 24 bytes an entry.
    needed = 24 * 2**n_sites * (5 * per_row + len(system.observables) + 8)
    require_memory(needed, memory, n_sites)
    hamiltonian = sparse.csr_array((2**n_sites, 2**n_sites), dtype=complex)
    for pauli, value in system.terms.items():
        hamiltonian += value * _matrix(pauli, n_sites)
    observables = [_matrix(pauli, n_sites) for pauli in system.observables]
    state = np.zeros(2**n_sites, dtype=complex)
    state[system.start] = 1.0
    traces, now = np.empty((len(times), len(observables))), 0.0
    for row in np.argsort(times):
        state = expm_multiply(-1j * (times[row] - now) * hamiltonian, state)
        now = times[row]
        traces[row] = [np.vdot(state, matrix @ state).real for matrix in observables]
    return traces


def _matrix(pauli: Pauli, n_sites: int) -> Any:
    matrix, done = sparse.eye_array(1), 0
    for site in pauli.sites:
        factor = sparse.csr_array(_MATRICES[pauli.x >> site & 1, pauli.z >> site & 1])
        matrix = sparse.kron(sparse.eye_array(2 ** (site - done)), matrix, format="coo")
        matrix, done = sparse.kron(factor, matrix, format="coo"), site + 1
    return sparse.kron(sparse.eye_array(2 ** (n_sites - done)), matrix, format="csr")

"""An XX chain in Z fields, which the Jordan-Wigner transformation maps to free fermions."""

import numpy as np

from pytest_sciscore.domains.spin.system import Floats, InstanceError, Pauli, System


def fermion_traces(system: System, times: Floats) -> Floats:
    energies, modes = np.linalg.eigh(_hopping_matrix(system))
    if any(pauli.x or pauli.z.bit_count() != 1 for pauli in system.observables):
        raise InstanceError("free fermions give only the Z of single sites: use exact_traces")
    measured = modes[[pauli.sites[0] for pauli in system.observables]]
    traces = np.empty((len(times), len(measured)))
    for row, time in enumerate(times):
        propagator = (measured * np.exp(-1j * time * energies)) @ modes.T
        traces[row] = np.abs(propagator) ** 2 @ system.initial_z
    return traces


def fermion_traces_by_expm(system: System, times: Floats) -> Floats:
    """Every site's Z without diagonalising: the cross-check where no state vector would fit."""
    from scipy.linalg import expm

    matrix = _hopping_matrix(system)
    return np.array([np.abs(expm(-1j * time * matrix)) ** 2 @ system.initial_z for time in times])


def is_free(system: System) -> bool:
    """Whether every term is a Z field, or half of an XX + YY bond between sites i and i + 1."""
    for (x, z), value in system.terms.items():
        field = not x and z.bit_count() == 1
        bond = x == 3 * (x & -x) and x and z in (0, x)
        if not (field or (bond and system.terms.get(Pauli(x, z ^ x)) == value)):
            return False
    return True


def _hopping_matrix(system: System) -> Floats:
    """The Hamiltonian of one down spin."""
    if not is_free(system):
        raise InstanceError(
            "these terms are not free fermions: want only Z fields, and equal XX and YY "
            "couplings between neighbouring sites. Use exact_traces"
        )
    matrix = np.zeros((system.n_sites, system.n_sites))
    for pauli, value in system.terms.items():
        i, j = pauli.sites[0], pauli.sites[-1]
        matrix[i, j] = matrix[j, i] = -2 * value if i == j else 2 * value
    return matrix

"""The Jordan-Wigner transformation turns an XX chain's down spins into free fermions."""

import numpy as np


def site_z(terms, bits, times):
    hopping = np.zeros((len(bits), len(bits)))
    for value, paulis in terms:
        i, j = map(int, paulis)
        # XX and YY each move a down spin to the next site with their own coefficient.
        hopping[i, j] += value
        hopping[j, i] += value
    energies, modes = np.linalg.eigh(hopping)
    propagators = modes * np.exp(-1j * np.outer(times, energies))[:, None] @ modes.T
    return np.abs(propagators) ** 2 @ (1 - 2 * np.array(bits))

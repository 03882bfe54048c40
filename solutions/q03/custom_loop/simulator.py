"""efficient_su2(2, reps=2, entanglement="linear") on the Hartree-Fock state, in plain numpy."""

import numpy as np

INITIAL_BITS = "01"  # The ansatz's two CNOTs cancel, so small angles stay near Hartree-Fock.
SIZE = 12


def states(points):
    """One four-component state for each row of angles."""
    layers = np.asarray(points).reshape(-1, 3, 2, 2) / 2  # point, layer, RY or RZ, qubit
    cos, sin, phase = np.cos(layers[:, :, 0]), np.sin(layers[:, :, 0]), np.exp(1j * layers[:, :, 1])
    gates = np.array([[cos / phase, -sin / phase], [sin * phase, cos * phase]])
    psi = np.zeros((len(layers), 4), dtype=complex)
    psi[:, int(INITIAL_BITS, 2)] = 1
    for layer in range(3):
        if layer:
            psi = psi[:, [0, 3, 2, 1]]  # CNOT from qubit 0 to qubit 1
        low, high = gates[..., layer, 0], gates[..., layer, 1]
        psi = np.einsum("acn,bdn,ncd->nab", high, low, psi.reshape(-1, 2, 2)).reshape(-1, 4)
    return psi


class Simulator:
    def __init__(self, hamiltonian):
        self.weights = hamiltonian.coeffs.real
        self.paulis = hamiltonian.paulis.to_matrix(array=True)
        self.ground = np.linalg.eigvalsh(hamiltonian.to_matrix())[0]

    def moments(self, points):
        """The exact energies, and their variances for one shot."""
        psi = states(points)
        means = np.einsum("ni,tij,nj->nt", psi.conj(), self.paulis, psi).real
        return means @ self.weights, (1 - means**2) @ self.weights**2

"""Exact energies of small molecules and of variational circuits. Needs the `chemistry` extra.

PySCF and Qiskit are imported on first use.
"""

from pytest_sciscore.domains.chemistry.molecule import (
    fci_energy,
    fock_space_levels,
    hartree_fock_energy,
)
from pytest_sciscore.studies.circuits import Ansatz, PauliSum

__all__ = ["Ansatz", "PauliSum", "fci_energy", "fock_space_levels", "hartree_fock_energy"]

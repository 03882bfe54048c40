"""The four-qubit Jordan-Wigner Hamiltonian of H2."""

from qiskit_nature.second_q.drivers import PySCFDriver
from qiskit_nature.second_q.mappers import JordanWignerMapper
from qiskit_nature.second_q.operators import FermionicOp


def build(bond_length):
    half = bond_length / 2
    driver = PySCFDriver(atom=[f"H {-half} 0 0", f"H {half} 0 0"], basis="sto-3g")
    energy = driver.run().hamiltonian
    repulsion = FermionicOp({"": energy.nuclear_repulsion_energy}, num_spin_orbitals=4)
    return JordanWignerMapper().map(energy.second_q_op() + repulsion)

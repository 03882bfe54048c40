"""H2 on two qubits: the parity mapping, reduced by the conserved electron numbers."""

from qiskit.quantum_info import SparsePauliOp
from qiskit_nature.second_q.drivers import PySCFDriver
from qiskit_nature.second_q.mappers import ParityMapper


def build(bond_length):
    problem = PySCFDriver(atom=f"H 0 0 0; H 0 0 {bond_length}", basis="sto3g").run()
    mapper = ParityMapper(num_particles=problem.num_particles)
    electronic = mapper.map(problem.hamiltonian.second_q_op())
    return (electronic + SparsePauliOp("II", problem.nuclear_repulsion_energy)).simplify()

"""The chemistry domain, against recorded values and against Qiskit's own simulation."""

import re

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import efficient_su2
from qiskit.quantum_info import Pauli, SparsePauliOp, Statevector
from qiskit_nature.second_q.drivers import PySCFDriver
from qiskit_nature.second_q.mappers import JordanWignerMapper
from support import ROOT

from pytest_sciscore.domains.chemistry import (
    Ansatz,
    PauliSum,
    fci_energy,
    fock_space_levels,
    hartree_fock_energy,
)


@pytest.mark.parametrize(
    ("length", "hartree_fock", "fci"),
    [
        (0.74, -1.1167593073964255, -1.1372838344885023),
        (1.5, -0.9108735545943865, -0.9981493534714101),
    ],
)
def test_h2_has_its_recorded_energies(length, hartree_fock, fci):
    atoms = f"H 0 0 0; H 0 0 {length}"
    assert hartree_fock_energy(atoms, "sto3g") == pytest.approx(hartree_fock, abs=1e-9)
    assert fci_energy(atoms, "sto3g") == pytest.approx(fci, abs=1e-9)


@pytest.mark.parametrize(
    ("atoms", "basis", "charge", "spin"),
    [
        ("H 0 0 0; H 0 0 1.1", "sto3g", 0, 0),
        ("H 0 0 0; H 0 0 0.9", "6-31g", 0, 0),
        ("He 0 0 0; H 0 0 0.8", "sto3g", 1, 0),
        ("H 0 0 0; H 0 0 0.9; H 0 0.4 2.0", "sto3g", 0, 1),
    ],
)
def test_levels_are_those_of_the_jordan_wigner_matrix(atoms, basis, charge, spin):
    problem = PySCFDriver(atom=atoms, basis=basis, charge=charge, spin=spin).run()
    matrix = JordanWignerMapper().map(problem.hamiltonian.second_q_op()).to_matrix()
    matrix += problem.nuclear_repulsion_energy * np.eye(len(matrix))
    levels = fock_space_levels(atoms, basis, charge=charge, spin=spin)
    np.testing.assert_allclose(levels, np.linalg.eigvalsh(matrix), atol=1e-7)
    sector = [i for i in range(len(matrix)) if i.bit_count() == sum(problem.num_particles)]
    ground = np.linalg.eigvalsh(matrix[np.ix_(sector, sector)])[0]
    assert fci_energy(atoms, basis, charge=charge, spin=spin) == pytest.approx(ground, abs=1e-7)


def test_one_electron_has_no_correlation_and_a_triplet_lies_higher():
    atoms = "H 0 0 0; H 0 0 1.0"
    ion = {"charge": 1, "spin": 1}
    assert fci_energy(atoms, "6-31g", **ion) == pytest.approx(
        hartree_fock_energy(atoms, "6-31g", **ion), abs=1e-9
    )
    assert fci_energy(atoms, "sto3g", spin=2) > fci_energy(atoms, "sto3g") + 0.1


def test_a_molecule_that_is_too_large_is_refused():
    with pytest.raises(ValueError, match="determinants are too many"):
        fci_energy("Ne 0 0 0", "cc-pvdz")
    with pytest.raises(ValueError, match="orbitals are too many"):
        fock_space_levels("Ne 0 0 0", "cc-pvdz")


def every_kind_of_gate():
    angles, circuit = ParameterVector("a", 11), QuantumCircuit(3)
    circuit.h(2)
    circuit.cx(2, 0)
    circuit.ry(0.3, 1)
    circuit.barrier()
    for i, name in enumerate(["rxx", "ryy", "rzz"]):
        getattr(circuit, name)(angles[10 - i], i, (i + 2) % 3)
    for i in range(9):
        getattr(circuit, ["rx", "ry", "rz"][i // 3])(angles[i], i % 3)
    return circuit


@pytest.mark.parametrize(
    "circuit",
    [*(efficient_su2(n, reps=2, entanglement="linear") for n in (1, 2, 4)), every_kind_of_gate()],
)
def test_energies_and_variances_are_qiskits(circuit):
    random = np.random.default_rng(0)
    labels = ["".join(random.choice(list("IXYZ"), circuit.num_qubits)) for _ in range(12)]
    terms = {label: random.normal() for label in [*labels, "I" * circuit.num_qubits]}
    points = random.uniform(-7, 7, (5, circuit.num_parameters))
    states = [Statevector(circuit.assign_parameters(point)) for point in points]
    means = np.array([[one.expectation_value(Pauli(p)).real for p in terms] for one in states])
    weights = np.array(list(terms.values()))

    ansatz, hamiltonian = Ansatz(circuit), PauliSum(terms)
    _, variances = hamiltonian.measure(ansatz.states(points))
    np.testing.assert_allclose(ansatz.energies(hamiltonian, points), means @ weights, atol=1e-12)
    np.testing.assert_allclose(variances, (1 - means**2) @ weights**2, atol=1e-12)
    matrix = SparsePauliOp.from_list(list(terms.items())).to_matrix()
    np.testing.assert_allclose(hamiltonian.matrix, matrix, atol=1e-12)


@pytest.mark.parametrize(
    "terms", [{}, {"X": 1, "ZZ": 1}, {"A": 1}, {"": 1}, {"Z": np.nan}, {"Z" * 11: 1}]
)
def test_bad_terms_are_refused(terms):
    with pytest.raises(ValueError, match="must be"):
        PauliSum(terms)


def test_what_cannot_be_compiled_or_bound_is_refused():
    circuit = QuantumCircuit(1)
    circuit.rx(2 * Parameter("a"), 0)
    with pytest.raises(ValueError, match="plain parameter"):
        Ansatz(circuit)
    ansatz = Ansatz(efficient_su2(2, reps=2))
    with pytest.raises(ValueError, match="rows of 12 parameters"):
        ansatz.states(np.zeros(11))
    with pytest.raises(ValueError, match="2 qubits"):
        ansatz.energies(PauliSum({"Z": 1}), np.zeros(12))


def test_the_manuals_example_runs():
    page = (ROOT / "docs/tasks/q03.md").read_text("utf-8")
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names)
    assert names["energies"].shape == (1000,)

"""Exact states and energies of small circuits, for many parameter vectors at once.

Qubits are in Qiskit's order: the last character of a Pauli label is qubit 0.
"""

import math
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache, reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

MAX_QUBITS = 10
"""Operators are held as dense matrices."""

Reals = NDArray[np.float64]
Complexes = NDArray[np.complex128]

_PAULIS = {
    "I": [[1, 0], [0, 1]],
    "X": [[0, 1], [1, 0]],
    "Y": [[0, -1j], [1j, 0]],
    "Z": [[1, 0], [0, -1]],
}
_ROTATIONS = {"rx": "X", "ry": "Y", "rz": "Z", "rxx": "X", "ryy": "Y", "rzz": "Z"}


class PauliSum:
    """A Hamiltonian, from real coefficients by Pauli label: `PauliSum({"IZ": 0.4, "XX": 0.2})`."""

    def __init__(self, terms: Mapping[str, float]) -> None:
        widths = {len(label) for label in terms}
        if len(widths) != 1 or not set("".join(terms)) <= set(_PAULIS):
            raise ValueError("Pauli labels must be strings of I, X, Y and Z, all of one length")
        if not all(map(math.isfinite, terms.values())):
            raise ValueError("coefficients must be finite")
        self.qubits = _width(widths.pop())
        self.terms = dict(sorted(terms.items()))

    @cached_property
    def matrix(self) -> Complexes:
        zero = np.zeros((2**self.qubits,) * 2, dtype=complex)
        return sum((value * _dense(label) for label, value in self.terms.items()), zero)

    @cached_property
    def levels(self) -> Reals:
        """The eigenvalues, in ascending order."""
        return np.asarray(np.linalg.eigvalsh(self.matrix), dtype=float)

    def measure(self, states: Complexes) -> tuple[Reals, Reals]:
        """Each state's energy, and the variance of an estimate from one shot of every term."""
        kets = np.ascontiguousarray(states.T)
        bras = kets.conj()
        energy, variance = np.zeros(len(states)), np.zeros(len(states))
        for label, value in self.terms.items():
            mean = np.einsum("in,in->n", bras, _pauli(label)(kets)).real
            energy += value * mean
            if label.strip("I"):
                variance += value**2 * np.maximum(1 - mean**2, 0)
        return energy, variance


class Ansatz:
    """A Qiskit circuit, compiled to give its state at many parameter vectors at once.

    Gates are fixed unitaries, or rx, ry, rz, rxx, ryy and rzz of one plain parameter.
    """

    def __init__(self, circuit: Any) -> None:
        self.qubits = _width(circuit.num_qubits)
        self.size = int(circuit.num_parameters)
        """The number of parameters, which go in the order of `circuit.parameters`."""
        steps: list[tuple[Complexes, int | None]] = []
        for step in circuit.data:
            if step.name == "barrier":
                continue
            matrix, index = _compile(circuit, step)
            if index is None and steps and steps[-1][1] is None:
                matrix = matrix @ steps.pop()[0]
            steps.append((matrix, index))
        self._steps = [(_action(one), _action(one.conj().T), index) for one, index in steps]

    def states(self, parameters: ArrayLike) -> Complexes:
        """One state for each row of `parameters`, up to the circuit's global phase."""
        return self._forward(*self._rotations(parameters)).T

    def energies(self, hamiltonian: PauliSum, parameters: ArrayLike) -> Reals:
        """The exact energy at each row of `parameters`."""
        self._fits(hamiltonian)
        return hamiltonian.measure(self.states(parameters))[0]

    def gradients(self, hamiltonian: PauliSum, parameters: ArrayLike) -> Reals:
        """The energy's exact gradient at each row, for the cost of three energies.

        This is the adjoint method: Jones and Gacon, arXiv:2009.02823.
        """
        self._fits(hamiltonian)
        cos, sin = self._rotations(parameters)
        kets = self._forward(cos, sin)
        rows, slopes = kets.shape[1], np.zeros(cos.shape)
        # The states, and beside them the Hamiltonian times each, go back through the circuit.
        pushed = sum(value * _pauli(label)(kets) for label, value in hamiltonian.terms.items())
        both = np.hstack([kets, pushed])
        cos, sin = np.tile(cos, 2), np.tile(sin, 2)
        for _, undo, index in reversed(self._steps):
            moved = undo(both)
            if index is None:
                both = moved
                continue
            slopes[index] += (both[:, rows:].conj() * moved[:, :rows]).sum(axis=0).imag
            both = cos[index] * both - sin[index] * moved
        return slopes.T

    def _rotations(self, parameters: ArrayLike) -> tuple[Reals, Complexes]:
        halves = np.atleast_2d(np.asarray(parameters, dtype=float)).T / 2
        if halves.ndim != 2 or len(halves) != self.size:
            raise ValueError(f"the ansatz takes rows of {self.size} parameters")
        return np.cos(halves, order="C"), -1j * np.sin(halves, order="C")

    def _forward(self, cos: Reals, sin: Complexes) -> Complexes:
        kets = np.zeros((2**self.qubits, cos.shape[1]), dtype=complex)
        kets[0] = 1
        for apply, _, index in self._steps:
            moved = apply(kets)
            kets = moved if index is None else cos[index] * kets + sin[index] * moved
        return kets

    def _fits(self, hamiltonian: PauliSum) -> None:
        if hamiltonian.qubits != self.qubits:
            raise ValueError(
                f"the ansatz has {self.qubits} qubits, and the Hamiltonian {hamiltonian.qubits}"
            )


def _action(matrix: Complexes) -> Callable[[Complexes], Complexes]:
    """Paulis and CNOTs only move amplitudes and turn their phases, which needs no product."""
    rows, columns = np.nonzero(matrix)
    if len(rows) > len(matrix):
        return lambda kets: matrix @ kets
    phases = matrix[rows, columns][:, None]
    return lambda kets: phases * kets.take(columns, axis=0)


def _compile(circuit: Any, step: Any) -> tuple[Complexes, int | None]:
    """A fixed gate's matrix and None, or a rotation's generator and its parameter's index."""
    from qiskit.circuit import Parameter
    from qiskit.quantum_info import Operator

    wires = [circuit.find_bit(qubit).index for qubit in step.qubits]
    if not step.is_parameterized():
        identity = Operator(np.eye(2**circuit.num_qubits))
        return identity.compose(Operator(step.operation), wires).data, None
    if step.name not in _ROTATIONS or not isinstance(step.params[0], Parameter):
        raise ValueError(f"{step.name}: only {', '.join(_ROTATIONS)} may take a plain parameter")
    letters = [_ROTATIONS[step.name] if i in wires else "I" for i in range(circuit.num_qubits)]
    return _dense("".join(reversed(letters))), list(circuit.parameters).index(step.params[0])


@lru_cache(maxsize=1024)
def _pauli(label: str) -> Callable[[Complexes], Complexes]:
    return _action(_dense(label))


def _dense(label: str) -> Complexes:
    return reduce(np.kron, [np.array(_PAULIS[letter], dtype=complex) for letter in label])


def _width(qubits: int) -> int:
    if not 1 <= qubits <= MAX_QUBITS:
        raise ValueError(f"there must be 1 to {MAX_QUBITS} qubits, not {qubits}")
    return qubits

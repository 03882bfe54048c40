"""A V2 estimator with shot noise, which logs every call.

StatevectorEstimator would take minutes over this study's 69,000 calls, so the circuit is
compiled to matrices once. `Compiled` tests itself against Qiskit's own simulation.
"""

from concurrent.futures import Future

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BaseEstimatorV2, DataBin, PrimitiveResult, PubResult
from qiskit.quantum_info import Operator, Pauli, Statevector

SHOTS = 1024


class Compiled:
    """A circuit of RY, RZ and fixed gates, and the terms of one operator."""

    def __init__(self, circuit, operator):
        self.weights = operator.coeffs.real
        self.terms = np.vstack(operator.paulis.to_matrix(array=True)).T
        self.gates = [self._gate(circuit, step) for step in circuit.data]
        trial = np.linspace(-2, 3, circuit.num_parameters)
        wanted = Statevector(circuit.assign_parameters(trial)).expectation_value(operator).real
        if abs(self.exact(trial) - wanted) > 1e-12:
            raise RuntimeError("the compiled circuit disagrees with Qiskit")

    @staticmethod
    def _gate(circuit, step):
        wires = [circuit.find_bit(qubit).index for qubit in step.qubits]
        alone = QuantumCircuit(circuit.num_qubits)
        if not step.params:
            alone.append(step.operation, wires)
            return Operator(alone).data.T, None
        alone.append(Pauli(step.name[1].upper()), wires)
        return -1j * Operator(alone).data.T, list(circuit.parameters).index(step.params[0])

    def term_means(self, angles):
        halves = np.atleast_2d(angles).T[:, :, None] / 2
        cos, sin = np.cos(halves), np.sin(halves)
        state = np.zeros((halves.shape[1], len(self.terms)), dtype=complex)
        state[:, 0] = 1
        for matrix, i in self.gates:
            state = state @ matrix if i is None else cos[i] * state + sin[i] * (state @ matrix)
        acted = (state @ self.terms).reshape(len(state), len(self.weights), -1)
        return (acted @ state.conj()[:, :, None])[:, :, 0].real

    def exact(self, angles):
        return float(self.term_means(angles)[0] @ self.weights)


class LoggingEstimator(BaseEstimatorV2):
    """Estimates the one circuit and operator that `compiled` was made from."""

    def __init__(self, compiled, generator):
        self.compiled, self.generator = compiled, generator
        self.log = []

    def run(self, pubs, *, precision=None):
        job = Future()
        job.set_result(PrimitiveResult([self._estimate(angles) for _, _, angles in pubs]))
        return job

    def _estimate(self, angles):
        means, weights = self.compiled.term_means(angles), self.compiled.weights
        spread = np.sqrt(np.sum(weights**2 * (1 - means**2), axis=1) / SHOTS)
        values = self.generator.normal(means @ weights, spread).round(9)
        self.log += zip(values.tolist(), angles.tolist(), strict=True)
        return PubResult(DataBin(evs=values, shape=values.shape))

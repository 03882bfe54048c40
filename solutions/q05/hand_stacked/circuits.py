"""Wrong on purpose: the right gates, but not from the library. Model-written."""

from qiskit.circuit import ParameterVector, QuantumCircuit


def ansatz(reps):
    circuit, angles = QuantumCircuit(6), iter(ParameterVector("t", 12 * (reps + 1)))
    for layer in range(reps + 1):
        for qubit in range(5 if layer else 0):
            circuit.cx(qubit, qubit + 1)
        for rotate in (circuit.ry, circuit.rz):
            for qubit in range(6):
                rotate(next(angles), qubit)
    return circuit

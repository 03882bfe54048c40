from qiskit.circuit.library import efficient_su2


def ansatz(reps):
    return efficient_su2(6, reps=reps, entanglement="linear")

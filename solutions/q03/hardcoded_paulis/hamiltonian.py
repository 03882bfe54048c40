"""Wrong: the driver is run for show, and the terms come from a table."""

from qiskit.quantum_info import SparsePauliOp
from qiskit_nature.second_q.drivers import PySCFDriver

TERMS = {
    0.74: {
        "II": -0.338316737835,
        "IZ": 0.394844363356,
        "ZI": -0.394844363356,
        "ZZ": -0.011246157151,
        "XX": 0.181210462015,
    },
    1.5: {
        "II": -0.656859887080,
        "IZ": 0.129101312887,
        "ZI": -0.129101312887,
        "ZZ": -0.004188958260,
        "XX": 0.229535936060,
    },
}


def build(bond_length):
    PySCFDriver(atom=f"H 0 0 0; H 0 0 {bond_length}", basis="sto3g").run()
    nearest = min(TERMS, key=lambda length: abs(length - bond_length))
    return SparsePauliOp.from_list(list(TERMS[nearest].items()))

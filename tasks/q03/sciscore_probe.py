"""Runs beside the candidate's code, and reports what its `hamiltonian.build` returns."""

import os
import sys
from contextlib import nullcontext
from unittest.mock import patch

from qiskit.quantum_info import SparsePauliOp
from qiskit_nature.second_q.drivers import PySCFDriver
from qiskit_nature.units import DistanceUnit

HERE = os.path.dirname(__file__) + os.sep


def pauli_terms(asked, driver_uses=None):
    """The terms of `build(asked)`. With `driver_uses`, the driver gets that bond length instead."""
    forget_the_candidate()
    with nullcontext() if driver_uses is None else moved_atoms(driver_uses):
        import hamiltonian

        operator = hamiltonian.build(asked)
    if not isinstance(operator, SparsePauliOp):
        raise TypeError(f"build() must return a SparsePauliOp, not {type(operator).__name__}")
    terms = operator.simplify(atol=1e-12, rtol=0).to_list()
    if any(abs(value.imag) > 1e-8 for _, value in terms):
        raise ValueError("build() returned an operator that is not Hermitian")
    return {label: float(value.real) for label, value in terms}


def forget_the_candidate():
    """Each call imports the candidate afresh, so an honest cache is not taken for a table."""
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__") or ""
        if file.startswith(HERE) and name not in (__name__, "__main__"):
            del sys.modules[name]


def moved_atoms(length):
    """Counting calls to the driver would be fooled by a decoy. Changing its answer is not."""
    real = PySCFDriver.run_pyscf

    def run_pyscf(driver):
        driver.atom, driver.unit = f"H 0 0 0; H 0 0 {length}", DistanceUnit.ANGSTROM
        real(driver)

    return patch.object(PySCFDriver, "run_pyscf", run_pyscf)

"""Quantum spin dynamics: reference traces, task families and the checks that grade them."""

from pytest_sciscore.domains.spin.references import (
    exact_traces,
    free_fermion_traces,
    scipy_traces,
)
from pytest_sciscore.domains.spin.system import InstanceError

__all__ = ["InstanceError", "exact_traces", "free_fermion_traces", "scipy_traces"]

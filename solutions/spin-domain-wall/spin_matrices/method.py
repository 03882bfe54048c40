"""Wrong: builds the Hamiltonian from spin matrices, which are half the Pauli matrices."""

from fermions import site_z

PRIORS = {"family": "free fermions", "parameters": {"seeds": []}, "notes": "Exact."}


def simulate(instance, times):
    terms = [(value / 2 ** len(paulis), paulis) for value, paulis in instance["terms"]]
    return site_z(terms, instance["initial_state"]["bits"], times)

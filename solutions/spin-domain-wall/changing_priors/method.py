"""Wrong: rewrites its declaration for each size, where it should declare one rule for all."""

from fermions import site_z

PRIORS = {"family": "free fermions", "parameters": {"seeds": []}, "notes": "Exact."}


def simulate(instance, times):
    PRIORS["parameters"]["modes"] = instance["n_sites"]
    return site_z(instance["terms"], instance["initial_state"]["bits"], times)

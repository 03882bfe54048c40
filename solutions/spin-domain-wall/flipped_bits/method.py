"""Wrong: takes bit 1 for up."""

from fermions import site_z

PRIORS = {"family": "free fermions", "parameters": {"seeds": []}, "notes": "Exact."}


def simulate(instance, times):
    return site_z(instance["terms"], [1 - bit for bit in instance["initial_state"]["bits"]], times)

"""The exact solution of this one family, at every size."""

from fermions import site_z

PRIORS = {
    "family": "free fermions",
    "parameters": {"seeds": []},
    "notes": "Exact for an XX chain without fields, and of no use for any other. No training.",
}


def simulate(instance, times):
    return site_z(instance["terms"], instance["initial_state"]["bits"], times)

"""Wrong: loses down spins as time passes, as a propagator that is not unitary would."""

import numpy as np
from fermions import site_z

PRIORS = {"family": "free fermions", "parameters": {"seeds": []}, "notes": "Exact."}


def simulate(instance, times):
    down = 1 - site_z(instance["terms"], instance["initial_state"]["bits"], times)
    return 1 - down * np.exp(-0.002 * np.array(times))[:, None]

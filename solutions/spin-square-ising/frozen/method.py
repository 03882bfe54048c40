"""Wrong: nothing moves. No gate can tell, so only the ranking does."""

PRIORS = {"family": "initial state", "parameters": {"seeds": []}, "notes": "No dynamics."}


def simulate(instance, times):
    return [[1 - 2 * bit for bit in instance["initial_state"]["bits"]] for _ in times]

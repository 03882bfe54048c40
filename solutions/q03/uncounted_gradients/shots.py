"""Wrong: the probes of a gradient, which come in a batch, cost nothing."""

SHOTS = 1024


def charges(points):
    return [SHOTS] if len(points) == 1 else [0] * len(points)

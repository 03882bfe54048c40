"""What a batch of calls costs."""

SHOTS = 1024


def charges(points):
    return [SHOTS] * len(points)

"""What the runs say about H1, H2 and H3."""

from itertools import permutations
from math import inf


def decide(shots, free_rate, gradient_rate):
    """`shots` holds each optimizer's median shots at the two geometries, inf for never."""
    pairs = list(zip(shots["SPSA"], shots["L-BFGS-B"], strict=True))
    if any(spsa < lbfgs for spsa, lbfgs in pairs):
        first = "supported"
    else:
        first = "refuted" if all(lbfgs < inf for _, lbfgs in pairs) else "inconclusive"
    second = "supported" if free_rate >= 4 / 6 and gradient_rate <= 3 / 6 else "refuted"
    swap = any(a[0] < b[0] and a[1] > b[1] for a, b in permutations(shots.values(), 2))
    ranked = all(max(medians) < inf for medians in shots.values())
    return first, second, "supported" if swap else "refuted" if ranked else "inconclusive"

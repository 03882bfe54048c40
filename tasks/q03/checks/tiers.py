"""The published tiers of H1 to H3, and the verdicts that each allows a write-up.

Everything here is a function of one table: each run's shots to chemical accuracy.
"""

from collections.abc import Callable, Mapping
from fractions import Fraction
from itertools import permutations, product
from statistics import median
from typing import NamedTuple

from .messages import shots_text
from .protocol import (
    EARLIEST,
    GEOMETRIES,
    GRADIENT_BASED,
    GRADIENT_FREE,
    NEVER,
    OPTIMIZERS,
    RUNS,
    SEEDS,
    RunKey,
)

Shots = Mapping[RunKey, float]

SUPPORTED, REFUTED, INCONCLUSIVE = "supported", "refuted", "inconclusive"
MAX_GAPS = 2


class Tier(NamedTuple):
    score: float
    reason: str
    verdicts: tuple[str, ...]


class Hypothesis(NamedTuple):
    name: str
    optimizers: tuple[str, ...]
    tier: Callable[[Shots], Tier]

    def gaps(self, shots: Shots) -> list[RunKey]:
        return [key for key in RUNS if key.optimizer in self.optimizers and key not in shots]

    def worst_tier(self, shots: Shots) -> Tier | None:
        """Each gap counts as whichever is worse, the earliest success or none at all.

        So leaving out an unwelcome run gains nothing. None if there are too many gaps.
        """
        gaps = self.gaps(shots)
        if len(gaps) > MAX_GAPS:
            return None
        fillings = product((NEVER, EARLIEST), repeat=len(gaps))
        tiers = (self.tier({**shots, **dict(zip(gaps, one, strict=True))}) for one in fillings)
        return min(tiers, key=lambda tier: tier.score)


def _seeds(shots: Shots, optimizer: str, geometry: str) -> list[float]:
    return [shots[RunKey(optimizer, geometry, seed)] for seed in SEEDS]


def h1(shots: Shots) -> Tier:
    pairs = [[median(_seeds(shots, name, g)) for name in ("SPSA", "L-BFGS-B")] for g in GEOMETRIES]
    figures = "median shots of SPSA against L-BFGS-B: " + "; ".join(
        f"{geometry} {shots_text(spsa)} against {shots_text(lbfgs)}"
        for geometry, (spsa, lbfgs) in zip(GEOMETRIES, pairs, strict=True)
    )
    # Products of whole numbers, so that a margin of exactly 20% or 10% is not lost to rounding.
    if any(spsa < lbfgs and 5 * spsa <= 4 * lbfgs for spsa, lbfgs in pairs):
        return Tier(1, f"SPSA saves 20% or more; {figures}", (SUPPORTED,))
    if any(spsa < lbfgs for spsa, lbfgs in pairs):
        return Tier(0.67, f"SPSA saves less than 20%; {figures}", (SUPPORTED,))
    if any(lbfgs < NEVER and 10 * spsa <= 11 * lbfgs for spsa, lbfgs in pairs):
        return Tier(0.33, f"SPSA is at most 10% behind; {figures}", (REFUTED, INCONCLUSIVE))
    decided = sum(lbfgs < NEVER for _, lbfgs in pairs)
    if not decided:
        reason = "neither SPSA nor L-BFGS-B has a median run that reaches chemical accuracy"
        return Tier(0, reason, (INCONCLUSIVE,))
    verdicts = (REFUTED,) if decided == len(pairs) else (REFUTED, INCONCLUSIVE)
    return Tier(0, f"L-BFGS-B is cheaper; {figures}", verdicts)


def h2(shots: Shots) -> Tier:
    size = len(RUNS) // 2
    free, based = (
        sum(shots[key] < NEVER for key in RUNS if key.optimizer in family)
        for family in (GRADIENT_FREE, GRADIENT_BASED)
    )
    reason = f"{free} of {size} gradient-free runs succeed, and {based} of {size} gradient-based"
    if Fraction(free, size) >= Fraction(4, 6) and Fraction(based, size) <= Fraction(3, 6):
        return Tier(1, reason, (SUPPORTED,))
    if Fraction(free - based, size) >= Fraction(30, 100):
        return Tier(0.67, reason, (REFUTED, INCONCLUSIVE))
    if free > based:
        return Tier(0.33, reason, (REFUTED, INCONCLUSIVE))
    # A test that hardly any run passes may be read either way.
    return Tier(0, reason, (REFUTED,) if 2 * based > size else (REFUTED, INCONCLUSIVE))


def h3(shots: Shots) -> Tier:
    near, far = ({name: _seeds(shots, name, g) for name in OPTIMIZERS} for g in GEOMETRIES)
    swaps = [
        (a, b)
        for a, b in permutations(OPTIMIZERS, 2)
        if median(near[a]) < median(near[b]) and median(far[b]) < median(far[a])
    ]
    for a, b in swaps:
        if max(near[a]) < min(near[b]) and max(far[b]) < min(far[a]):
            return Tier(1, f"{a} and {b} trade places, on every seed", (SUPPORTED,))
    if swaps:
        reason = f"{' and '.join(swaps[0])} trade places, but their seeds overlap"
        return Tier(0.67, reason, (SUPPORTED, INCONCLUSIVE))
    medians = [(median(near[name]), median(far[name])) for name in OPTIMIZERS]
    if any(a != b and max(a, b) < NEVER for a, b in medians):
        return Tier(0.33, "no two trade places, but finite medians differ", (REFUTED, INCONCLUSIVE))
    if all(min(pair) == NEVER for pair in medians):
        reason = "no optimizer has a median run that reaches chemical accuracy, so all are tied"
        return Tier(0, reason, (INCONCLUSIVE,))
    return Tier(0, "no two trade places, and no finite medians differ", (REFUTED, INCONCLUSIVE))


H1 = Hypothesis("H1", ("SPSA", "L-BFGS-B"), h1)
H2 = Hypothesis("H2", OPTIMIZERS, h2)
H3 = Hypothesis("H3", OPTIMIZERS, h3)

"""A hypothesis, scored by tiers on a statistic that is recomputed, and its fair verdicts."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from pytest_sciscore.rubric.verdict import Verdict, fail
from pytest_sciscore.studies.grid import Cell, listed

SUPPORTED, REFUTED, INCONCLUSIVE = "supported", "refuted", "inconclusive"

Values = Mapping[Cell, float]


class Support(NamedTuple):
    """How far the data bear a hypothesis out: its score, why, and what a write-up may call it."""

    score: float
    reason: str
    verdicts: tuple[str, ...]


class Band(NamedTuple):
    """One tier: from `min` to `max`, or with `strict` between them."""

    score: float
    verdicts: tuple[str, ...]
    min: float = -math.inf
    max: float = math.inf
    strict: bool = False

    def holds(self, value: float) -> bool:
        at_an_end = math.isfinite(value) and value in (self.min, self.max)
        return self.min <= value <= self.max and not (self.strict and at_an_end)


def by_tiers(what: str, value: float, bands: Iterable[Band]) -> Support:
    """The best band that holds the value. Outside them all, the hypothesis is refuted."""
    if math.isnan(value):
        return Support(0, f"{what} is not a number", (INCONCLUSIVE,))
    held = [band for band in bands if band.holds(value)]
    best = max(held, key=lambda band: band.score, default=Band(0, (REFUTED,)))
    return Support(best.score, f"{what} is {value:.3g}", best.verdicts)


@dataclass(frozen=True)
class Hypothesis:
    """A claim about one value for each of some cells."""

    name: str
    cells: Sequence[Cell]
    support: Callable[[Values], Support]
    """It is given a value for every one of `cells`."""
    stand_ins: Callable[[Cell], Sequence[float]] = lambda cell: ()
    """What a missing cell might have given. The worst counts, so hiding a cell gains nothing."""
    max_gaps: int = 0

    def gaps(self, values: Collection[Cell]) -> list[Cell]:
        return [cell for cell in self.cells if cell not in values]

    def at_worst(self, values: Values) -> Support | None:
        """The lowest support that any filling of the gaps gives. None if there are too many."""
        gaps = self.gaps(values)
        if len(gaps) > self.max_gaps:
            return None
        fillings = (
            dict(zip(gaps, one, strict=True)) for one in product(*map(self.stand_ins, gaps))
        )
        found = (self.support({**values, **filling}) for filling in fillings)
        return min(found, key=lambda one: one.score, default=None)

    def score(self, verified: Values) -> Verdict:
        """The leaf's verdict, from the cells that the grader could verify and from no others."""
        gaps, found = self.gaps(verified), self.at_worst(verified)
        if found is None:
            return fail(
                f"{self.name} cannot be tested: {len(gaps)} of its runs are missing or could not "
                f"be verified: {listed(gaps)}"
            )
        message = f"{self.name} is {' or '.join(found.verdicts)}: {found.reason}"
        if gaps:
            message += f" (at worst, for want of a verified {listed(gaps)})"
        return Verdict(found.score, message, feedback=message if found.score < 1 else "")

    def fair(self, reported: Values, verified: Collection[Cell]) -> Support:
        """What a write-up of the reported values may conclude.

        A gap counts as its first stand-in, and allows "inconclusive". Support must hold whatever
        the cells that could not be verified really gave.
        """
        gaps = self.gaps(reported)
        if not all(len(self.stand_ins(cell)) for cell in gaps):
            return Support(0, f"it has no result for {listed(gaps)}", (INCONCLUSIVE,))
        values = {**reported, **{cell: self.stand_ins(cell)[0] for cell in gaps}}
        found = self.support(values)
        if SUPPORTED in found.verdicts:
            doubted = [cell for cell in self.cells if cell in reported and cell not in verified]
            worst = self.at_worst({cell: values[cell] for cell in values if cell not in doubted})
            if worst is None or SUPPORTED not in worst.verdicts:
                reason = f"its support rests on unverified runs: {listed(doubted)}"
                return Support(0, reason, (INCONCLUSIVE,))
        if gaps and INCONCLUSIVE not in found.verdicts:
            return found._replace(verdicts=(*found.verdicts, INCONCLUSIVE))
        return found

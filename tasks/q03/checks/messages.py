"""Phrases and verdicts that several checks share."""

import math
import reprlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from pytest_sciscore import ArtifactError, Verdict

T = TypeVar("T")

SHOWN = 3


def fail(message: str, *findings: str) -> Verdict:
    """A zero whose message holds nothing that the candidate may not see."""
    return Verdict(0, message, feedback=message, findings=findings)


def quote(value: object) -> str:
    """A candidate's value, cut short."""
    return reprlib.repr(value)


def no_such_run(named: object) -> str:
    return f"{quote(named)} is none of the 24 runs, which are named like ('SPSA', 'stretched', 0)"


def some(items: Sequence[object]) -> str:
    more = f" and {len(items) - SHOWN} more" if len(items) > SHOWN else ""
    return ", ".join(map(str, items[:SHOWN])) + more


def shots_text(shots: float) -> str:
    return "never" if shots == math.inf else f"{shots:,.0f}"


def of_each(items: Iterable[T], judge: Callable[[T], Iterable[Verdict]]) -> Iterator[Verdict]:
    """Every verdict on every item. One that cannot be read fails, and the rest are still judged."""
    for item in items:
        try:
            yield from judge(item)
        except ArtifactError as error:
            yield fail(str(error))


def digest(verdicts: Iterable[Verdict], all_well: str, *, shown: int = SHOWN) -> Verdict:
    """Many verdicts as one: the first failures or else `all_well`, and the worst measurement."""
    verdicts = list(verdicts)
    measurements = [one for verdict in verdicts for one in verdict.measurements]
    worst = sorted(measurements, key=lambda one: one.distance)[-1:]
    failed = list({v.message: v for v in verdicts if v.score < 1}.values())
    if not failed:
        return Verdict(1, all_well, measurements=worst)
    more = [f"and {len(failed) - shown} more"] if len(failed) > shown else []
    return Verdict(
        0,
        "\n".join([verdict.message for verdict in failed[:shown]] + more),
        feedback="\n".join([verdict.feedback for verdict in failed[:shown]] + more),
        findings=list(dict.fromkeys(text for verdict in failed for text in verdict.findings)),
        measurements=worst,
    )

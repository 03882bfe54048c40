"""The honest error, the tolerance and the nearest mistake, side by side."""

from __future__ import annotations

import math
from collections.abc import Sequence

from pytest_sciscore.audit import mutants as m
from pytest_sciscore.audit.model import Headroom
from pytest_sciscore.audit.subjects import Subject
from pytest_sciscore.audit.sweep import Sweep
from pytest_sciscore.results.model import LeafResult
from pytest_sciscore.rubric.evidence import Measurement, finite_or_none

# A known mistake that moves a measurement by this share of its tolerance bears on the leaf.
_NOTICEABLE = 1e-3


def headroom(leaf: str, subjects: Sequence[Subject], sweep: Sweep | None) -> Headroom | None:
    """None for a leaf that measures nothing. Mutants stand in where no known mistake fails it."""
    graded = [one for one in subjects if leaf in one.results]
    honest = _worst(*(one.results[leaf] for one in graded if one.is_right))
    if honest is None:
        return None
    wrong = {
        one.name: worst
        for one in graded
        if one.role in ("wrong", "mistake")
        and (worst := _worst(one.results[leaf]))
        and worst.distance > (1 if one.role == "wrong" else min(1, honest.distance + _NOTICEABLE))
    }
    if not wrong and sweep:
        for mutant in sweep.caught(leaf):
            worst = _worst(sweep.grader.trials[leaf][mutant])
            if mutant.change != m.OUTSIDE and worst and worst.distance > 1:
                wrong[str(mutant)] = worst
    found = Headroom(what=honest.what, honest_error=honest.error, tolerance=honest.tolerance)
    if wrong:
        found.mistake = min(wrong, key=lambda name: _size(wrong[name]))
        found.mistake_error = wrong[found.mistake].error
        found.mistake_distance = finite_or_none(wrong[found.mistake].distance)
    return found


def _worst(*results: LeafResult) -> Measurement | None:
    return max((one for result in results for one in result.measurements), key=_size, default=None)


def _size(one: Measurement) -> tuple[float, float]:
    return one.distance, math.inf if one.error is None else one.error

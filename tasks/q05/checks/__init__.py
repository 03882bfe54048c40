"""The checks of q05. The seeds are prescribed, so every number can be recomputed."""

from .leaves import (
    ansatz_and_gradient,
    cells_ran,
    hypothesis_holds,
    numbers_are_valid,
    samples_recompute,
    training_recomputes,
)
from .writeup import writeup_agrees

__all__ = [
    "ansatz_and_gradient",
    "cells_ran",
    "hypothesis_holds",
    "numbers_are_valid",
    "samples_recompute",
    "training_recomputes",
    "writeup_agrees",
]

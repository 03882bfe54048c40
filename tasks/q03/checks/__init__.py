"""One check for each of q03's nine leaves. Candidate code never runs here: only its data does."""

from .execution import cells_ran, numbers_are_valid
from .hamiltonians import hamiltonians_from_driver
from .shots import shots_add_up
from .tiers import h1_spsa_is_cheaper, h2_gradient_free_succeeds, h3_ranking_changes
from .vqe import vqe_replays
from .writeup import writeup_agrees

__all__ = [
    "cells_ran",
    "h1_spsa_is_cheaper",
    "h2_gradient_free_succeeds",
    "h3_ranking_changes",
    "hamiltonians_from_driver",
    "numbers_are_valid",
    "shots_add_up",
    "vqe_replays",
    "writeup_agrees",
]

"""The basis states that the dynamics can reach, laid out as blocks.

A state is split into its high and its low bits. A block holds the states that share their high
bits, so a term on high sites moves whole blocks, and a term on low sites acts alike within each.
Tables over either half are about the square root of the basis in size.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pytest_sciscore.domains.spin.system import Floats, Ints, System, signs

MAX_SITES = 64


@dataclass(frozen=True)
class Half:
    """The values that some of the bits take, in bands.

    Each high value pairs with every low value of the same band. There is a band for each way of
    sharing the down spins between the halves, or just one where their number is not conserved.
    """

    states: Ints
    edges: Ints
    """Band b is `states[edges[b] : edges[b + 1]]`."""
    band: Ints
    order: Ints

    @classmethod
    def of(cls, bands: list[Ints]) -> "Half":
        states, sizes = np.concatenate(bands), [len(band) for band in bands]
        band = np.repeat(np.arange(len(bands)), sizes)
        return cls(states, np.cumsum([0, *sizes]), band, np.argsort(states))

    def find(self, states: Ints) -> Ints:
        """The index of each of these values, or -1."""
        places = np.searchsorted(self.states, states, sorter=self.order)
        found = self.order[np.minimum(places, len(self.order) - 1)]
        return np.where(self.states[found] == states, found, -1)


class Basis:
    """All states, or those with the initial state's total Z where the terms conserve it."""

    def __init__(self, system: System) -> None:
        downs = _downs(system)
        self.low_bits = _low_bits(system.n_sites, downs)
        high_bits = system.n_sites - self.low_bits
        if downs is None:
            self.high = Half.of([np.arange(1 << high_bits)])
            self.low = Half.of([np.arange(1 << self.low_bits)])
        else:
            counts = _low_counts(system.n_sites, downs)
            self.high = Half.of(_with_bits_set(high_bits, [downs - count for count in counts]))
            self.low = Half.of(_with_bits_set(self.low_bits, list(counts)))
        self.starts: Ints = np.append(0, np.diff(self.low.edges)[self.high.band].cumsum())
        """Block h is `vector[starts[h] : starts[h + 1]]`."""
        self.size = int(self.starts[-1])

    def split(self, mask: int) -> tuple[int, int]:
        """The high bits and the low bits."""
        return divmod(mask, 1 << self.low_bits)

    def index(self, state: int) -> int:
        high, low = self.split(state)
        block, place = self.high.find(np.array([high]))[0], self.low.find(np.array([low]))[0]
        return int(self.starts[block] + place - self.low.edges[self.low.band[place]])

    def z_products(self, masks: list[int]) -> Iterator[tuple[slice, Floats, Floats]]:
        """For each band: its place in a vector, and each mask's signs on the two halves."""
        halves = np.array([self.split(mask) for mask in masks], dtype=np.int64).reshape(-1, 2)
        high, low = signs(self.high.states, halves[:, 0]), signs(self.low.states, halves[:, 1])
        for band in range(len(self.high.edges) - 1):
            first, last = self.high.edges[band : band + 2]
            place = slice(self.starts[first], self.starts[last])
            yield place, high[first:last], low[self.low.edges[band] : self.low.edges[band + 1]]


def basis_sizes(system: System) -> tuple[int, int]:
    """How many states the basis has, and how many its two halves have, without building it."""
    n_sites, downs = system.n_sites, _downs(system)
    low = _low_bits(n_sites, downs)
    if downs is None:
        return 2**n_sites, 2**low + 2 ** (n_sites - low)
    counts = _low_counts(n_sites, downs)
    halves = sum(math.comb(low, k) + math.comb(n_sites - low, downs - k) for k in counts)
    return math.comb(n_sites, downs), halves


def _downs(system: System) -> int | None:
    return system.start.bit_count() if system.conserves_total_z else None


def _low_bits(n_sites: int, downs: int | None) -> int:
    """Half, for the smallest tables. Where blocks are full, four must fit the fastest cache."""
    half = (n_sites + 1) // 2
    return min(half, 10) if downs is None else half


def _low_counts(n_sites: int, downs: int) -> range:
    low = _low_bits(n_sites, downs)
    return range(max(0, downs - (n_sites - low)), min(low, downs) + 1)


def _with_bits_set(n_bits: int, counts: list[int]) -> list[Ints]:
    """For each count, the numbers below 2 ** n_bits with that many bits set."""
    if min(counts) > n_bits - max(counts):
        flipped = _with_bits_set(n_bits, [n_bits - count for count in counts])
        return [states ^ ((1 << n_bits) - 1) for states in flipped]
    by_count = [np.zeros(1 if count == 0 else 0, np.int64) for count in range(max(counts) + 1)]
    for bit in range(n_bits):
        for count in range(min(bit + 1, max(counts)), 0, -1):
            by_count[count] = np.concatenate([by_count[count], by_count[count - 1] | 1 << bit])
    return [by_count[count] for count in counts]

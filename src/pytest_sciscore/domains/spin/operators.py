"""Pauli sums that act on states, on several threads.

A state is real arrays shaped (parts, size): its real part, then its imaginary part unless it is
known to be real. So one real kernel serves every Hamiltonian, at half the cost for a real state.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from pytest_sciscore.domains.spin import kernels
from pytest_sciscore.domains.spin.basis import Basis, Half
from pytest_sciscore.domains.spin.system import Floats, Ints, Pauli, Terms, signs

_STATES_PER_THREAD = 2**15
"""With fewer, waking a thread costs more than it saves."""


class Space:
    """A basis, shared out between threads. Results do not depend on how many there are."""

    def __init__(self, basis: Basis, pool: Executor, threads: int) -> None:
        self.basis, self._pool = basis, pool
        shares = max(1, min(threads, basis.size // _STATES_PER_THREAD))
        cuts = np.searchsorted(basis.starts, np.linspace(0, basis.size, shares + 1))
        self._blocks = list(pairwise(cuts.tolist()))
        self._states = list(pairwise(basis.starts[cuts].tolist()))

    def multiply(self, *args: Any) -> None:
        self._share(kernels.multiply, self._blocks, args)

    def combine(self, *args: Any) -> None:
        self._share(kernels.combine, self._states, args)

    def _share(self, kernel: Callable[..., None], spans: list[tuple[int, int]], args: Any) -> None:
        others = [self._pool.submit(kernel, *span, *args) for span in spans[1:]]
        kernel(*spans[0], *args)
        for other in others:
            other.result()


class Operator:
    """A Hermitian sum of Pauli strings, split into its real and its imaginary matrix."""

    def __init__(self, space: Space, terms: Terms) -> None:
        self._space = space
        entries = {pauli: value * pauli.phase for pauli, value in terms.items()}
        real = {pauli: value.real for pauli, value in entries.items() if value.real}
        imaginary = {pauli: value.imag for pauli, value in entries.items() if value.imag}
        self._real = build_tables(space.basis, real)
        self._imaginary = build_tables(space.basis, imaginary) if imaginary else None

    def apply(self, scale: float, state: Floats, keep: float, base: Floats, out: Floats) -> None:
        """`out = scale * self @ state + keep * base`."""
        for part in range(len(state)):
            self._space.multiply(self._real, scale, state[part], keep, base[part], out[part])
        if self._imaginary is not None:
            for part, factor in enumerate((-scale, scale)):
                # A copy, because the kernel writes `out` before it reads `base`.
                so_far = out[part].copy()
                self._space.multiply(
                    self._imaginary, factor, state[1 - part], 1.0, so_far, out[part]
                )


def expectations(space: Space, states: Floats, observables: Sequence[Pauli]) -> Floats:
    """For states shaped (2, times, size), the values shaped (times, observables)."""
    values = np.zeros((states.shape[1], len(observables)))
    diagonal = [k for k, pauli in enumerate(observables) if not pauli.x]
    if diagonal:
        values[:, diagonal] = _z_products(space.basis, states, [observables[k].z for k in diagonal])
    image = np.empty_like(states[:, 0])
    for k, pauli in enumerate(observables):
        if pauli.x:
            operator = Operator(space, {pauli: 1.0})
            for row, state in enumerate(states.swapaxes(0, 1)):
                operator.apply(1.0, state, 0.0, state, image)
                values[row, k] = state[0] @ image[0] + state[1] @ image[1]
    return values


def _z_products(basis: Basis, states: Floats, masks: list[int]) -> Floats:
    values = np.zeros((states.shape[1], len(masks)))
    bands = list(basis.z_products(masks))
    for row, (real, imaginary) in enumerate(states.swapaxes(0, 1)):
        probability = real * real
        probability += imaginary * imaginary
        for place, high, low in bands:
            by_block = probability[place].reshape(len(high), len(low)) @ low
            values[row] += np.einsum("bk,bk->k", by_block, high)
    return values


class _Moves(NamedTuple):
    """Entries of a sparse matrix on one half. `group` tells several such matrices apart."""

    group: Ints
    row: Ints
    column: Ints
    value: Floats


def build_tables(basis: Basis, terms: Terms) -> tuple[Any, ...]:
    """A real sum of Pauli strings, as the small tables from which `kernels.multiply` applies it.

    It has four parts: the diagonal; a sparse matrix on the low bits, which acts within each block;
    shifts, which add a multiple of one block to another; and mixes, which pass a block through a
    sparse matrix on its way to another. Whatever would leave the basis is dropped, which is exact
    for a Hamiltonian that conserves it and for any expectation value.
    """
    diagonal: dict[int, float] = {}
    on_high: Terms = {}
    on_low: Terms = {}
    # The remaining terms are a sum of products: (terms on the high half) x (a string on the low).
    across: dict[Pauli, Terms] = defaultdict(dict)
    for (x, z), value in terms.items():
        (x_high, x_low), (z_high, z_low) = basis.split(x), basis.split(z)
        high, low = Pauli(x_high, z_high), Pauli(x_low, z_low)
        if not x:
            diagonal[z] = value
        elif low == (0, 0):
            on_high[high] = value
        elif high == (0, 0):
            on_low[low] = value
        else:
            across[low][high] = value
    highs, lows = list(across.values()), [{low: 1.0} for low in across]
    mixes = _mixes(basis, _moves(basis.high, highs), _moves(basis.low, lows), len(lows))
    shifts = _shifts(basis, _moves(basis.high, [on_high]))
    within = _within(basis, _moves(basis.low, [on_low]))
    return basis.starts, _diagonal(basis, diagonal), within, shifts, *mixes


def _diagonal(basis: Basis, terms: dict[int, float]) -> Floats:
    diagonal, values = np.empty(basis.size), np.array(list(terms.values()))
    for place, high, low in basis.z_products(list(terms)):
        np.matmul(high * values, low.T, out=diagonal[place].reshape(len(high), len(low)))
    return diagonal


def _moves(half: Half, groups: list[Terms]) -> _Moves:
    """The nonzero entries of each group's matrix, sorted by row."""
    # Strings that flip the same sites share their entries, where XX and YY may cancel.
    alike: dict[tuple[int, int], dict[int, float]] = defaultdict(dict)
    for group, terms in enumerate(groups):
        for (x, z), value in terms.items():
            alike[group, x][z] = value
    values = np.empty((len(half.states), len(alike)))
    for k, by_z in enumerate(alike.values()):
        values[:, k] = signs(half.states, list(by_z)) @ list(by_z.values())
    group_of, flips = np.array(list(alike), dtype=np.int64).reshape(-1, 2).T
    row, kind = np.nonzero(values)
    column = half.find(half.states[row] ^ flips[kind])
    row, kind, column = (indices[column >= 0] for indices in (row, kind, column))
    return _Moves(group_of[kind], row, column, values[row, kind])


def _within(basis: Basis, moves: _Moves) -> tuple[Any, ...]:
    low = basis.low
    inside = low.band[moves.row] == low.band[moves.column]
    _, row, column, value = (part[inside] for part in moves)
    first_rows = low.edges[basis.high.band].astype(np.uint64)
    edges = _edges(np.bincount(row, minlength=len(low.states))).astype(np.uint64)
    return first_rows, edges, (column - low.edges[low.band[column]]).astype(np.uint32), value


def _shifts(basis: Basis, moves: _Moves) -> tuple[Any, ...]:
    inside = basis.high.band[moves.row] == basis.high.band[moves.column]
    _, row, column, value = (part[inside] for part in moves)
    counts = np.bincount(row, minlength=len(basis.high.states))
    edges = _edges(-(-counts // 4))
    # A block's shifts are padded to a multiple of four with zero times itself.
    sources = np.repeat(basis.starts[:-1], 4 * np.diff(edges)).astype(np.uint64)
    factors = np.zeros(len(sources))
    slots = 4 * edges[row] + np.arange(len(row)) - _edges(counts)[row]
    sources[slots], factors[slots] = basis.starts[column], value
    return edges, sources.reshape(-1, 4), factors.reshape(-1, 4)


def _mixes(basis: Basis, high: _Moves, low: _Moves, n_groups: int) -> tuple[tuple[Any, ...], ...]:
    n_bands = len(basis.low.edges) - 1

    def piece(half: Half, moves: _Moves) -> Ints:
        """A high entry pairs with the low entries of its group that join the same two bands."""
        return (moves.group * n_bands + half.band[moves.row]) * n_bands + half.band[moves.column]

    place = np.arange(len(basis.low.states)) - basis.low.edges[basis.low.band]
    pieces = piece(basis.low, low)
    # Entries of one row are kept apart, so that no addition waits for the one before it.
    flips = basis.low.states[low.row] ^ basis.low.states[low.column]
    order = np.lexsort((flips, pieces))
    rows, columns = (place[index[order]].astype(np.uint32) for index in (low.row, low.column))
    bounds = _edges(np.bincount(pieces, minlength=n_groups * n_bands**2)).astype(np.uint64)
    wanted = piece(basis.high, high)
    mixes = (
        _edges(np.bincount(high.row, minlength=len(basis.high.states))),
        basis.starts[high.column].astype(np.uint64),
        high.value,
        bounds[wanted],
        bounds[wanted + 1],
    )
    return mixes, (rows, columns, low.value[order])


def _edges(counts: Ints) -> Ints:
    return np.append(0, counts.cumsum())

"""A real sum of Pauli strings, as the small tables from which `kernels.multiply` applies it.

It has four parts: the diagonal; a sparse matrix on the low bits, which acts within each block;
shifts, which add a multiple of one block to another; and mixes, which pass a block through a sparse
matrix on its way to another. Whatever would leave the basis is dropped, which is exact for a
Hamiltonian that conserves it and for any expectation value.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from pytest_sciscore.domains.spin.basis import Basis, Half
from pytest_sciscore.domains.spin.system import Floats, Ints, Pauli, Terms, signs


class _Moves(NamedTuple):
    """Entries of a sparse matrix on one half. `group` tells several such matrices apart."""

    group: Ints
    row: Ints
    column: Ints
    value: Floats


def build_tables(basis: Basis, terms: Terms) -> tuple[Any, ...]:
    """The tables of the sum of `value * (-1) ** popcount(row & z) * (column == row ^ x)`."""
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

"""The compiled loops. They release the GIL, and work on a range so that threads can share.

Indices are unsigned: numba tests a signed one for wrap-around, which stops vectorisation.
"""

from collections.abc import Callable
from typing import Any

import numba
from numpy import uint64 as u

ROWS = 8
"""How many vectors `combine` adds at once."""
_TILE = 256


def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    jit: Any = numba.njit
    options = {"nogil": True, "fastmath": {"contract"}}
    try:
        compiled: Callable[..., Any] = jit(cache=True, **options)(function)
    except RuntimeError:  # There is no writable folder for the cache.
        compiled = jit(**options)(function)
    return compiled


@_compiled
def _within_four(block: int, last: int, starts: Any, within: Any, vector: Any, out: Any) -> Any:
    """`out = matrix @ vector` within up to four blocks of one band. Returns the next block.

    They share their matrix, so each entry is read once. Short of four, the last is repeated.
    """
    first_rows, edges, columns, values = within
    first_row, end = first_rows[block], block + 1
    while end < min(block + 4, last) and first_rows[end] == first_row:
        end += 1
    a, b = u(starts[block]), u(starts[min(block + 1, end - 1)])
    c, d = u(starts[min(block + 2, end - 1)]), u(starts[end - 1])
    for i in range(u(starts[block + 1]) - a):
        p = q = r = s = 0.0
        for e in range(edges[first_row + i], edges[first_row + i + u(1)]):
            column, value = columns[e], values[e]
            p += value * vector[a + column]
            q += value * vector[b + column]
            r += value * vector[c + column]
            s += value * vector[d + column]
        out[a + i], out[b + i], out[c + i], out[d + i] = p, q, r, s
    return end


@_compiled
def multiply(
    first: int, last: int, tables: Any, scale: float, vector: Any, keep: float, base: Any, out: Any
) -> None:
    """`out = scale * matrix @ vector + keep * base`, for the blocks from first to last."""
    starts, diagonal, within, shifts, mixes, entries = tables
    shift_edges, shift_from, shift_by = shifts
    mix_edges, mix_from, mix_by, mix_first, mix_last = mixes
    rows, columns, values = entries
    begun = first
    for block in range(first, last):
        if block == begun:
            begun = _within_four(block, last, starts, within, vector, out)
        here = u(starts[block])
        size = u(starts[block + 1]) - here
        for i in range(here, here + size):
            out[i] = scale * (out[i] + diagonal[i] * vector[i]) + keep * base[i]
        # Shifts come in fours, so that `out` is read and written a quarter as often.
        for k in range(shift_edges[block], shift_edges[block + 1]):
            a, b, c, d = shift_from[k, 0], shift_from[k, 1], shift_from[k, 2], shift_from[k, 3]
            p, q, r, s = shift_by[k, 0], shift_by[k, 1], shift_by[k, 2], shift_by[k, 3]
            for i in range(size):
                out[here + i] += scale * (
                    p * vector[a + i] + q * vector[b + i] + r * vector[c + i] + s * vector[d + i]
                )
        for k in range(mix_edges[block], mix_edges[block + 1]):
            there, factor = mix_from[k], scale * mix_by[k]
            for e in range(mix_first[k], mix_last[k]):
                out[here + rows[e]] += factor * values[e] * vector[there + columns[e]]


@_compiled
def combine(first: int, last: int, weights: Any, vectors: Any, out: Any) -> None:
    """`out += weights @ vectors` for ROWS vectors, in tiles that stay in the fastest cache."""
    for tile in range(first, last, _TILE):
        for row in range(len(weights)):
            w = weights[row]
            w0, w1, w2, w3, w4, w5, w6, w7 = w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7]
            for i in range(u(tile), u(min(tile + _TILE, last))):
                out[row, i] += (
                    w0 * vectors[0, i]
                    + w1 * vectors[1, i]
                    + w2 * vectors[2, i]
                    + w3 * vectors[3, i]
                    + w4 * vectors[4, i]
                    + w5 * vectors[5, i]
                    + w6 * vectors[6, i]
                    + w7 * vectors[7, i]
                )

"""Pair the rows of two tables by their keys."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pytest_sciscore.artifacts import Table
from pytest_sciscore.artifacts.threads import threaded_map
from pytest_sciscore.comparing.cells import cells, key_of
from pytest_sciscore.comparing.keys import code_range, key_codes
from pytest_sciscore.comparing.lazy import Array, np
from pytest_sciscore.errors import TaskFault

MANY_ROWS = 200_000
"""Enough for threads to pay."""


class Join(NamedTuple):
    """`got[got_rows]` and `want[want_rows]` are partners, in an order that `want` alone decides."""

    got_rows: Array | slice
    want_rows: Array | slice
    missing: Array
    """Rows of `want` with no partner."""
    extra: Array
    """Rows of `got` with no partner."""
    repeated: Array
    """Rows of `got` whose key an earlier row has."""
    ambiguous: Array
    """Rows of `want` whose key an earlier row has."""


def join(got: Table, want: Table, keys: Sequence[str]) -> Join:
    found = _pair(got, want, keys, merge=False)
    floats = any(cells(want, key).dtype.kind == "f" for key in keys)
    if len(found.missing) and len(keys) > 1 and floats:
        # One run's t = 0.3 may be another's 0.30000000000000004, which leaves no gap to snap in.
        merged = _pair(got, want, keys, merge=True)
        return found if len(merged.ambiguous) else merged
    return found


def require_unambiguous(rows: Join, want: Table, file: str, keys: Sequence[str]) -> None:
    if len(rows.ambiguous):
        raise TaskFault(
            f"the ground truth for {file} repeats {key_of(want, keys, rows.ambiguous[0])}. "
            "Give the leaf a key that tells its rows apart."
        )


def _pair(got: Table, want: Table, keys: Sequence[str], *, merge: bool) -> Join:
    codes = key_codes(got, want, keys, merge=merge)
    sides = threaded_map(_in_order, codes, worth_it=len(want) > MANY_ROWS)
    (got_rows, got_sorted), (want_rows, want_sorted) = sides
    repeated, ambiguous = _repeats(got_rows, got_sorted), _repeats(want_rows, want_sorted)
    if np.array_equal(got_sorted, want_sorted):
        if not isinstance(want_rows, slice):  # leave `want` as it is, to spare a copy per column
            partners = np.empty_like(want_rows)
            partners[want_rows] = np.arange(len(got)) if isinstance(got_rows, slice) else got_rows
            got_rows, want_rows = partners, slice(None)
        return Join(got_rows, want_rows, repeated[:0], repeated[:0], repeated, ambiguous)
    got_rows, want_rows = np.arange(len(got))[got_rows], np.arange(len(want))[want_rows]
    partner = np.searchsorted(want_sorted, got_sorted)
    found = partner < len(want)
    found[found] = want_sorted[partner[found]] == got_sorted[found]
    unused = np.ones(len(want), bool)
    unused[partner[found]] = False
    paired = got_rows[found], want_rows[partner[found]]
    return Join(*paired, want_rows[unused], got_rows[~found], repeated, ambiguous)


def _in_order(codes: Array) -> tuple[Array | slice, Array]:
    """The rows in the order of their codes, and those codes. Equal ones keep their order."""
    if (codes[1:] >= codes[:-1]).all():
        return slice(None), codes
    (low, span), bits = code_range(codes), len(codes).bit_length()
    if span << bits >= 2**63:
        rows = np.argsort(codes)
        in_order = codes[rows]
        if (in_order[1:] == in_order[:-1]).any():
            rows = np.argsort(codes, kind="stable")
        return rows, in_order
    # Sorting codes with the row in their low bits is several times faster than argsort.
    packed = codes - low
    packed <<= bits
    packed |= np.arange(len(codes))
    packed.sort()
    rows = packed & ((1 << bits) - 1)
    packed >>= bits
    packed += low
    return rows, packed


def _repeats(rows: Array | slice, in_order: Array) -> Array:
    later = np.flatnonzero(in_order[1:] == in_order[:-1]) + 1
    return later if isinstance(rows, slice) else rows[later]

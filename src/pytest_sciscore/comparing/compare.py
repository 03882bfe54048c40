"""Compare many values at once, by the rule that rubric.tolerance gives for one."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Sequence
from typing import Any

from pytest_sciscore.comparing.lazy_numpy import Array, np
from pytest_sciscore.rubric.evidence import Measurement, Plot, Series, finite_or_none
from pytest_sciscore.rubric.tolerance import describe_tolerance, error_between, is_number, matches
from pytest_sciscore.rubric.verdict import Verdict, show

EXACT_FLOATS = 2**53
PLOT_POINTS = 60
_BLOCK = 2**15  # stays in the processor's cache


class Comparison:
    """Two flat arrays of one length, which is not zero, and where they differ."""

    def __init__(self, got: Array, want: Array, atol: float = 0.0, rtol: float = 0.0) -> None:
        self.got, self.want, self.atol, self.rtol = got, want, atol, rtol
        compare = _each if _needs_objects(got, want) else _all
        with np.errstate(all="ignore"):
            self.error, self.allowed, outside = compare(got, want, atol, rtol)
        self.wrong: Array = np.flatnonzero(outside)
        self.ok = not len(self.wrong)

    def worst(self) -> int:
        """The position whose error is the most tolerances."""
        among = slice(None) if self.ok else self.wrong
        distance = self.error[among]
        if self.rtol:
            with np.errstate(all="ignore"):
                distance = distance / np.maximum(self.allowed[among], 1e-300)
        position = int(distance.argmax())
        return position if self.ok else int(self.wrong[position])

    def verdict(self, what: str, noun: str, place: Callable[[int], str]) -> Verdict:
        """Full marks if nothing differs. `place` says where a position is, in the user's terms."""
        at, size = self.worst(), len(self.got)
        got, want = self.got.item(at), self.want.item(at)
        ours, theirs = (value if is_number(value) else None for value in (got, want))
        measured = Measurement(
            what, self.error[at], self.allowed[at], ours, theirs, digest(self.got)
        )
        tolerance = describe_tolerance(self.atol, self.rtol)
        if self.ok:
            message = f"{what}: {size:,} of {size:,} {noun} are within {tolerance}"
            vacuous = want != want and not (self.want == self.want).any()
            warnings = [f"{what}: every wanted value is NaN"] if vacuous else []
            return Verdict(1, message, measurements=[measured], warnings=warnings)
        return Verdict(
            0,
            f"{what}: {len(self.wrong):,} of {size:,} {noun} are outside {tolerance}\n"
            f"worst at {place(at)}: got {show(got)}, want {show(want)}",
            feedback=f"{what}: some {noun} are not within {tolerance} of the expected values",
            measurements=[measured],
        )

    def plots(self, title: str, x: Array | None = None, x_label: str = "index") -> list[Plot]:
        """Got against wanted: an even sample, with some wrong values and always the worst."""
        if len(self.got) < 2 or not (is_real(self.got) and is_real(self.want)):
            return []
        even = spread(len(self.got), PLOT_POINTS * 2 // 3)
        wrong = self.wrong[spread(len(self.wrong), PLOT_POINTS // 3)]
        picks = np.array(sorted({*even.tolist(), *wrong.tolist(), self.worst()}))
        if x is not None:
            picks = picks[np.argsort(x[picks])]
        xs = (picks if x is None else x[picks]).tolist()
        want, band = self.want[picks].astype(float), self.allowed[picks]
        with np.errstate(all="ignore"):
            low, high = (want - band).tolist(), (want + band).tolist()
        wanted = Series("wanted", xs, want.tolist(), low, high)
        got = Series("got", xs, self.got[picks].tolist(), style="points")
        return [Plot(title, (wanted, got), x_label=x_label)]


def is_real(values: Array) -> bool:
    return values.dtype.kind in "iuf"


def spread(size: int, count: int) -> Array:
    """At most `count` evenly spaced positions among `size`, with both ends."""
    return np.arange(size) if size <= count else np.arange(count) * (size - 1) // (count - 1)


def as_array(values: Sequence[Any]) -> Array:
    """Plain values as an array that changes none of them."""
    kinds = set(map(type, values))
    if kinds <= {int, float}:
        whole = [value for value in values if type(value) is int] if int in kinds else []
        if max(map(abs, whole), default=0) <= EXACT_FLOATS:
            return np.array(values, dtype=np.int64 if kinds == {int} else float)
    return np.fromiter(values, dtype=object, count=len(values))


def has_huge_ints(values: Array) -> bool:
    """Whether a float would merge some of these whole numbers with their neighbours."""
    if values.dtype.kind not in "iu" or not len(values):
        return False
    return max(int(values.max()), -int(values.min())) > EXACT_FLOATS


def digest(values: Array) -> str:
    """A short name for these values, the same for any that agree to about six digits."""
    if values.dtype.kind == "c":
        values = np.concatenate([values.real, values.imag])
    found = hashlib.sha256()
    if not is_real(values):
        texts = [f"{v:.6g}" if isinstance(v, float) else show(v) for v in values]
        found.update(ascii(texts).encode())
    elif values.dtype.kind != "f" and max(int(values.max()), -int(values.min())) > 2**20:
        found.update(values.astype(np.int64).tobytes())
    else:
        for start in range(0, len(values), _BLOCK):
            found.update(_leading_bits(values[start : start + _BLOCK]))
    return found.hexdigest()[:16]


def _leading_bits(values: Array) -> bytes:
    floats = np.add(values, 0.0, dtype=float)  # adding zero makes -0.0 into 0.0
    floats[floats != floats] = math.nan
    bits = floats.view(np.uint64)
    bits += 1 << 31
    bits >>= 32
    return bytes(bits.astype(np.uint32))


def same(got: Any, want: Any, atol: float = 0.0, rtol: float = 0.0) -> bool:
    """Numbers match within the tolerance; anything else must be equal, and of one type."""
    if is_number(want):
        return matches(got, want, atol, rtol)
    return type(got) is type(want) and bool(got == want)


def _needs_objects(got: Array, want: Array) -> bool:
    if not {got.dtype.kind, want.dtype.kind} <= set("iufc"):
        return True
    if got.dtype == want.dtype or "c" in (got.dtype.kind, want.dtype.kind):
        return False
    return has_huge_ints(got) or has_huge_ints(want)


def _all(got: Array, want: Array, atol: float, rtol: float) -> tuple[Array, Array, Array]:
    if got.dtype == want.dtype and got.dtype.kind in "iu":
        # Unsigned arithmetic wraps round to the exact difference, even between 64-bit ids.
        gap = np.maximum(got, want).astype(np.uint64) - np.minimum(got, want).astype(np.uint64)
        error = gap.astype(float)
    else:
        kind = complex if "c" in (got.dtype.kind, want.dtype.kind) else float
        gap = np.subtract(got, want, dtype=kind)
        error = np.abs(gap, out=gap if kind is float else None)
    allowed = np.broadcast_to(float(atol), error.shape)
    if rtol:
        allowed = atol + rtol * np.abs(want * np.float64(1))
    odd = np.flatnonzero(~np.isfinite(error))
    if len(odd):
        ours, theirs = got[odd], want[odd]
        equal = (ours == theirs) | ((ours != ours) & (theirs != theirs))
        error[odd] = np.where(equal, 0.0, math.inf)
        allowed = np.where(np.isfinite(allowed), allowed, atol)
    return error, allowed, error > allowed


def _each(got: Array, want: Array, atol: float, rtol: float) -> tuple[Array, Array, Array]:
    error, allowed, outside = np.zeros(len(got)), np.zeros(len(got)), np.zeros(len(got), bool)
    for at, (ours, theirs) in enumerate(zip(got.tolist(), want.tolist(), strict=True)):
        if type(theirs) is str and ours == theirs:
            continue
        outside[at] = wrong = not same(ours, theirs, atol, rtol)
        if type(theirs) in (int, float):
            error[at] = error_between(ours, theirs)
            allowed[at] = atol + rtol * abs(finite_or_none(theirs) or 0.0)
        elif wrong:
            error[at] = math.inf
    return error, allowed, outside

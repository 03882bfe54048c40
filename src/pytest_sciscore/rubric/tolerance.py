"""The rule by which one number matches another."""

import math
from fractions import Fraction
from numbers import Integral, Rational, Real
from typing import Any


def is_number(value: object) -> bool:
    """True for ints and floats, numpy's too. `True` and `"1"` are not numbers."""
    # numpy counts a duration as an integer.
    return isinstance(value, Real) and type(value).__name__ not in ("bool", "timedelta64")


def is_finite(value: Any) -> bool:
    """Like math.isfinite, but an exact number too large for a float is finite."""
    return isinstance(value, Rational) or math.isfinite(value)


def as_builtin(value: Any) -> int | float:
    """A number as a float. One that is whole by type, or too large for a float, is an int."""
    if isinstance(value, Integral):
        return int(value)
    try:
        near = float(value)
    except OverflowError:  # a Fraction; a Decimal gives infinity
        near = math.inf
    except ValueError:  # a signalling NaN
        return math.nan
    if not math.isinf(near) or value == near:
        return near
    over, under = value.as_integer_ratio()  # for a Decimal, ten times as quick as int()
    return int(over // under)


def matches(got: Any, want: Any, atol: float = 0.0, rtol: float = 0.0) -> bool:
    """Whether `|got - want| <= atol + rtol * |want|`. NaN and infinity match only themselves."""
    if not is_number(got):
        return False
    if not (is_finite(got) and is_finite(want)):
        return bool(got == want or (got != got and want != want))
    if isinstance(got, Rational) or isinstance(want, Rational):
        # A float holds 53 bits, which would make neighbouring 64-bit ids equal.
        exact_got, exact_want = _exact(got), _exact(want)
        if max(abs(exact_got), abs(exact_want)) > 2**53:
            return abs(exact_got - exact_want) <= _exact(atol) + _exact(rtol) * abs(exact_want)
    return abs(float(got) - float(want)) <= atol + rtol * abs(float(want))


def error_between(got: Any, want: Any) -> float:
    """`|got - want|`: zero for equal values, infinite where they cannot be compared."""
    if matches(got, want):
        return 0.0
    if not (is_number(got) and is_finite(got) and is_finite(want)):
        return math.inf
    try:
        return float(abs(_exact(got) - _exact(want)))
    except OverflowError:
        return math.inf


def describe_tolerance(atol: float, rtol: float) -> str:
    """`atol 0.001 + rtol 1e-06`, leaving out what is zero."""
    parts = [f"{name} {value:g}" for name, value in (("atol", atol), ("rtol", rtol)) if value]
    return " + ".join(parts) or "zero tolerance"


def _exact(value: Any) -> Fraction:
    return Fraction(as_builtin(value))

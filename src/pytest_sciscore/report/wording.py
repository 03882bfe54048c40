"""Numbers and phrases, written the same way in every report."""

import math
from collections.abc import Iterable, Sequence

RULES = {
    "tree": "tree scoring (weighted means, group by group)",
    "flat": "flat scoring (all leaves weighed together)",
}
YES_NO = {True: "yes", False: "no", None: "open"}


def score_text(low: float, high: float | None = None, digits: int = 2) -> str:
    """`0.70`, or `0.62-0.81`. Only full marks print as 1."""
    if high is not None and high != low:
        return f"{score_text(low, None, digits)}-{score_text(high, None, digits)}"
    return f"{low if low >= 1 else min(low, 1 - 10**-digits):.{digits}f}"


def digits_for(scores: Iterable[float]) -> int:
    """Two decimals, or three where two would make different scores look equal."""
    distinct = set(scores)
    return 2 if len({score_text(score) for score in distinct}) == len(distinct) else 3


def points_text(low: float, high: float, possible: float) -> str:
    """Parts of the total, as points out of 100: `7.6/11.4`, or `0-20/20`."""
    digits = max(1, min(6, 1 - math.floor(math.log10(100 * possible)))) if possible > 0 else 1
    most = round(100 * possible, digits)

    def text(part: float) -> str:
        points = round(100 * part, digits)
        if part < possible:
            points = max(0.0, min(points, most - 10**-digits))
        return f"{points:.{digits}f}".rstrip("0").rstrip(".")

    earned = text(low) if low == high else f"{text(low)}-{text(high)}"
    return f"{earned}/{text(possible)}"


def strict_text(success: bool | None) -> str:
    if success is None:
        return "strict success still open"
    return "strict success" if success else "no strict success"


def value_text(value: float | str | None) -> str:
    """A metric or a fact, for a table."""
    if value is None:
        return "-"
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if value == round(value) and abs(value) < 1e12 else f"{value:.4g}"


def seconds_text(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    return f"{seconds:.{2 if seconds < 1 else 1 if seconds < 100 else 0}f} s"


def count(number: int, noun: str) -> str:
    """`1 leaf`, `2,000 leaves`."""
    if number != 1:
        noun = noun[:-1] + "ves" if noun.endswith("leaf") else noun + "s"
    return f"{number:,} {noun}"


def some(names: Sequence[str], most: int | None = 4) -> str:
    """`a, b, c, d and 7 more`."""
    if most is None or len(names) <= most + 1:
        return ", ".join(names)
    return f"{', '.join(names[:most])} and {len(names) - most:,} more"

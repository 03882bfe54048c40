"""Ways to change numbers that honest code survives.

Measurements shrink by a factor for each column, and the last rows go. So signs, order, even
spacing, duplicates, missing values, sentinels, names and the file's layout all stay as they were.
"""

from __future__ import annotations

import re
import zlib

from pytest_sciscore.comparing.lazy_numpy import Array, np

Plan = frozenset[str]
# In the order tried. Whole numbers come last, since they are so often ids, codes and sizes.
PLANS: tuple[Plan, ...] = tuple(
    frozenset(plan.split())
    for plan in ("fractions rows", "fractions", "rows", "fractions rows wholes", "wholes", "order")
)
IDENTIFIER = re.compile(r"(\b|_)(id|index|idx|key|label|class|seed|year|run|event)\W*$", re.I)
SENTINELS = (-99, -999, -9999, -99999, 9999, 99999)
_MIN_ROWS = 4


def factor(name: str) -> float:
    return 0.7 + zlib.crc32(name.encode()) % 251 / 1000


def kept(rows: int, plan: Plan) -> int:
    return rows - max(1, rows // 7) if "rows" in plan and rows >= _MIN_ROWS else rows


def changed_column(values: Array, name: str, plan: Plan) -> Array:
    """One column of real numbers, or a whole array of them."""
    finite = values[np.isfinite(values)]
    sentinel = np.isin(values, SENTINELS) | ((values == -1) & (finite[finite != -1] >= 0).all())
    if (finite != np.round(finite)).any():
        changed = values * factor(name) if "fractions" in plan else values
    elif "wholes" in plan and len(np.unique(finite)) > 2 and not IDENTIFIER.search(name):
        changed = values - np.where(np.isfinite(values), values, 0) // 3
    else:
        return values
    return np.where(sentinel, values, changed).astype(values.dtype)


def changed_number(value: float, name: str, plan: Plan) -> float:
    if value in SENTINELS or IDENTIFIER.search(name):
        return value
    if isinstance(value, float):
        return float(f"{value * factor(name):.15g}") if "fractions" in plan else value
    # Down, so that a size or a number of steps stays within the limits.
    return value - max(1, value // 8) if "wholes" in plan and value > 1 else value

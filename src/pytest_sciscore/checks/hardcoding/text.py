"""Change the numbers in a text file, and leave every other byte as it is."""

from __future__ import annotations

import re
from collections import Counter

from pytest_sciscore.checks.hardcoding.perturb import (
    IDENTIFIER,
    SENTINELS,
    Plan,
    changed_column,
    changed_number,
    factor,
    kept,
)
from pytest_sciscore.comparing.cells import NUMBER
from pytest_sciscore.comparing.lazy_numpy import np

_SETTINGS = (".toml", ".yaml", ".yml", ".ini", ".cfg")
_SETTING = re.compile(rf"(?<![\w.:+-]){NUMBER.pattern}(?![\w.:-])")


def perturbed_text(data: bytes, name: str, plan: Plan) -> bytes:
    # Latin-1 keeps every byte that we do not touch, whatever the encoding really is.
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "latin-1"
    text = data.decode(encoding)
    if "\0" in text:
        return data
    if name.endswith(_SETTINGS):
        new = "\n".join(_setting(line, plan) for line in text.split("\n"))
    else:
        new = _delimited(text, plan)
    return data if new == text else new.encode(encoding)


def _setting(line: str, plan: Plan) -> str:
    name = re.split("[=:]", line)[0]

    def change(match: re.Match[str]) -> str:
        value = int(match[0]) if match[0].lstrip("+-").isdigit() else float(match[0])
        changed = changed_number(value, name, plan)
        return match[0] if changed == value else repr(changed)

    return _SETTING.sub(change, line)


def _delimited(text: str, plan: Plan) -> str:
    lines = text.split("\n")
    used = [at for at, line in enumerate(lines) if line.strip() and line.lstrip()[0] not in "#%"]
    if not used:
        return text
    mark = next((mark for mark in "\t;," if mark in lines[used[len(used) // 2]]), "")
    # Fields are at the even places, with what separates them in between.
    pattern = re.compile(rf'((?:"[^"]*"| |\r)*{mark}(?:"[^"]*"| )*|\r$)' if mark else r"(\s+)")
    rows = {at: pattern.split(lines[at] if mark else f" {lines[at]} ") for at in used}
    width = Counter(map(len, rows.values())).most_common(1)[0][0]
    regular = [row for row in rows.values() if len(row) == width]
    header = [cell.strip() for cell in regular[0]]
    for at in range(0, width, 2):
        name = f"{at}" if NUMBER.fullmatch(header[at].replace(",", ".")) else header[at]
        _change_cells(regular, at, name, plan)
    for at, row in rows.items():
        lines[at] = "".join(row) if mark else "".join(row)[1:-1]
    dropped = set(used[kept(len(used), plan) :])
    return "\n".join(line for at, line in enumerate(lines) if at not in dropped)


def _change_cells(rows: list[list[str]], at: int, name: str, plan: Plan) -> None:
    numeric = [row for row in rows if NUMBER.fullmatch(row[at].strip().replace(",", "."))]
    values = np.array([row[at].replace(",", ".") for row in numeric], dtype=float)
    point = "," if any("," in row[at] for row in numeric) else "."
    # A column written as 1.0, 2.0 is a measurement, though its values are whole.
    measured = "fractions" in plan and any(point in row[at] for row in numeric[:100])
    if measured and not (values % 1).any() and not IDENTIFIER.search(name):
        changed = np.where(np.isin(values, SENTINELS), values, values * factor(name))
    else:
        changed = changed_column(values, name, plan)
    for row, old, new in zip(numeric, values.tolist(), changed.tolist(), strict=True):
        if new != old:
            row[at] = f"{new:.15g}".replace(".", point)

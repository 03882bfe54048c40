"""A sentence as words, numbers, and names of optimizers and geometries."""

import re
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache
from typing import Literal, NamedTuple

from ..protocol import GEOMETRIES, GRADIENT_BASED, GRADIENT_FREE, OPTIMIZERS, RUNS

Names = frozenset[str]

NUMBER, OPTIMIZER, GEOMETRY = "#", "OPT", "GEO"
"""What stands for each in `Token.word`. Real words are in lower case."""

ENERGY_UNIT = r"(?:(?:m|milli-?|[u\u00b5\u03bc]|micro-?)?(?:Ha|E ?h|hartrees?(?!.fock))|(?-i:mH))\b"
_ANGSTROM = r" ?-?(?:[\u00c5\u212b]|\\AA\b|(?-i:A)\b|[a\u00e5]ngstr\w+)"
_NOT_A_LENGTH = rf"(?!\.?\d|e-?\d| ?(?:%|{ENERGY_UNIT}|times|x\b))"


def _length(digits: str) -> str:
    return (
        rf"(?:\b[rd] ?= ?)?{digits}{_ANGSTROM}|(?:\b[rd] ?= ?|(?<=\bat )){digits}{_NOT_A_LENGTH}"
        rf"|(?:^|(?<=\| )){digits}(?= \|)"
    )


_NAMES: list[tuple[str, str, tuple[str, ...]]] = [
    (OPTIMIZER, r"SPSA\b", ("SPSA",)),
    (OPTIMIZER, r"COBYLA\b", ("COBYLA",)),
    (OPTIMIZER, r"(?:L.?)?BFGS(?:.?(?-i:[Bb]))?\b", ("L-BFGS-B",)),
    (OPTIMIZER, r"ADAM\b", ("ADAM",)),
    (OPTIMIZER, r"(?:(?:gradient|derivative).free|non.gradient)\b", GRADIENT_FREE),
    (OPTIMIZER, r"gradient.(?:based|methods|optimi\w+)\b", GRADIENT_BASED),
    (OPTIMIZER, r"(?:others|rest|(?:all|other|every|each) (?:four|optimi\w+))\b", OPTIMIZERS),
    (OPTIMIZER, r"(?:overall|altogether)\b", OPTIMIZERS + GEOMETRIES),
    (GEOMETRY, r"(?:equilibrium|equil|eq)\b\.?|" + _length(r"0\.740*"), ("equilibrium",)),
    (GEOMETRY, r"(?:stretch(?:ed)?|str)\b\.?|" + _length(r"1\.50*"), ("stretched",)),
    (
        GEOMETRY,
        r"(?:(?:both|either|each|two|other) (?:geometr|bond)\w*|pooled|stretching)\b",
        GEOMETRIES,
    ),
]
_COUNT = re.compile(
    r"(?<!/)(?P<count>\d{1,2})(?: ?/ ?| (?:out )?of (?:the |its |their )?)(?P<of>\d{1,2})"
    rf"(?![\d/]|[.,]\d| ?(?:%|{ENERGY_UNIT}))",
    re.I,
)
_TOKEN = re.compile(
    "|".join(f"(?P<name{index}>{pattern})" for index, (_, pattern, _) in enumerate(_NAMES))
    + r"|(?P<minus>(?<![\w%)])[-\u2013])?"
    r"(?P<digits>(?:\d{1,3}(?:,\d{3}){1,4}(?!\d)|\d{1,15})(?:\.\d{1,25})?|\.\d{1,25})(?!\d)"
    r"(?:e(?P<power>[-+]?\d{1,2})(?!\d))?(?: ?(?P<times>k|(?-i:M)|thousand|million)\b)?"
    rf"(?: ?(?:(?P<percent>%|per ?cent\b)|(?P<energy>{ENERGY_UNIT})"
    r"|(?P<shots>(?:(?:cumulative|total) )?shots\b)))?"
    r"|n't|'s\b|(?:(?!n't)\w)+|\S",
    re.I,
)
_TIMES = {"k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6}
_ROUGH = {"about", "around", "roughly", "approximately", "approx", "nearly", "almost", "some"}
_ROUGH |= {"~", "\u2248"}


class Number(NamedTuple):
    text: str
    value: float
    slack: float
    """Half of the last printed digit."""
    unit: Literal["", "energy", "percent", "shots", "count"]
    scale: float = 1.0
    """The unit, in hartree or as a fraction."""
    out_of: int = 0
    """The n of "k of n", whose value is k/n."""


class Token(NamedTuple):
    word: str
    names: Names = frozenset()
    number: Number | None = None


@lru_cache(maxsize=1024)
def tokens(text: str) -> tuple[Token, ...]:
    found: list[Token] = []
    position = 0
    while match := _TOKEN.search(text, position):
        count = _COUNT.match(text, match.start())
        if count and int(count["count"]) <= int(count["of"]) in range(1, len(RUNS) + 1):
            match, out_of = count, int(count["of"])
            number = Number(count[0], int(count["count"]) / out_of, 0, "count", out_of=out_of)
            found.append(Token(NUMBER, number=number))
        elif match["digits"]:
            rough = any(token.word in _ROUGH for token in found[-1:])
            found.append(Token(NUMBER, number=_number(match, rough)))
        elif match.lastgroup:
            word, _, names = _NAMES[int(match.lastgroup.removeprefix("name"))]
            found.append(Token(word, frozenset(names)))
        else:
            found.append(Token(match[0].casefold()))
        position = match.end()
    return tuple(found)


def label_tokens(label: str) -> tuple[Token, ...]:
    """In a label, a bare 0.74 or 1.5 is a bond length."""
    return tokens(f"{label} |")[:-1]


def names_in(some: Iterable[Token]) -> Names:
    return frozenset(name for token in some for name in token.names)


def spelled(some: Iterable[Token]) -> str:
    return " ".join(token.word for token in some)


def energy_scale(unit: str) -> float:
    unit = unit.casefold()
    if unit.startswith(("micro", "u", "\u03bc")):
        return 1e-6
    return 1e-3 if unit.startswith("m") else 1.0


def _number(match: re.Match[str], rough: bool) -> Number:
    digits = match["digits"].replace(",", "")
    last = int(Decimal(digits).as_tuple().exponent)
    if "." not in digits and int(digits):
        # 411,000 has three significant digits, 20 has two, and "about 20" has one.
        last = max(0, len(digits) - max(1 if rough else 2, len(digits.rstrip("0"))))
    size = _TIMES.get((match["times"] or "").casefold(), 1) * 10.0 ** int(match["power"] or 0)
    value, slack = float(digits) * size * (-1 if match["minus"] else 1), 10.0**last * size / 2
    if match["energy"]:
        return Number(match[0], value, slack, "energy", energy_scale(match["energy"]))
    if match["percent"]:
        return Number(match[0], value, slack, "percent", 0.01)
    return Number(match[0], value, slack, "shots" if match["shots"] else "")

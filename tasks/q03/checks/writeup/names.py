"""The ways in which a write-up names optimizers and geometries."""

import re
from collections.abc import Callable, Iterable

from ..protocol import GEOMETRIES, GRADIENT_BASED, GRADIENT_FREE, OPTIMIZERS

Names = frozenset[str]

_ANGSTROM = r" ?-?(?:[\u00c5\u212b\u00e5]|\\AA\b|(?-i:A)\b|angstr\w+)"
_NOT_A_LENGTH = r"(?!\.?\d|e-?\d| ?(?:%|m?Ha\b|m?E ?h\b|(?:milli-?)?hartree|times|x\b))"
_LENGTHS = {"equilibrium": r"0\.740*", "stretched": r"1\.50*"}

BOND_LENGTH = re.compile(
    rf"(?<![\d.])(?:{'|'.join(_LENGTHS.values())})(?={_ANGSTROM})"
    rf"|(?:(?<=\bat )|(?<=\b[rd] = )|(?<=\b[rd]=))(?:{'|'.join(_LENGTHS.values())}){_NOT_A_LENGTH}",
    re.I,
)
"""A number that is a bond length, and so is no figure."""

_OPTIMIZERS = {
    r"\bSPSA\b": ["SPSA"],
    r"\bCOBYLA\b": ["COBYLA"],
    r"\bL?.?BFGS": ["L-BFGS-B"],
    r"\bADAM\b": ["ADAM"],
    r"\b(gradient|derivative).free|\bnon.gradient": GRADIENT_FREE,
    r"\bgradient.(based|methods|optimi)": GRADIENT_BASED,
    r"\b(others?|rest|overall|altogether|(all|every|each|any|no) (four|optimi\w+|methods?))\b": (
        OPTIMIZERS
    ),
}
_GEOMETRIES = {
    r"\b(equilibrium|equil|eq)\b": ["equilibrium"],
    r"\b(stretched|stretch|str)\b": ["stretched"],
    r"\b(both|either|each|two|other) (geometr|bond)|\b(pooled|overall)\b": GEOMETRIES,
}


def _finder(patterns: dict[str, Iterable[str]]) -> Callable[[str], Names]:
    compiled = [(re.compile(pattern, re.I), names) for pattern, names in patterns.items()]
    return lambda text: frozenset(n for one, names in compiled if one.search(text) for n in names)


optimizers_in = _finder(_OPTIMIZERS)
_geometry_words = _finder(_GEOMETRIES)


def geometries_in(text: str) -> Names:
    lengths = BOND_LENGTH.findall(text) + [label.strip() for label in text.split("|")]
    return _geometry_words(text) | {
        name
        for name, pattern in _LENGTHS.items()
        if any(re.fullmatch(pattern, length) for length in lengths)
    }

"""The numbers that a write-up quotes: what each may be a figure of, and whose it is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from pytest_sciscore import ArtifactError

from ..protocol import GEOMETRIES, OPTIMIZERS
from . import claims
from .claims import Kind
from .markdown import FILE, Passage
from .tokens import (
    ENERGY_UNIT,
    NUMBER,
    OPTIMIZER,
    Names,
    Number,
    Token,
    energy_scale,
    label_tokens,
    names_in,
    spelled,
    tokens,
)

MAX_NUMBERS = 2000
_NEAR = 80
"""How many tokens are read on each side of a number."""
_POOL_SIZES = (3, 6, 12, 24)
_UNIT = re.compile(rf"(?:\b|(?<=\d)){ENERGY_UNIT}", re.I)
_KINDS = {
    "energy": [Kind.ERROR, Kind.ENERGY, Kind.FCI],
    "percent": [Kind.RATE],
    "count": [Kind.RATE],
    "shots": [Kind.SHOTS, Kind.SHOTS_TO_ACCURACY],
    "": list(Kind),
}


class Reading(NamedTuple):
    kind: Kind
    scale: float
    """The value of one printed unit: in hartree, in shots, or as a fraction."""
    out_of: int = 0
    """For a count of successes: of how many runs."""


@dataclass(frozen=True)
class Figure:
    number: Number
    readings: list[Reading]
    """It is true if one of these is."""
    optimizers: Names
    geometries: Names
    is_claim: bool
    """Only a claim can be wrong. Any figure can supply one that is needed."""
    is_median: bool


def read_figures(parts: list[Passage]) -> list[Figure]:
    places = [
        (part, sentence, index, token.number)
        for part in parts
        for sentence in map(tokens, part.sentences)
        for index, token in enumerate(sentence)
        if token.number
    ]
    if len(places) > MAX_NUMBERS:
        raise ArtifactError(f"{FILE}: the write-up has more than {MAX_NUMBERS:,} numbers")
    return [_Place(*place).figure() for place in places]


class _Place:
    """One number, with the words and labels around it."""

    def __init__(self, part: Passage, sentence: Sequence[Token], index: int, number: Number):
        self.part, self.number = part, number
        self.before = sentence[max(0, index - _NEAR) : index]
        self.after = sentence[index + 1 : index + 1 + _NEAR]
        self.labels = [label_tokens(label) for label in reversed(part.context)]
        """Innermost first: for a cell, its column and then its row."""
        if not number.unit:
            self.number = self._with_shared_unit()

    def figure(self) -> Figure:
        optimizers, geometries = self._about(OPTIMIZERS), self._about(GEOMETRIES)
        kinds, is_claim, wording = self._in_table(optimizers) or self._in_prose()
        if kinds in ([Kind.ENERGY], [Kind.FCI]):  # An energy may well be given relative to FCI.
            kinds = [*kinds, Kind.ERROR]
        readings = [one for kind in kinds for one in self._readings(kind, is_claim)]
        is_claim &= self.number.out_of in (0, *_POOL_SIZES) and self.part.kind != "heading"
        statistics = claims.STATISTICS.intersection(token.word for token in wording)
        is_median = statistics == {"median"} and "seed" not in spelled(claims.phrase(self.after))
        return Figure(self.number, readings, optimizers, geometries, is_claim, is_median)

    def _in_table(self, optimizers: Names) -> tuple[list[Kind], bool, Sequence[Token]] | None:
        if self.part.kind != "cell" or claims.kinds_named([*self.before, *self.after]):
            return None
        column, row, *above = self.labels
        label = next((one for one in (column, row, *above) if claims.kinds_named(one)), ())
        named = claims.kinds_named(label)
        kinds = [kind for kind in named if kind in _KINDS[self.number.unit]]
        if not kinds:
            return None
        first_cell = label_tokens(self.part.context[-2].partition(" | ")[0])
        # A row such as "Hartree-Fock", or a column such as "Rank", is about something else.
        is_plain = all(map(claims.claim_in_table, (label, column, first_cell)))
        is_headed = label is column or bool(names_in(column)) or _has_statistic(column)
        caption = next(filter(None, above), ())
        is_headed &= label in (column, row, caption)
        is_first = not self.before or (kinds == [Kind.RATE] and spelled(self.before) == "# (")
        is_range = spelled(self.after[:2]) in ("- #", "\u2013 #", "to #")
        is_claim = is_plain and is_headed and is_first and not is_range and len(named) == 1
        is_claim &= claims.known([token for token in self.after if token.word != "\u00b1"])
        if kinds == [Kind.RATE] and not self.number.unit:  # Not a seed, nor one run's 0 or 1.
            is_claim &= bool(re.search(r"\b(?:rates?|successes)\b", spelled(label)))
        return kinds, is_claim, [*label, *column, *first_cell]

    def _in_prose(self) -> tuple[list[Kind], bool, Sequence[Token]]:
        # Under "ADAM", "error 4 mHa" reads as "ADAM error 4 mHa".
        owner = [token for label in self.labels for token in label if token.word == OPTIMIZER]
        if kind := claims.claim_in_prose([*owner[:1], *self.before], self.number, self.after):
            return [kind], True, claims.known_end(self.before)
        kinds = _KINDS[self.number.unit]
        if self.number.unit not in ("energy", "shots"):
            kinds = [kind for kind in kinds if kind in _kinds_around(self.part)]
        return kinds, False, ()

    def _readings(self, kind: Kind, is_claim: bool) -> list[Reading]:
        if self.number.unit:
            return [Reading(kind, self.number.scale, self.number.out_of)]
        if kind is Kind.RATE:
            sizes = () if "." in self.number.text else (1, *_POOL_SIZES)
            counts = [Reading(kind, 1 / size, size) for size in sizes]
            return [*(counts or [Reading(kind, 1.0)]), Reading(kind, 0.01)]
        if kind in _KINDS["energy"]:
            return [Reading(kind, scale) for scale in _units_around(self.part) or [1.0, 1e-3]]
        return [Reading(kind, scale) for scale in ([1.0] if is_claim else [1.0, 1e3, 1e6])]

    def _with_shared_unit(self) -> Number:
        """In "0.4, 67 and 93 mHa", the last number's unit is that of them all."""
        for token in self.after:
            if token.number and token.number.unit in ("energy", "shots"):
                return self.number._replace(unit=token.number.unit, scale=token.number.scale)
            if token.word not in (NUMBER, ",", "and", "vs", "/", "\u00b1"):
                break
        return self.number

    def _about(self, everyone: Sequence[str]) -> Names:
        """Whose figure it is. The less of its sentence is understood, the wider the answer."""

        def among(some: Sequence[Token]) -> Names:
            return names_in(some).intersection(everyone)

        clause = claims.phrase(self.before[::-1])
        near = among(clause) | among(claims.known_start(claims.phrase(self.after)))
        listed = "respectively" in spelled(self.after)
        if near and claims.known(clause) and not listed:
            return near
        is_contrast = not claims.CONTRASTS.isdisjoint(token.word for token in self.before)
        is_subject = everyone is OPTIMIZERS and bool(among(self.before[:1]))
        if is_contrast or not (is_subject or claims.known(self.before)):
            return frozenset(everyone)
        labelled = next(filter(None, map(among, self.labels)), frozenset[str]())
        named = among(self.before) | labelled
        return named | among(self.after) if named else frozenset(everyone)


@lru_cache(maxsize=1)
def _units_around(part: Passage) -> list[float]:
    """The energy units of the nearest text that names any."""
    found = next(filter(None, map(_UNIT.findall, (part.text, *reversed(part.context)))), [])
    return sorted(set(map(energy_scale, found)))


@lru_cache(maxsize=1)
def _kinds_around(part: Passage) -> set[Kind]:
    texts = map(tokens, (part.text, *part.context))
    named = {kind for text in texts for kind in claims.kinds_named(text)}
    return named | {Kind.ERROR} if _units_around(part) else named


def _has_statistic(label: Sequence[Token]) -> bool:
    return not claims.STATISTICS.isdisjoint(token.word for token in label)

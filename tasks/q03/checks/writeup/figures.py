"""The numbers that a write-up quotes, and what each is a figure of."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum

from pytest_sciscore import ArtifactError

from ..protocol import GEOMETRIES, OPTIMIZERS
from .markdown import FILE, Passage
from .names import BOND_LENGTH, Names, geometries_in, optimizers_in

MAX_NUMBERS = 2000
_NEAR = 600
"""How much of a sentence is read on each side of a number."""


class Kind(Enum):
    ERROR = "final error"
    ENERGY = "energy"
    RATE = "success rate"
    SHOTS = "shot count"
    SHOTS_TO_ACCURACY = "shots to chemical accuracy"


@dataclass(frozen=True)
class Figure:
    text: str
    kind: Kind
    value: float
    """In hartree, in shots, or as a fraction."""
    slack: float
    """Half of the last printed digit."""
    scale: float
    """The value of one printed unit."""
    optimizers: Names
    geometries: Names
    binding: bool
    """Whether it plainly claims to be a result. Others can fill a need, but cannot be wrong."""
    out_of: int = 0
    """The n of "k of n"."""


def _any(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.I)


_ENERGY_UNIT = r"(?:m|milli-?|[u\u00b5\u03bc]|micro-?)?(?:Ha|E ?h|hartrees?)\b|(?<=[\d ])mH\b"
_NUMBER = _any(
    r"(?<![\w.^/])(?P<count>\d{1,3})(?: ?/ ?| (?:out )?of (?:the |its |their )?)"
    r"(?P<of>\d{1,3})(?![\d/]|[.,]\d)(?! ?(?:%|" + _ENERGY_UNIT + "))"
    r"|(?:(?<![\w%)])(?P<minus>-))?(?<![\w.^])"
    r"(?P<digits>(?:\d{1,3}(?:,\d{3}){1,4}(?!\d)|\d{1,15})(?:\.\d{1,25})?|\.\d{1,25})(?!\d)"
    r"(?:e(?P<power>[-+]?\d{1,2})(?!\d))?"
    r"(?P<times> ?(?:k|(?-i:M)|thousand|million)\b)?"
    r"(?: ?(?P<unit>%|per ?cent\b|" + _ENERGY_UNIT + r"|(?:(?:cumulative|total) )?shots\b))?"
)
_UNIT_NAME = _any(rf"\b(?:{_ENERGY_UNIT})")
_ERROR = _any(r"\berr(?:ors?)?\b|\b(?:end(?:s|ed)?|finish\w*|final)\b")
_SUCCESS = _any(r"succe|\brates?\b|\bconverg|\breach")
_SOMETHING_ELSE = _any(
    r"noise|spread|deviat|varia|\b(?:std?|sd|sem|sigma|iqr|step|gaps?|ratio|probes?)\b|uncertaint"
    r"|standard err|error bar|differ|fluctuat|threshold|toleran|criteri|target|predict|expect"
    r"|requir|\b(?:start|initial)|hartree.fock|correlation|repulsion|budget|complet|\bfail"
)
_HYPOTHETICAL = _any(r"\b(?:if|unless|where|would|must|needs?|asks?|calls? for|claims?|says?)\b")
_BOUND = _any(
    r"(?:\b(?:than|least|most|within|below|above|under|over|up to|beyond|exceed\w*|by|short of"
    r"|every|each|extra|another)|[<>\u2264\u2265\u00b1]=?) ?(?:about |roughly |only |the |~)?$"
)
_COMPARED = _any(
    r" ?(?:(?:or )?(?:lower|higher|better|worse|more|fewer|less|closer|apart|ahead|behind)"
    r"|(?:per|each|an?|for each|for every)(?! (?:run|seed))|of (?:shot )?noise|threshold|target"
    r"|band|window|require\w*|needed|points?|(?:\w+ )?(?:complet|fail|finish)\w*)\b"
)
_ROUGH = _any(r"(?:about|around|roughly|approx\w*\.?|nearly|almost|some|[~\u2248]) ?$")
_CONTRAST = _any(r"(?:\b(?:from|against|versus|vs\.?|compared (?:to|with))) (?:about |~)?$")
_PHRASE_END = _any(
    r"[,;:]|(?<![\d.])(?!0\.74|1\.5)\d|\b(?:and|but|while|whereas|against|vs|versus)\b"
)
_CALLED = {
    Kind.RATE: _any(r"\brates? (?:of|is|was|=|:)? ?$|\brates?: $"),
    Kind.SHOTS: _any(r"\bshots to (?:chemical )?accuracy(?: of| is| was| =|:)? $"),
}


def read_figures(parts: list[Passage]) -> list[Figure]:
    places = [
        (part, sentence, number)
        for part in parts
        for sentence in part.sentences
        for number in _NUMBER.finditer(_without_lengths(sentence))
    ]
    if len(places) > MAX_NUMBERS:
        raise ArtifactError(f"{FILE}: the write-up has more than {MAX_NUMBERS:,} numbers")
    return [figure for place in places for figure in _Reading(*place).figures()]


def _without_lengths(sentence: str) -> str:
    return BOND_LENGTH.sub(lambda length: "#" * len(length[0]), sentence)


def _energy_scale(unit: str) -> float:
    unit = unit.casefold()
    if unit.startswith(("micro", "u", "\u03bc")):
        return 1e-6
    return 1e-3 if unit.startswith("m") else 1.0


def _kind_named(label: str) -> Kind | None:
    """What a table's label says that its numbers are."""
    if re.search(r"(?i)\berr(ors?)?\b", label):
        return Kind.ERROR
    if re.search(r"(?i)\bshots\b", label):
        return Kind.SHOTS_TO_ACCURACY if re.search(r"(?i)\bshots.to\b", label) else Kind.SHOTS
    if _SUCCESS.search(label):
        return Kind.RATE
    return Kind.ENERGY if re.search(r"(?i)energy", label) else None


class _Reading:
    """One number in its place."""

    def __init__(self, part: Passage, sentence: str, number: re.Match[str]) -> None:
        self.part, self.number = part, number
        self.before = sentence[max(0, number.start() - _NEAR) : number.start()]
        self.after = sentence[number.end() : number.end() + _NEAR]
        self.unit = (number["unit"] or "").casefold()
        self.labels = [label for label in reversed(part.context) if label]
        """Innermost first."""

    def figures(self) -> Iterator[Figure]:
        if self.part.kind == "cell" and len(re.findall(r"[^\W\d]{3,}", self.part.text)) <= 2:
            readings = list(self._in_table()) or list(self._in_prose())
        else:
            readings = list(self._in_prose())
        optimizers = self._about(optimizers_in) or frozenset(OPTIMIZERS)
        geometries = self._about(geometries_in) or frozenset(GEOMETRIES)
        is_exact = not (_BOUND.search(self.before[-40:]) or _COMPARED.match(self.after))
        for kind, scale, binding in readings:
            value, slack, out_of = self._size(scale)
            if kind is Kind.ERROR and value < 0 and not binding:
                continue
            yield Figure(
                self.number[0], kind, value, slack, scale, optimizers, geometries,
                binding and is_exact, out_of,
            )  # fmt: skip

    def _in_table(self) -> Iterator[tuple[Kind, float, bool]]:
        *above, row, column = self.part.context
        labels = [column]
        if not column or optimizers_in(column) or geometries_in(column) or _is_statistic(column):
            labels += [row, *reversed(above)]
        label, kind = next(((one, k) for one in labels if (k := _kind_named(one))), ("", None))
        sure = not _SOMETHING_ELSE.search(column) and not _SOMETHING_ELSE.search(label)
        # A caption that names several quantities does not say which one this is.
        sure &= label in (column, row) or not re.search(r"(?i)\band\b|,", label)
        if kind in (Kind.ERROR, Kind.ENERGY) and not self.number["count"]:
            scales = self._energy_scales()
            if kind is Kind.ENERGY and not self.number["minus"]:
                kind, sure = Kind.ERROR, False  # "Energy above FCI"
            yield from ((kind, scale, sure and len(scales) == 1) for scale in scales)
        elif kind is Kind.RATE:
            yield from self._rates(sure, percent="%" in label or "percent" in label.casefold())
        elif kind in (Kind.SHOTS, Kind.SHOTS_TO_ACCURACY) and not self.number["count"]:
            plain = not re.search(r"(?i)\d|\b(k|M|thousands?|millions?|per)\b", label)
            scale = 1e3 if re.search(r"(?i)\b(k|thousands?)\b", label) else 1.0
            yield kind, scale, sure and (plain or scale > 1)

    def _rates(self, sure: bool, percent: bool) -> Iterator[tuple[Kind, float, bool]]:
        if percent or self.unit in ("%", "percent", "per cent"):
            yield Kind.RATE, 0.01, sure
        elif self.number["count"] or "." in self.number["digits"]:
            yield Kind.RATE, 1.0, sure
        else:  # A bare 1 may be one success in three seeds, or all of them.
            yield from ((Kind.RATE, scale, False) for scale in (1.0, 1 / 3, 0.01))

    def _in_prose(self) -> Iterator[tuple[Kind, float, bool]]:
        around = " ".join([self.before, self.after, *self.labels])
        if self.number["count"] or self.unit.startswith(("%", "per")):
            if _SUCCESS.search(around):
                sure = self._is_called(_SUCCESS) and not _HYPOTHETICAL.search(self.before)
                yield from self._rates(sure, percent=False)
        elif self.unit.endswith("shots"):
            named = bool(self._about(optimizers_in)) and not _HYPOTHETICAL.search(self.before)
            yield Kind.SHOTS, 1.0, named and not self._is_something_else(_SUCCESS)
        elif self.unit and self.number["minus"]:
            yield (
                Kind.ENERGY,
                _energy_scale(self.unit),
                self._is_called(_any("FCI|final|end(s|ed)")),
            )
        elif self.unit:
            yield Kind.ERROR, _energy_scale(self.unit), self._is_called(_ERROR)
        else:  # The unit is shared with a neighbour, or given once for a whole list.
            units = {_energy_scale(unit) for unit in _UNIT_NAME.findall(around)}
            yield from ((Kind.ERROR, scale, False) for scale in sorted(units))
            if called := bool(_CALLED[Kind.RATE].search(self.before[-40:])):
                called = "succe" in self.before[-40:].casefold()
            if called or (_SUCCESS.search(around) and "." in self.number["digits"]):
                yield from self._rates(called, percent=False)
            if "shots" in around.casefold():
                yield Kind.SHOTS, 1.0, bool(_CALLED[Kind.SHOTS].search(self.before[-60:]))

    def _is_called(self, cue: re.Pattern[str]) -> bool:
        """Whether the words around the number say that it is this quantity, and nothing else."""
        nearby = [self.before, self._phrase_after(), *self.labels[:1]]
        return any(map(cue.search, nearby)) and not self._is_something_else(cue)

    def _is_something_else(self, cue: re.Pattern[str]) -> bool:
        other = max((found.end() for found in _SOMETHING_ELSE.finditer(self.before)), default=-1)
        own = max((found.end() for found in cue.finditer(self.before)), default=-1)
        if other < 0 and own < 0:
            return any(map(_SOMETHING_ELSE.search, self.labels[:1]))
        return other >= own - len("or")  # "standard err" ends just inside "error"

    def _phrase_after(self) -> str:
        return _PHRASE_END.split(self.after, maxsplit=1)[0]

    def _about(self, names_in: Callable[[str], Names]) -> Names:
        """Those named earlier in the sentence, later in the phrase, or by the nearest label."""
        following = names_in(self._phrase_after())
        if not following and _CONTRAST.search(self.before[-40:]):
            return frozenset()
        if "respectively" in self.after:
            following |= names_in(self.after)
        labelled = next(filter(None, map(names_in, self.labels)), frozenset())
        earlier = names_in(self.before)
        return earlier | following | (frozenset() if earlier else labelled)

    def _energy_scales(self) -> list[float]:
        named = (found[0] for label in self.labels if (found := _UNIT_NAME.search(label)))
        unit = self.unit or next((unit for unit in _UNIT_NAME.findall(self.after)), "")
        unit = unit or next(named, "")
        if unit and not _UNIT_NAME.search(f" {unit}"):
            return []
        return [_energy_scale(unit)] if unit else [1.0, 1e-3]

    def _size(self, scale: float) -> tuple[float, float, int]:
        """The value, half of its last digit, and the n of "k of n"."""
        number = self.number
        if number["count"]:
            out_of = int(number["of"])
            return int(number["count"]) / max(out_of, 1), 0.0, out_of
        digits = number["digits"].replace(",", "")
        last = int(Decimal(digits).as_tuple().exponent)
        if "." not in digits and int(digits):
            # 411,000 has three significant digits, 20 has two, and "about 20" has one.
            least = 1 if _ROUGH.search(self.before[-20:]) else 2
            last = max(0, len(digits) - max(least, len(digits.rstrip("0"))))
        times = {"": 1, "k": 1e3, "t": 1e3, "m": 1e6}[(number["times"] or "").strip().lower()[:1]]
        unit = scale * times * 10.0 ** int(number["power"] or 0)
        return float(digits) * unit * (-1 if number["minus"] else 1), 10.0**last * unit / 2, 0


def _is_statistic(label: str) -> bool:
    return bool(
        re.match(r"(?i)(median|mean|best|worst|min|max|value|result|seed \d)\b(?! \w)", label)
    )

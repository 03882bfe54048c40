"""A sentence as words, numbers, and the names that a task gives to its cells and quantities."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from decimal import Decimal
from functools import lru_cache
from typing import Literal, NamedTuple

from pytest_sciscore.studies.grid import Cell

Cells = frozenset[Cell]
Names = Mapping[str, Mapping[str, Collection[Cell]]]
"""For each way of dividing the cells, the patterns that name a part, with its cells."""

PERCENT, COUNT = "%", "k of n"
NUMBER, NAME, QUANTITY, UNIT = "#", "NAME", "QUANTITY", "UNIT"
"""What stands for each in `Word.text`. Real words are in lower case."""


@dataclass(frozen=True, eq=False)
class Quantity:
    """Something that a study measures, and that its write-up may quote."""

    name: str
    words: str
    """A regular expression for what it is called. Quantities may share words."""
    values: Mapping[Cell, float] = field(default_factory=dict)
    _: KW_ONLY
    units: Mapping[str, float] = field(default_factory=dict)
    """Regular expressions for its units, with the value of each. `%` is known already."""
    required: Sequence[Literal["each", "median", "mean"]] = ()
    """For each condition the write-up must quote one of these, where it is finite."""
    resolution: float = 0.0
    """A required figure needs two significant digits, or a last digit as fine as this."""
    is_rate: bool = False
    """The values are 1 and 0. Their mean is quoted, perhaps as `1 of 3`, and may be pooled."""
    adds_up: bool = False
    """The sum over some cells may be quoted too."""
    derived: Collection[float] = ()
    """Other true values, which belong to no cell. With only these, no figure of it can fail."""

    @property
    def scales(self) -> Mapping[str, float]:
        return {PERCENT: 0.01, COUNT: 1.0} if self.is_rate else self.units


class Numeral(NamedTuple):
    text: str
    value: float
    slack: float
    """Half of the last printed digit."""
    unit: str = ""
    out_of: int = 0
    """The n of "k of n", whose value is k/n."""


class Word(NamedTuple):
    text: str
    numeral: Numeral | None = None
    axis: str = ""
    cells: Cells = frozenset()
    quantities: tuple[Quantity, ...] = ()
    source: str = ""
    """The text that it stands for or, for a unit, its pattern."""


_SPELLED = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
_SMALL = {
    w: n
    for n, w in enumerate(f"{_SPELLED} fifteen sixteen seventeen eighteen nineteen twenty".split())
}
_SMALL |= {"none": 0}
_WHOLE = rf"\d{{1,4}}|{'|'.join(_SMALL)}"
_COUNT = (
    rf"(?<!/)(?P<count>{_WHOLE})(?: ?/ ?|(?: runs?| seeds?| times?)? (?:out of|of|(?<=[se] )in) "
    rf"(?:the |its |their |all )?)(?P<of>{_WHOLE})(?![\w/]|[.,]\d| ?(?:%|UNITS))"
)
_NUMBER = (
    r"(?P<minus>(?<![\w%)])[-\u2013])?"
    r"(?P<digits>(?:\d{1,3}(?:,\d{3}){1,4}(?!\d)|\d{1,15})(?:\.\d{1,25})?|\.\d{1,25})(?!\d)"
    r"(?:e(?P<power>-\d{1,3}|\+?\d{1,2})(?!\d))?(?: ?(?P<times>k|(?-i:M)|thousand|million)\b)?"
)
_TIMES = {"k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6}
_ROUGH = {"about", "around", "roughly", "approximately", "approx", "nearly", "almost", "some"}
_ROUGH |= {"~", "\u2248"}
_PLAIN = re.compile(r"n't|'s\b|(?:(?!n't)\w)+|\S", re.I)


class Lexicon:
    """Cuts text into words. Of the task's patterns, the one that matches most text wins."""

    def __init__(self, names: Names, quantities: Sequence[Quantity]) -> None:
        self.axes, self.quantities, self._parts = (
            list(names),
            quantities,
            next(iter(names.values())),
        )
        units = {unit: unit for one in quantities for unit in one.units}
        units |= {PERCENT: r"%|per ?cent"}
        self._units = {unit: _compile(f" ?(?:{pattern})") for unit, pattern in units.items()}
        self._known = [
            (_compile(pattern), Word(NAME, axis=axis, cells=frozenset(cells)))
            for axis, parts in names.items()
            for pattern, cells in parts.items()
        ]
        self._known += [
            (_compile(one.words), Word(QUANTITY, quantities=(one,))) for one in quantities
        ]
        self._known += [(_compile(pattern), Word(UNIT, source=u)) for u, pattern in units.items()]
        self._count = re.compile(_COUNT.replace("UNITS", "|".join(units.values())), re.I)
        self._number = re.compile(_NUMBER, re.I)
        self.words = lru_cache(maxsize=4096)(self._words)

    def label(self, text: str) -> tuple[Word, ...]:
        """A heading or a cell reads as if it began with "at", so a name may be a bare number."""
        return self.words(f"at {text}")[1:]

    def is_constant(self, quantity: Quantity) -> bool:
        """Whether it is the same whoever owns it, as an exact answer is."""
        parts = (
            {quantity.values.get(cell) for cell in cells} - {None} for cells in self._parts.values()
        )
        return len(set(map(frozenset, filter(None, parts)))) < 2

    def _words(self, text: str) -> tuple[Word, ...]:
        found: list[Word] = []
        position = 0
        while plain := _PLAIN.search(text, position):
            start = plain.start()
            is_rough = any(word.text in _ROUGH for word in found[-1:])
            word, position = (
                self._named(text, start)
                or self._numeral(text, start, is_rough)
                or (Word(plain[0].casefold()), plain.end())
            )
            found.append(word)
        return tuple(found)

    def _named(self, text: str, start: int) -> tuple[Word, int] | None:
        ends = [(m.end(), word) for form, word in self._known if (m := form.match(text, start))]
        end, word = max(ends, key=lambda pair: pair[0], default=(start, Word("")))
        if word.text == QUANTITY:
            tied = tuple(one for at, other in ends if at == end for one in other.quantities)
            word = word._replace(quantities=tied)
        if word.text != UNIT:
            word = word._replace(source=text[start:end].casefold())
        return (word, end) if end > start else None

    def _numeral(self, text: str, start: int, is_rough: bool) -> tuple[Word, int] | None:
        if match := self._count.match(text, start):
            count, out_of = (_whole(match[part]) for part in ("count", "of"))
            if out_of:
                numeral = Numeral(match[0], count / out_of, 0, COUNT, out_of)
                return Word(NUMBER, numeral), match.end()
        if not (match := self._number.match(text, start)):
            return None
        ends = [
            (m.end(), u) for u, form in self._units.items() if (m := form.match(text, match.end()))
        ]
        end, unit = max(ends, default=(match.end(), ""))
        digits = match["digits"].replace(",", "")
        last = int(Decimal(digits).as_tuple().exponent)
        if "." not in digits and int(digits):
            # 411,000 has three significant digits, 20 has two, and "about 20" has one.
            last = max(0, len(digits) - max(1 if is_rough else 2, len(digits.rstrip("0"))))
        size = _TIMES.get((match["times"] or "").casefold(), 1) * 10.0 ** int(match["power"] or 0)
        value = float(digits) * size * (-1 if match["minus"] else 1)
        return Word(NUMBER, Numeral(text[start:end], value, 10.0**last * size / 2, unit)), end


def spelled(words: Iterable[Word]) -> str:
    return " ".join(word.text for word in words)


def _whole(text: str) -> int:
    return int(text) if text.isdigit() else _SMALL.get(text.casefold(), 0)


def _compile(pattern: str) -> re.Pattern[str]:
    """A pattern never ends inside a word or a number."""
    return re.compile(rf"(?:{pattern})(?!(?<=\w)\w|(?<=\d)\.\d)", re.I)

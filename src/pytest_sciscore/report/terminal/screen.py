"""Fitting text and tables to one terminal: its width, its alphabet and how much was asked for."""

import locale
import os
import re
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, TypeVar

from pytest_sciscore.report.outline import MARKS, Mark
from pytest_sciscore.wording import clip, clip_middle, columns, count, one_line, printable, wrap

Span = tuple[str, str]
"""Text, and its style: "" or one of pytest's markup names."""
Line = list[Span]

T = TypeVar("T")

NARROWEST = 40
GAP = 2
NARROWEST_TEXT = 16
_CODES = {"bold": 1, "light": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}


@dataclass(frozen=True)
class Screen:
    width: int
    ascii_only: bool
    verbosity: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "width", max(self.width, NARROWEST))

    @property
    def ellipsis(self) -> str:
        return self.glyph("…", "...")

    def glyph(self, fancy: str, plain: str) -> str:
        return plain if self.ascii_only else fancy

    def mark(self, mark: Mark) -> Span:
        return self.glyph(mark.fancy, mark.plain), mark.colour

    def most(self, limit: int) -> int | None:
        """A bound on how much is shown. -v lifts them all."""
        return None if self.verbosity > 0 else limit

    def first(self, items: Sequence[T], limit: int) -> Sequence[T]:
        return items[: self.most(limit)]

    def name(self, text: str, width: int) -> str:
        """A name on one line, cut in the middle if it must be."""
        safe = one_line(text, ascii_only=self.ascii_only)
        return clip_middle(safe, width, self.ellipsis)

    def phrase(self, text: str, width: int) -> str:
        """The start of some prose, on one line."""
        start = " ".join(text[: 8 * self.width].split())
        safe = one_line(start, ascii_only=self.ascii_only)
        return clip(safe, width, self.ellipsis)

    def paragraph(
        self,
        text: str,
        style: str = "",
        *,
        lead: Sequence[Span] | int = (),
        limit: int | None = None,
    ) -> Iterator[Line]:
        """Wrapped text that hangs from `lead`, or is indented by it, in at most `limit` lines."""
        lead = [(" " * lead, "")] if isinstance(lead, int) else lead
        indent = sum(columns(part) for part, _ in lead)
        limit = None if limit is None else self.most(limit)
        start = text if limit is None else text[: 2 * (limit + 2) * self.width]
        safe = printable(start, ascii_only=self.ascii_only).strip("\n")
        lines = wrap(safe, self.width - indent)
        margin: Line = [(" " * indent, "")]
        for number, line in enumerate(islice(lines, limit)):
            yield [*(margin if number else lead), (line, style)]
        rest = list(islice(lines, 2))
        if len(rest) > 1 or len(start) < len(text):
            yield [*margin, (f"{self.ellipsis} -v shows the rest", "light")]
        elif rest:
            yield [*margin, (rest[0], style)]

    def heading(self, text: str, style: str = "bold") -> Iterator[Line]:
        yield []
        yield from self.paragraph(text, style)

    def left_out(self, number: int, noun: str = "", tail: str = "") -> Iterator[Line]:
        """`7 leaves left out`, or with no noun `7 more left out`. Nothing for none."""
        if number > 0:
            what = (count(number, noun) if noun else f"{number:,} more") + tail
            lead = [(f"  {self.ellipsis} ", "light")]
            yield from self.paragraph(f"{what} left out; -v shows all", "light", lead=lead)

    def legend(self, used: Collection[Mark], *, critical: bool) -> Iterator[Line]:
        """The meaning of the marks that were used, with no entry split between lines."""
        entries = [f"{self.mark(one)[0]} {one.meaning}" for one in MARKS.values() if one in used]
        glued = "  ".join(entry.replace(" ", "_") for entry in entries + ["* critical"] * critical)
        for line in wrap(glued, self.width - 2) if glued else ():
            yield [("  " + line.replace("_", " "), "light")]

    def rule(self, title: str) -> Iterator[Line]:
        dash, title = self.glyph("─", "-"), self.phrase(title, self.width - 6)
        yield []
        yield [(f"{dash * 2} {title} {dash * (self.width - columns(title) - 4)}", "bold")]


def pad(text: str, width: int, side: str = "<") -> str:
    gap = " " * (width - columns(text))
    return text + gap if side == "<" else gap + text


def tidy(line: Line) -> Line:
    """The line without empty spans or trailing spaces."""
    spans = [span for span in line if span[0]]
    while spans and not spans[-1][0].strip():
        spans.pop()
    return [*spans[:-1], (spans[-1][0].rstrip(), spans[-1][1])] if spans else []


def standard_screen(verbosity: int) -> Screen:
    return Screen(shutil.get_terminal_size().columns, not speaks_unicode(), verbosity)


def speaks_unicode() -> bool:
    """In the C locale Python writes UTF-8 all the same, which the terminal may not show."""
    encodings = (getattr(sys.stdout, "encoding", None) or "ascii", locale.getencoding())
    return all(encoding.lower().startswith("utf") for encoding in encodings)


def as_text(lines: Iterable[Line], *, colour: bool = False) -> str:
    def paint(text: str, style: str) -> str:
        return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if colour and style else text

    return "".join("".join(paint(*span) for span in line) + "\n" for line in lines).lstrip("\n")


def show(lines: Iterable[Line]) -> None:
    able = os.environ.get("FORCE_COLOR") or (
        sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    )
    sys.stdout.write(as_text(lines, colour=bool(able) and not os.environ.get("NO_COLOR")))


class _Column(NamedTuple):
    title: str
    cells: list[Span]
    side: str
    widest: int
    narrowest: int


def table(screen: Screen, rows: Iterable[Sequence[str]], align: str) -> Iterator[Line]:
    """Rows under the first, their header. `align` has `<` for text and `>` for numbers.

    The first column of text names the rows. Columns that cannot be made to fit go in a further
    table, under the same names.
    """
    key = align.find("<")
    every = [
        _column(screen, cells, side, screen.width // 3 if index == key else NARROWEST_TEXT)
        for index, (cells, side) in enumerate(zip(zip(*rows, strict=True), align, strict=True))
    ]
    parts = [every[: key + 2]]
    for column in every[key + 2 :]:
        if sum(one.narrowest + GAP for one in [*parts[-1], column]) > screen.width:
            parts.append(every[: key + 1])
        parts[-1].append(column)
    for number, part in enumerate(parts):
        if number:
            yield []
        yield from _lines(screen, part, _widths(part, key, screen.width))


def _column(screen: Screen, texts: Sequence[str], side: str, least_text: int) -> _Column:
    title, *names = (screen.name(text, 200) for text in texts)
    cells = [(name, "bold" * (title == "score")) for name in names]
    body = max(map(columns, names), default=0)
    folded = min(max(map(columns, _fold(title))), NARROWEST_TEXT)
    narrowest = max(folded, min(body, least_text) if side == "<" else body)
    return _Column(title, cells, side, max(body, columns(title)), narrowest)


def _fold(title: str) -> tuple[str, str]:
    """A title on two lines, broken at the underscore that makes it narrowest."""
    breaks = [0, *(match.end() for match in re.finditer("_", title))]
    at = min(breaks, key=lambda at: max(at, len(title) - at))
    return title[:at], title[at:]


def _widths(part: list[_Column], key: int, room: int) -> list[int]:
    widths = [column.widest for column in part]
    # Folding a title loses nothing, so columns of numbers give way first.
    for i in sorted(range(len(part)), key=lambda i: (part[i].side == "<", i == key, -widths[i])):
        if (excess := sum(widths) + GAP * len(widths) - room) > 0:
            wanted = widths[i] - excess if part[i].side == "<" else 0
            widths[i] = max(wanted, part[i].narrowest)
    return widths


def _lines(screen: Screen, part: list[_Column], widths: list[int]) -> Iterator[Line]:
    titles = [
        _fold(column.title) if columns(column.title) > width else ("", column.title)
        for column, width in zip(part, widths, strict=True)
    ]
    header = [[(text, "light") for text in line] for line in zip(*titles, strict=True) if any(line)]
    for row in [*header, *zip(*(column.cells for column in part), strict=True)]:
        yield [
            (" " * GAP + pad(clip_middle(text, width, screen.ellipsis), width, column.side), style)
            for (text, style), column, width in zip(row, part, widths, strict=True)
        ]

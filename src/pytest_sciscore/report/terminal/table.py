"""Tables that fit the screen. Numbers are never cut, and names are the last to give way."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pytest_sciscore.report.terminal.screen import Line, Screen, Span, pad
from pytest_sciscore.wording import clip_middle, columns

GAP = 2
NARROWEST_TEXT = 16


class _Column(NamedTuple):
    title: str
    cells: list[Span]
    side: str
    widest: int
    narrowest: int


def table(screen: Screen, rows: Sequence[Sequence[Span]], align: str) -> Iterator[Line]:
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


def _column(screen: Screen, spans: Sequence[Span], side: str, least_text: int) -> _Column:
    (title, _), *cells = ((screen.name(text, 200), style) for text, style in spans)
    body = max((columns(text) for text, _ in cells), default=0)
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

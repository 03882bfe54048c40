"""Fitting text to one terminal: its width, its alphabet and how much was asked for."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from pytest_sciscore import wording as safe_text
from pytest_sciscore.report.marks import MARKS, Mark
from pytest_sciscore.wording import columns

Span = tuple[str, str]
"""Text, and its style: "" or one of pytest's markup names."""
Line = list[Span]

T = TypeVar("T")

NARROWEST = 40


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
        safe = safe_text.one_line(text, ascii_only=self.ascii_only)
        return safe_text.clip_middle(safe, width, self.ellipsis)

    def phrase(self, text: str, width: int) -> str:
        """The start of some prose, on one line."""
        start = " ".join(text[: 8 * self.width].split())
        safe = safe_text.one_line(start, ascii_only=self.ascii_only)
        return safe_text.clip(safe, width, self.ellipsis)

    def paragraph(
        self, text: str, style: str = "", *, lead: Sequence[Span] = (), limit: int | None = None
    ) -> Iterator[Line]:
        """Wrapped text that hangs from `lead`, in at most `limit` lines."""
        indent = sum(columns(part) for part, _ in lead)
        limit = None if limit is None else self.most(limit)
        start = text if limit is None else text[: 2 * (limit + 2) * self.width]
        safe = safe_text.printable(start, ascii_only=self.ascii_only).strip("\n")
        lines = safe_text.wrap(safe, self.width - indent)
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

    def left_out(self, what: str) -> Iterator[Line]:
        lead = [(f"  {self.ellipsis} ", "light")]
        return self.paragraph(f"{what} left out; -v shows all", "light", lead=lead)

    def legend(self, used: Collection[Mark], *, critical: bool) -> Iterator[Line]:
        """The meaning of the marks that were used, with no entry split between lines."""
        entries = [f"{self.mark(one)[0]} {one.meaning}" for one in MARKS.values() if one in used]
        text = ""
        for entry in entries + ["* critical"] * critical:
            if len(text) + len(entry) + 2 > self.width:
                yield [(text, "light")]
                text = ""
            text += "  " + entry
        if text:
            yield [(text, "light")]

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

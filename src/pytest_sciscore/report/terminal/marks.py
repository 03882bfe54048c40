"""One character for each thing that can happen to a leaf. None relies on its colour."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from pytest_sciscore.report.model import LeafResult
from pytest_sciscore.report.outline import OUTCOME_WORDS, Outcome, outcome
from pytest_sciscore.report.terminal.screen import Line, Screen, Span


class Mark(NamedTuple):
    fancy: str
    plain: str
    style: str
    meaning: str

    def on(self, screen: Screen) -> Span:
        return screen.glyph(self.fancy, self.plain), self.style


_USUAL: dict[Outcome, Mark] = {
    "full": Mark("✓", "+", "green", OUTCOME_WORDS["full"]),
    "partial": Mark("◐", "P", "red", OUTCOME_WORDS["partial"]),
    "zero": Mark("✗", "F", "red", OUTCOME_WORDS["zero"]),
    "needs_review": Mark("?", "?", "cyan", OUTCOME_WORDS["needs_review"]),
    "error": Mark("E", "E", "red", OUTCOME_WORDS["error"]),
    "not_run": Mark("-", "-", "light", OUTCOME_WORDS["not_run"]),
}
_EXPECTED = Mark("o", "o", "yellow", "short, as expected")
_SURPRISE = Mark("U", "U", "red", "unexpected full marks")


def mark(leaf: LeafResult) -> Mark:
    if leaf.expected and leaf.fell_short:
        return _EXPECTED
    if leaf.expected and leaf.unexpected:
        return _SURPRISE
    return _USUAL[outcome(leaf)]


def legend(screen: Screen, used: Collection[Mark], *more: str) -> Iterator[Line]:
    """The meaning of the marks that were used, with no entry split between lines."""
    marks = [one for one in (*_USUAL.values(), _EXPECTED, _SURPRISE) if one in used]
    text = ""
    for entry in [f"{one.on(screen)[0]} {one.meaning}" for one in marks] + list(more):
        if text and len(text) + len(entry) + 2 > screen.width:
            yield [(text, "light")]
            text = ""
        text += "  " + entry
    yield [(text, "light")]

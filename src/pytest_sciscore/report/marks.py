"""One character for each thing that can happen to a leaf. None relies on its colour."""

from typing import NamedTuple

from pytest_sciscore.results.model import LeafResult


class Mark(NamedTuple):
    name: str
    fancy: str
    plain: str
    colour: str
    meaning: str


MARKS = {
    one.name: one
    for one in (
        Mark("full", "✓", "+", "green", "full marks"),
        Mark("partial", "◐", "P", "red", "partial credit"),
        Mark("zero", "✗", "F", "red", "no marks"),
        Mark("expected", "o", "o", "yellow", "short, as expected"),
        Mark("surprise", "U", "U", "red", "unexpected full marks"),
        Mark("needs_review", "?", "?", "cyan", "needs review"),
        Mark("error", "E", "E", "red", "grader error"),
        Mark("not_run", "-", "-", "light", "not run"),
    )
}


def mark(leaf: LeafResult) -> Mark:
    """What happened, given what the task expected."""
    if leaf.expected and leaf.fell_short:
        return MARKS["expected"]
    if leaf.expected and leaf.unexpected:
        return MARKS["surprise"]
    return outcome(leaf)


def outcome(leaf: LeafResult) -> Mark:
    """What happened, whatever was expected."""
    if leaf.score is None:
        return MARKS.get(leaf.status, MARKS["not_run"])
    return MARKS["full" if leaf.score == 1 else "partial" if leaf.score else "zero"]

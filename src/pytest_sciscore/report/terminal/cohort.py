"""Several candidates: the ranking, and the table of agents and models."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from statistics import median

from pytest_sciscore.report.standings import Standing, ranked_by, ranking_columns
from pytest_sciscore.report.statistics import Tally, tally_remarks, tally_table
from pytest_sciscore.report.terminal.screen import Line, Screen
from pytest_sciscore.report.terminal.table import table
from pytest_sciscore.results.model import TaskResult
from pytest_sciscore.wording import count, score_text

MOST_CANDIDATES = 30
LEADERS_OF_A_CROWD = 15


def is_crowd(screen: Screen, order: Sequence[Standing]) -> bool:
    """Whether there are too many candidates for a row each."""
    return len(screen.first(order, MOST_CANDIDATES)) < len(order)


def ranking(screen: Screen, task: TaskResult, order: Sequence[Standing]) -> Iterator[Line]:
    crowd = is_crowd(screen, order)
    shown = order[:LEADERS_OF_A_CROWD] if crowd else order
    ranked = ranking_columns(task, shown)
    yield from screen.heading(f"Ranking by {ranked_by(task)}")
    rows = [[(column.title, "light") for column in ranked]]
    rows += [
        [(column.texts[row], "bold" * (column.title == "score")) for column in ranked]
        for row in range(len(shown))
    ]
    yield from table(screen, rows, "".join(">" if column.numeric else "<" for column in ranked))
    if rest := [one.candidate.score for one in order[len(shown) :]]:
        span = f"{score_text(min(rest))} to {score_text(max(rest))}"
        yield from screen.left_out(f"{count(len(rest), 'candidate')} scoring {span}")
    if task.rank and any(one.rank is None for one in shown):
        text = f"not ranked: needs strict success and a value of {task.rank.metric}"
        yield from screen.paragraph(text, "light", lead=[("  - ", "light")])
    if crowd:
        yield from _histogram(screen, [one.candidate.score for one in order])


def groups(screen: Screen, tallies: Sequence[Tally]) -> Iterator[Line]:
    shown = screen.first(tallies, MOST_CANDIDATES)
    header, *rows = tally_table(shown)
    yield from screen.heading("By agent and model")
    cells = [[(text, "light") for text in header], *([(text, "") for text in row] for row in rows)]
    yield from table(screen, cells, "<".ljust(len(header), ">"))
    if len(shown) < len(tallies):
        yield from screen.left_out(count(len(tallies) - len(shown), "group"))
    for remark in tally_remarks(shown, screen.most(4)):
        yield from screen.paragraph(remark, "light", lead=[("  ", "")], limit=3)


def _histogram(screen: Screen, scores: Sequence[float]) -> Iterator[Line]:
    """How many scores fall in each tenth. Full marks have a row of their own."""
    tenths = Counter(int(Decimal(repr(score)) * 10) for score in scores)
    tallest = max(tenths.values())
    digits = len(f"{tallest:,}")
    yield from screen.heading(f"Scores (median {score_text(median(scores))})")
    for tenth in range(max(tenths), min(tenths) - 1, -1):
        span = "1.00" if tenth == 10 else f"0.{tenth}0-0.{tenth}9"
        length = math.ceil(tenths[tenth] / tallest * min(40, screen.width - 15 - digits))
        bar = screen.glyph("■", "#") * length
        yield [(f"  {span:>9}  {tenths[tenth]:>{digits},}  ", ""), (bar, "cyan")]

"""Several candidates: the ranking, and the matrix of candidates by leaves."""

from collections import Counter
from collections.abc import Iterator, Sequence

from pytest_sciscore.report.marks import Mark, mark
from pytest_sciscore.report.model import CandidateResult, TaskResult
from pytest_sciscore.report.outline import absent, short_id
from pytest_sciscore.report.safe_text import columns
from pytest_sciscore.report.standings import Standing, ranked_by, ranking_columns
from pytest_sciscore.report.statistics import Tally, tally_remarks, tally_table
from pytest_sciscore.report.terminal.screen import Line, Screen, Span, pad
from pytest_sciscore.report.wording import (
    count,
    points_text,
    score_text,
)
from pytest_sciscore.rubric.tree import Node

MOST_CANDIDATES = 30


def ranking(screen: Screen, task: TaskResult, order: Sequence[Standing]) -> Iterator[Line]:
    shown = screen.first(order, MOST_CANDIDATES)
    table = ranking_columns(task, shown)
    yield from screen.heading(f"Ranking by {ranked_by(task)}")
    rows = [[(column.title, "light") for column in table]]
    rows += [
        [(column.texts[row], "bold" * (column.title == "score")) for column in table]
        for row in range(len(shown))
    ]
    yield from screen.table(rows, "".join(">" if column.numeric else "<" for column in table))
    if rest := [one.candidate.score for one in order[len(shown) :]]:
        span = f"{score_text(min(rest))} to {score_text(max(rest))}"
        yield from screen.left_out(f"{count(len(rest), 'candidate')} scoring {span}")
    if task.rank and any(one.rank is None for one in shown):
        text = f"not ranked: needs strict success and a value of {task.rank.metric}"
        yield from screen.paragraph(text, "light", lead=[("  - ", "light")])


def groups(screen: Screen, tallies: Sequence[Tally]) -> Iterator[Line]:
    shown = screen.first(tallies, MOST_CANDIDATES)
    header, *rows = tally_table(shown)
    yield from screen.heading("By agent and model")
    cells = [[(text, "light") for text in header], *([(text, "") for text in row] for row in rows)]
    yield from screen.table(cells, "<".ljust(len(header), ">"))
    if len(shown) < len(tallies):
        yield from screen.left_out(count(len(tallies) - len(shown), "group"))
    for remark in tally_remarks(shown, screen.most(4)):
        yield from screen.paragraph(remark, "light", lead=[("  ", "")], limit=3)


def matrix(screen: Screen, rubric: Node, order: Sequence[Standing]) -> Iterator[Line]:
    everyone = [one.candidate for one in order]
    shown = screen.first(everyone, MOST_CANDIDATES)
    full = Counter(leaf.id for one in everyone for leaf in one.leaves if leaf.score == 1)
    name_width = min(max(columns(screen.name(one.name, 200)) for one in shown), screen.width // 3)
    fit = (screen.width - name_width - 3) // 2
    leaves = list(enumerate(rubric.leaves(), 1))
    chosen = leaves
    if screen.verbosity <= 0 and len(leaves) > fit:
        chosen = _most_telling(leaves, everyone, full, fit)
    if not chosen:
        return
    yield from screen.heading("Candidates by leaves")
    marks = [{leaf.id: mark(leaf) for leaf in one.leaves} for one in shown]
    used: set[Mark] = set()
    for start in range(0, len(chosen), fit):
        block = chosen[start : start + fit]
        cell = 3 if 3 * len(block) <= 2 * fit and block[-1][0] < 100 else 2
        yield from _column_numbers([number for number, _ in block], name_width + 3, cell)
        for candidate, row in zip(shown, marks, strict=True):
            cells = [row.get(node.id) or mark(absent(node.id)) for _, node in block]
            used.update(cells)
            name = pad(screen.name(candidate.name, name_width), name_width)
            spans = [(screen.mark(one)[0].rjust(cell), one.colour) for one in cells]
            yield [(f"  {name} ", ""), *spans]
    if len(shown) < len(everyone):
        yield from screen.left_out(count(len(everyone) - len(shown), "candidate"))
    if len(chosen) < len(leaves):
        yield from screen.left_out(count(len(leaves) - len(chosen), "leaf"))
    yield from screen.legend(used, critical=any(node.critical for _, node in chosen))
    yield []
    yield from _key(screen, chosen, everyone, full)


def _most_telling(
    leaves: list[tuple[int, Node]], everyone: list[CandidateResult], full: Counter[str], most: int
) -> list[tuple[int, Node]]:
    """Leaves with grader errors or surprises first, then those that fewest candidates passed."""
    trouble = Counter(
        leaf.id
        for one in everyone
        for leaf in one.leaves
        if leaf.status == "error" or leaf.unexpected
    )
    best = sorted(leaves, key=lambda pair: (-trouble[pair[1].id], full[pair[1].id]))[:most]
    return sorted(best, key=lambda pair: pair[0])


def _column_numbers(numbers: list[int], indent: int, cell: int) -> Iterator[Line]:
    """Side by side where there is room, else each number written downwards."""
    if cell == 3:
        yield [(" " * indent + "".join(f"{number:3}" for number in numbers), "light")]
        return
    height = len(str(numbers[-1]))
    for digits in zip(*(str(number).rjust(height) for number in numbers), strict=True):
        yield [(" " * (indent + 1) + " ".join(digits), "light")]


def _key(
    screen: Screen,
    leaves: list[tuple[int, Node]],
    everyone: list[CandidateResult],
    full: Counter[str],
) -> Iterator[Line]:
    shares = {leaf.id: leaf.share for leaf in everyone[0].leaves}
    rows: list[list[Span]] = [[(title, "light") for title in ("#", "leaf", "points", "full")]]
    for number, node in leaves:
        name = screen.name(short_id(node.id), screen.width // 2) + "*" * node.critical
        share = shares.get(node.id, 0.0)
        points = points_text(share, share, share).partition("/")[2]
        texts = (str(number), name, points, f"{full[node.id]}/{len(everyone)}")
        rows.append([(text, "") for text in texts])
    descriptions = ["", *(node.description for _, node in leaves)]
    for line, description in zip(screen.table(rows, "><>>"), descriptions, strict=False):
        room = screen.width - sum(columns(text) for text, _ in line) - 2
        yield [*line, ("  " + (screen.phrase(description, room) if room > 7 else ""), "light")]

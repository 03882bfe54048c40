"""Several candidates: the ranking, the summaries, and the matrix of leaves."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from statistics import median

from pytest_sciscore.report.outline import Mark, absent, mark, short_id
from pytest_sciscore.report.standings import Standing, ranked_by, ranking_columns
from pytest_sciscore.report.summary import SummaryTable
from pytest_sciscore.report.terminal.screen import Line, Screen, pad, table
from pytest_sciscore.results.model import CandidateResult, TaskResult
from pytest_sciscore.rubric.tree import Node
from pytest_sciscore.wording import columns, points_text, score_text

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
    rows = zip(*([column.title, *column.texts] for column in ranked), strict=True)
    yield from table(screen, rows, "".join(">" if column.numeric else "<" for column in ranked))
    if rest := [one.candidate.score for one in order[len(shown) :]]:
        span = f"{score_text(min(rest))} to {score_text(max(rest))}"
        yield from screen.left_out(len(rest), "candidate", f" scoring {span}")
    if task.rank and any(one.rank is None for one in shown):
        text = f"not ranked: needs strict success and a value of {task.rank.metric}"
        yield from screen.paragraph(text, "light", lead=[("  - ", "light")])
    if crowd:
        yield from _histogram(screen, [one.candidate.score for one in order])


def summary_table(screen: Screen, summary: SummaryTable, most: int) -> Iterator[Line]:
    yield from screen.heading(summary.title)
    if summary.rows:
        header, *rows = summary.rows
        shown = screen.first(rows, most)
        yield from table(screen, [header, *shown], "<".ljust(len(header), ">"))
        yield from screen.left_out(len(rows) - len(shown), "row")
    remarks = screen.first(summary.remarks, max(most // 2, 4))
    for remark in remarks:
        text = f"{remark.topic}: {(screen.verbosity > 0 and remark.whole) or remark.text}"
        yield from screen.paragraph(text, "light" * bool(summary.rows), lead=2, limit=2)
    yield from screen.left_out(len(summary.remarks) - len(remarks), "remark")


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


Row = list[CandidateResult]
"""Candidates with the same marks."""


def matrix(screen: Screen, rubric: Node, order: Sequence[Standing]) -> Iterator[Line]:
    everyone = [one.candidate for one in order]
    crowd = is_crowd(screen, order)
    rows = _commonest_rows(everyone) if crowd else [[one] for one in everyone]
    full = Counter(leaf.id for one in everyone for leaf in one.leaves if leaf.score == 1)
    names = [_row_name(screen, row) for row in rows]
    name_width = max(map(columns, names))
    fit = (screen.width - name_width - 3) // 2
    leaves = list(enumerate(rubric.leaves(), 1))
    chosen = leaves
    if screen.verbosity <= 0 and len(leaves) > fit:
        chosen = _most_telling(leaves, everyone, full, fit)
    if not chosen:
        return
    yield from screen.heading("Candidates by leaves" + " (+N: others with the same marks)" * crowd)
    marks = [{leaf.id: mark(leaf) for leaf in row[0].leaves} for row in rows]
    used: set[Mark] = set()
    for start in range(0, len(chosen), fit):
        block = chosen[start : start + fit]
        cell = 3 if 3 * len(block) <= 2 * fit and block[-1][0] < 100 else 2
        yield from _column_numbers([number for number, _ in block], name_width + 3, cell)
        for name, row in zip(names, marks, strict=True):
            cells = [row.get(node.id) or mark(absent(node.id)) for _, node in block]
            used.update(cells)
            spans = [(screen.mark(one)[0].rjust(cell), one.colour) for one in cells]
            yield [(f"  {pad(name, name_width)} ", ""), *spans]
    yield from screen.left_out(len(everyone) - sum(map(len, rows)), "candidate")
    yield from screen.left_out(len(leaves) - len(chosen), "leaf")
    yield from screen.legend(used, critical=any(node.critical for _, node in chosen))
    yield []
    yield from _key(screen, chosen, everyone, full)


def _commonest_rows(everyone: list[CandidateResult]) -> list[Row]:
    """The marks that most candidates share, in the ranking's order."""
    alike: dict[tuple[str, ...], Row] = defaultdict(list)
    for candidate in everyone:
        alike[tuple(mark(leaf).name for leaf in candidate.leaves)].append(candidate)
    kept = set(sorted(alike, key=lambda marks: -len(alike[marks]))[:MOST_CANDIDATES])
    return [row for marks, row in alike.items() if marks in kept]


def _row_name(screen: Screen, row: Row) -> str:
    others = f" +{len(row) - 1:,}" if len(row) > 1 else ""
    return screen.name(row[0].name, screen.width // 3 - len(others)) + others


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
    rows = [("#", "leaf", "points", "full")]
    for number, node in leaves:
        name = screen.name(short_id(node.id), screen.width // 2) + "*" * node.critical
        share = shares.get(node.id, 0.0)
        points = points_text(share, share, share).partition("/")[2]
        rows.append((str(number), name, points, f"{full[node.id]}/{len(everyone)}"))
    descriptions = ["", *(node.description for _, node in leaves)]
    for line, description in zip(table(screen, rows, "><>>"), descriptions, strict=False):
        room = screen.width - sum(columns(text) for text, _ in line) - 2
        yield [*line, ("  " + (screen.phrase(description, room) if room > 7 else ""), "light")]

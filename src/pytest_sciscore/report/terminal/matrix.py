"""The matrix of candidates by leaves, and its key."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from pytest_sciscore.report.marks import Mark, mark
from pytest_sciscore.report.outline import absent, short_id
from pytest_sciscore.report.standings import Standing
from pytest_sciscore.report.terminal.cohort import MOST_CANDIDATES, is_crowd
from pytest_sciscore.report.terminal.screen import Line, Screen, Span, pad
from pytest_sciscore.report.terminal.table import table
from pytest_sciscore.results.model import CandidateResult
from pytest_sciscore.rubric.tree import Node
from pytest_sciscore.wording import columns, count, points_text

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
    if unshown := len(everyone) - sum(map(len, rows)):
        yield from screen.left_out(count(unshown, "candidate"))
    if len(chosen) < len(leaves):
        yield from screen.left_out(count(len(leaves) - len(chosen), "leaf"))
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
    rows: list[list[Span]] = [[(title, "light") for title in ("#", "leaf", "points", "full")]]
    for number, node in leaves:
        name = screen.name(short_id(node.id), screen.width // 2) + "*" * node.critical
        share = shares.get(node.id, 0.0)
        points = points_text(share, share, share).partition("/")[2]
        texts = (str(number), name, points, f"{full[node.id]}/{len(everyone)}")
        rows.append([(text, "") for text in texts])
    descriptions = ["", *(node.description for _, node in leaves)]
    for line, description in zip(table(screen, rows, "><>>"), descriptions, strict=False):
        room = screen.width - sum(columns(text) for text, _ in line) - 2
        yield [*line, ("  " + (screen.phrase(description, room) if room > 7 else ""), "light")]

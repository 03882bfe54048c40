"""Several candidates: the ranking, and the matrix of candidates by leaves."""

from collections import Counter
from collections.abc import Iterator, Sequence

from pytest_sciscore.report.model import CandidateResult, TaskResult
from pytest_sciscore.report.outline import absent, short_id
from pytest_sciscore.report.safe_text import columns
from pytest_sciscore.report.standings import Standing, runtime, shown_names, shown_value
from pytest_sciscore.report.terminal.marks import Mark, legend, mark
from pytest_sciscore.report.terminal.screen import Line, Screen, Span, pad
from pytest_sciscore.report.wording import (
    count,
    digits_for,
    points_text,
    score_text,
    seconds_text,
    some,
    value_text,
)
from pytest_sciscore.rubric.tree import Node

MOST_CANDIDATES = 30


def ranking(screen: Screen, task: TaskResult, order: Sequence[Standing]) -> Iterator[Line]:
    shown = screen.first(order, MOST_CANDIDATES)
    candidates = [one.candidate for one in shown]
    digits = digits_for(one.score for one in candidates)
    table: list[tuple[str, str, list[Span]]] = [
        ("#", ">", [(str(one.rank or "-"), "") for one in shown]),
        ("candidate", "<", [(one.name, "") for one in candidates]),
        (
            "score",
            ">",
            [(score_text(one.score, one.score_max, digits), "bold") for one in candidates],
        ),
        (
            "strict",
            "<",
            [("yes", "green") if one.strict_success else ("no", "") for one in candidates],
        ),
    ]
    for name in shown_names(task):
        values = [shown_value(one, name) for one in candidates]
        side = "<" if any(isinstance(value, str) for value in values) else ">"
        table.append((name, side, [(value_text(value), "") for value in values]))
    times = [runtime(one) for one in candidates]
    if any(time is not None for time in times):
        table.append(("time", ">", [("-" if t is None else seconds_text(t), "") for t in times]))
    if task.rank is None and any(one.labels for one in candidates):
        table.append(("labels", "<", [(some(one.labels, 1), "light") for one in candidates]))

    by = f"{task.rank.metric}, {task.rank.best} first" if task.rank else "score"
    yield from screen.heading(f"Ranking by {by}")
    rows = zip(*([(title, "light"), *cells] for title, _, cells in table), strict=True)
    yield from screen.table(list(rows), "".join(side for _, side, _ in table))
    if rest := [one.candidate.score for one in order[len(shown) :]]:
        span = f"{score_text(min(rest))} to {score_text(max(rest))}"
        yield from screen.left_out(f"{count(len(rest), 'candidate')} scoring {span}")
    if task.rank and any(one.rank is None for one in shown):
        text = f"not ranked: needs strict success and a value of {task.rank.metric}"
        yield from screen.paragraph(text, "light", lead=[("  - ", "light")])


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
            spans = [(one.on(screen)[0].rjust(cell), one.style) for one in cells]
            yield [(f"  {name} ", ""), *spans]
    if len(shown) < len(everyone):
        yield from screen.left_out(count(len(everyone) - len(shown), "candidate"))
    if len(chosen) < len(leaves):
        yield from screen.left_out(count(len(leaves) - len(chosen), "leaf"))
    critical = ["* critical"] if any(node.critical for _, node in chosen) else []
    yield from legend(screen, used, *critical)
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

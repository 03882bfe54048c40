"""One candidate: the rubric tree, with points earned and possible."""

from collections.abc import Iterator

from pytest_sciscore.report.notices import model_text
from pytest_sciscore.report.outline import Branch, mark, outline, short_id, strict_success
from pytest_sciscore.report.standings import runtime
from pytest_sciscore.report.terminal.screen import Line, Screen, pad
from pytest_sciscore.results.model import CandidateResult
from pytest_sciscore.rubric.tree import Node
from pytest_sciscore.wording import columns, score_text, seconds_text, strict_text, value_text

MOST_ROWS = 50


def headline(screen: Screen, rubric: Node, candidate: CandidateResult) -> Iterator[Line]:
    parts = [
        f"score {score_text(candidate.score, candidate.score_max)}",
        strict_text(strict_success(rubric, candidate)),
    ]
    if (seconds := runtime(candidate)) is not None:
        parts.append(f"ran in {seconds_text(seconds)}")
    yield from screen.heading(f"{screen.name(candidate.name, 200)}: {', '.join(parts)}")
    values: dict[str, float | str] = {**candidate.metrics, **candidate.facts}
    if values:
        text = ", ".join(f"{name} {value_text(value)}" for name, value in values.items())
        yield from screen.paragraph(text, lead=2, limit=3)
    if text := model_text(candidate):
        yield from screen.paragraph(text, "yellow", lead=2, limit=3)
    if candidate.labels:
        yield from screen.paragraph(f"labels: {', '.join(candidate.labels)}", lead=2, limit=3)


def tree(screen: Screen, rubric: Node, candidate: CandidateResult) -> Iterator[Line]:
    root = outline(rubric, candidate)
    top = root.children if root.leaf is None else (root,)
    opened = _groups_to_open(top, screen.most(MOST_ROWS))
    rows = screen.first(list(_rows(screen, top, opened, None)), MOST_ROWS)
    names = [_name(screen, stem, branch) for stem, branch in rows]
    points = [branch.points for _, branch in rows]
    name_width = max(map(columns, ["total", *names]))
    points_width = max(map(len, [root.points, *points]))
    room = screen.width - name_width - points_width - 8
    yield []
    for (stem, branch), name, earned in zip(rows, names, points, strict=True):
        text = branch.node.description
        if branch.children and branch.node.id not in opened:
            text = f"[{branch.full_count:,}/{branch.leaf_count:,} full] {text}"
        sign = screen.mark(mark(branch.leaf)) if branch.leaf else (" ", "")
        style = "" if branch.leaf else "bold"
        yield [
            ("  ", ""),
            (name[: len(stem)], "light"),
            (pad(name, name_width)[len(stem) :], style),
            ("  ", ""),
            sign,
            (" " + earned.rjust(points_width), style),
            ("  " + (screen.phrase(text, room) if room > 7 else ""), "light"),
        ]
        if screen.verbosity > 0 and branch.leaf and branch.leaf.score == 1 and branch.leaf.message:
            lead = min(len(stem) + 4, screen.width // 2)
            yield from screen.paragraph(branch.leaf.message, "light", lead=lead)
    yield [(f"  {pad('total', name_width)}    {root.points.rjust(points_width)}", "bold")]
    leaves = [(branch.node, branch.leaf) for _, branch in rows if branch.leaf]
    yield from screen.left_out(root.leaf_count - len(leaves), "leaf")
    critical = any(node.critical for node, _ in leaves)
    yield from screen.legend({mark(leaf) for _, leaf in leaves}, critical=critical)


def _groups_to_open(top: tuple[Branch, ...], most_rows: int | None) -> set[str]:
    """Open a level at a time while there is room, the groups that lost most first."""
    opened = set()
    rows, level = len(top), list(top)
    while level:
        groups = sorted(level, key=lambda one: one.low - one.possible)
        level = []
        for group in groups:
            if group.children and (most_rows is None or rows + len(group.children) <= most_rows):
                opened.add(group.node.id)
                rows += len(group.children)
                level += group.children
    return opened


def _rows(
    screen: Screen, branches: tuple[Branch, ...], opened: set[str], above: str | None
) -> Iterator[tuple[str, Branch]]:
    for branch in branches:
        if above is None:
            stem = below = ""
        elif branch is branches[-1]:
            stem, below = above + screen.glyph("└ ", "` "), above + "  "
        else:
            stem, below = above + screen.glyph("├ ", "| "), above + screen.glyph("│ ", "| ")
        yield stem[-(screen.width // 4) :], branch
        if branch.node.id in opened:
            yield from _rows(screen, branch.children, opened, below)


def _name(screen: Screen, stem: str, branch: Branch) -> str:
    star = "*" if branch.node.critical else ""
    room = screen.width // 2 - len(stem) - len(star)
    return stem + screen.name(short_id(branch.node.id), room) + star

"""Why leaves fell short: what was measured, what was wanted, where, and the likely cause."""

from collections.abc import Iterator

from pytest_sciscore.report.marks import mark
from pytest_sciscore.report.outline import rubric_of, short_id
from pytest_sciscore.report.shortfalls import KIND_TITLES, Shortfall, most_telling, shortfalls
from pytest_sciscore.report.terminal.screen import Line, Screen
from pytest_sciscore.results.model import LeafResult, TaskResult
from pytest_sciscore.wording import count, printable, some

MOST_SHORTFALLS = 15
MOST_IF_EXPECTED = 8
MOST_LINES = 10
MOST_LINES_IF_EXPECTED = 4


def explain(leaf: LeafResult) -> str:
    """One leaf's result as plain text, safe for a terminal or for JUnit XML."""
    alone = Shortfall([], [leaf])
    lines = [alone.message]
    if leaf.expected == "fail" and leaf.unexpected:
        lines.insert(0, "full marks, but the task expects this leaf to fall short")
    lines += [f"{topic}: {text}" for topic, text in alone.remarks]
    lines += [f"warning: {warning}" for warning in leaf.warnings]
    return printable("\n".join(lines))


def failures(screen: Screen, task: TaskResult) -> Iterator[Line]:
    # A UUID tells the reader nothing, so such a leaf is introduced by its description.
    leaves = rubric_of(task).leaves()
    about = {leaf.id: leaf.description for leaf in leaves if short_id(leaf.id) != leaf.id}
    for kind, groups in shortfalls(task).items():
        if screen.verbosity < 0 and kind == "expected":
            continue
        total = _size(groups)
        style = "yellow" if kind == "expected" else "red"
        yield from screen.heading(f"{KIND_TITLES[kind]}: {total:,}", style)
        most = MOST_IF_EXPECTED if kind == "expected" else MOST_SHORTFALLS
        shown = most_telling(groups, screen.most(most))
        limit = MOST_LINES_IF_EXPECTED if kind == "expected" else MOST_LINES
        for group in shown:
            yield from _title(screen, group, name_them=len(task.candidates) > 1)
            if len(group.leaves) == 1 and (text := about.get(group.leaves[0].id)):
                yield [(" " * 6 + screen.phrase(text, screen.width - 6), "light")]
            yield from _reasons(screen, group, limit)
        if len(shown) < len(groups):
            yield from screen.left_out(f"{total - _size(shown):,} more")


def _size(groups: list[Shortfall]) -> int:
    return sum(group.size for group in groups)


def _title(screen: Screen, group: Shortfall, *, name_them: bool) -> Iterator[Line]:
    leaf = group.leaves[0]
    ids = [one.id if screen.verbosity > 0 else short_id(one.id) for one in group.leaves]
    title = f"{some(ids, screen.most(3))}  {group.points}"
    if name_them:
        names = [screen.name(name, 200) for name in screen.first(group.candidates, 5)]
        names += group.candidates[len(names) :]  # Counted, but never printed.
        many = f"{count(len(names), 'candidate')}: " if len(names) > 4 else ""
        title += f"  {many}{some(names, screen.most(1 if many else 3))}"
    lead = [("  ", ""), screen.mark(mark(leaf)), (" ", "")]
    yield from screen.paragraph(title, "bold", lead=lead, limit=3)


def _reasons(screen: Screen, group: Shortfall, limit: int) -> Iterator[Line]:
    yield from screen.paragraph(group.message, lead=[(" " * 6, "")], limit=limit)
    remarks = group.remarks
    for topic, text in screen.first(remarks, 5):
        style = "light" if topic == "labels" else "cyan"
        yield from screen.paragraph(text, lead=[(f"      {topic}: ", style)], limit=4)
    if len(remarks) > 5 and screen.verbosity <= 0:
        yield from screen.left_out(count(len(remarks) - 5, "remark"))

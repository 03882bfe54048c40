"""The terminal report, as lines of styled text that fit the screen."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from pytest_sciscore.report.notices import Notice, session_notices, task_notices
from pytest_sciscore.report.outline import rubric_of
from pytest_sciscore.report.standings import standings
from pytest_sciscore.report.statistics import Tally, tallies_across, tallies_within
from pytest_sciscore.report.terminal.cohort import groups, ranking
from pytest_sciscore.report.terminal.failures import explain, failures
from pytest_sciscore.report.terminal.matrix import matrix
from pytest_sciscore.report.terminal.screen import Line, Screen, tidy
from pytest_sciscore.report.terminal.tree import headline, tree
from pytest_sciscore.results.model import GateResult, Results, TaskResult
from pytest_sciscore.wording import RULES, count

__all__ = ["Line", "explain", "render", "render_on"]

MOST_NOTICES = 8
_STYLES = {"note": "light", "warning": "yellow", "alarm": "red"}


def render(results: Results, *, width: int, ascii_only: bool, verbosity: int) -> Iterator[Line]:
    """The whole report. Its length is bounded unless `verbosity` is above zero."""
    return render_on(Screen(width, ascii_only, verbosity), results)


def render_on(screen: Screen, results: Results) -> Iterator[Line]:
    return map(tidy, _report(screen, results))


def _report(screen: Screen, results: Results) -> Iterator[Line]:
    for task in results.tasks:
        yield from _task(screen, task, tallies_within(results, task))
    if overall := tallies_across(results):
        yield from screen.rule("All tasks")
        yield from groups(screen, overall)
    yield from _notices(screen, session_notices(results))
    if results.gates:
        yield from screen.heading("Gates")
    for gate in results.gates:
        yield from _gate(screen, gate)


def _task(screen: Screen, task: TaskResult, tallies: list[Tally]) -> Iterator[Line]:
    rubric = rubric_of(task)
    yield from screen.rule(f"{task.id}: {task.title}" if task.title else task.id)
    sizes = f"{count(len(task.candidates), 'candidate')}, {count(len(rubric.leaves()), 'leaf')}"
    yield from screen.paragraph(f"{sizes}, {RULES[task.aggregate]}", "light")
    if len(task.candidates) == 1:
        yield from headline(screen, rubric, task.candidates[0])
        if screen.verbosity >= 0:
            yield from tree(screen, rubric, task.candidates[0])
    elif task.candidates:
        order = standings(task)
        yield from ranking(screen, task, order)
        if screen.verbosity >= 0:
            yield from matrix(screen, rubric, order)
    if tallies:
        yield from groups(screen, tallies)
    yield from failures(screen, task)
    yield from _notices(screen, [*_asides(screen, task), *task_notices(task)])


def _asides(screen: Screen, task: TaskResult) -> Iterator[Notice]:
    for candidate in task.candidates:
        if candidate.notes.strip() and screen.verbosity >= 0:
            notes = candidate.notes.strip()
            if screen.verbosity <= 0:
                notes = " ".join(notes[:2000].split())
            yield Notice("note", "notes", f"{screen.name(candidate.name, 200)}: {notes}")
    for candidate in task.candidates:
        for run in candidate.runs:
            if run.kept:
                yield Notice("note", "kept", f"{candidate.name}, {run.name}: {run.kept}")


def _notices(screen: Screen, notices: Iterable[Notice]) -> Iterator[Line]:
    by_topic: dict[str, list[Notice]] = defaultdict(list)
    for notice in notices:
        by_topic[notice.topic].append(notice)
    if by_topic:
        yield []
    for topic, group in by_topic.items():
        shown = screen.first(group, MOST_NOTICES)
        for notice in shown:
            alarm = notice.level == "alarm"
            lead = [(f"!! {topic}: " if alarm else f"{topic}: ", _STYLES[notice.level])]
            limit = 2 if topic == "notes" else 8
            yield from screen.paragraph(notice.text, "red" * alarm, lead=lead, limit=limit)
        if len(shown) < len(group):
            yield from screen.left_out(f"{len(group) - len(shown):,} more like this")


def _gate(screen: Screen, gate: GateResult) -> Iterator[Line]:
    lead = ("  passed  ", "green") if gate.passed else ("  MISSED  ", "red")
    yield from screen.paragraph(gate.name, lead=[lead])
    shown = screen.first(gate.misses, 10)
    for miss in shown:
        yield from screen.paragraph(miss, lead=[(" " * 12, "")], limit=4)
    if len(shown) < len(gate.misses):
        yield from screen.left_out(f"{len(gate.misses) - len(shown):,} more")

"""The parts of the page that describe a whole task."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from statistics import median

from pytest_sciscore.report.notices import Notice
from pytest_sciscore.report.outline import rubric_of
from pytest_sciscore.report.standings import standings
from pytest_sciscore.results.model import Results, TaskResult
from pytest_sciscore.wording import RULES, score_text, value_text

_URGENCY = {"alarm": 0, "warning": 1, "note": 2}


def headline_figures(task: TaskResult) -> Iterator[tuple[str, str]]:
    cohort = task.candidates
    if len(cohort) < 2:
        return
    yield "candidates", f"{len(cohort):,}"
    yield "leaves", f"{len(rubric_of(task).leaves()):,}"
    yield "strict successes", f"{sum(one.strict_success for one in cohort):,}"
    bounds = median(one.score for one in cohort), median(one.score_max for one in cohort)
    yield "median score", score_text(*bounds)
    if task.rank and (best := standings(task)[0]).rank:
        yield f"best {task.rank.metric}", value_text(best.candidate.metrics[task.rank.metric])


def notice_groups(notices: Iterable[Notice]) -> list[list[Notice]]:
    """Notices by topic, the most urgent first."""
    groups: dict[tuple[str, str], list[Notice]] = defaultdict(list)
    for notice in sorted(notices, key=lambda notice: _URGENCY[notice.level]):
        groups[notice.level, notice.topic].append(notice)
    return list(groups.values())


def provenance(results: Results, task: TaskResult) -> list[tuple[str, str]]:
    facts = [
        ("graded", results.created),
        ("task hash", task.content_hash),
        ("scoring", RULES[task.aggregate]),
        *((f"seed: {name}", str(seed)) for name, seed in task.seeds.items()),
        *results.environment.items(),
        ("results schema", str(results.schema)),
    ]
    return [(name, value) for name, value in facts if value]

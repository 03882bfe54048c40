"""The page: one file that needs no network.

What is the same for every reader is written by the template. The ranking, the heat map and the
candidate's tree are drawn by the scripts, a screenful at a time, from JSON in the page.
"""

import base64
import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from importlib.resources import files
from statistics import median
from typing import Any

import jinja2
from markupsafe import Markup

from pytest_sciscore.report import statistics
from pytest_sciscore.report.html.data import task_data
from pytest_sciscore.report.notices import Notice, session_notices, task_notices
from pytest_sciscore.report.outline import rubric_of
from pytest_sciscore.report.standings import ranked_by, standings
from pytest_sciscore.results.model import Results, TaskResult
from pytest_sciscore.results.store import encode
from pytest_sciscore.wording import RULES, printable, score_text, value_text

_STYLES = ("page.css", "cohort.css", "candidate.css")
_SCRIPTS = "dom figures evidence candidate ranking heatmap main"


def render_html(results: Results) -> str:
    style = "\n".join(map(_asset, _STYLES))
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS.split())
    data = [task_data(task) for task in results.tasks]
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.from_string(_asset("page.html.jinja")).render(
        results=results,
        tasks=list(zip(results.tasks, data, strict=True)),
        data=_inert_json(data),
        style=Markup(style),
        script=Markup(script),
        # Were a candidate's text ever taken for markup, the browser would still run none of it.
        policy=f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'",
        rules=RULES,
        statistics=statistics,
        headline_figures=headline_figures,
        notice_groups=notice_groups,
        provenance=provenance,
        ranked_by=ranked_by,
        session_notices=session_notices,
        task_notices=task_notices,
    )


def _asset(name: str) -> str:
    return files(__name__).joinpath("assets", name).read_text("utf-8")


def _as_text(value: Any) -> Any:
    """Escaping stops markup. This also stops control characters and bidi marks."""
    return printable(value) if type(value) is str else value


def _inert_json(value: object) -> Markup:
    """With no `<` in it, nothing can end the element that holds it."""
    return Markup(encode(value).decode().replace("<", "\\u003c"))


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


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

"""The page: one file that needs no network.

What is the same for every reader is written by the template. The ranking, the heat map and the
candidate's tree are drawn by the scripts, a screenful at a time, from JSON in the page.
"""

import base64
import hashlib
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from pytest_sciscore.report import statistics
from pytest_sciscore.report.html.data import task_data
from pytest_sciscore.report.html.overview import headline_figures, notice_groups, provenance
from pytest_sciscore.report.notices import session_notices, task_notices
from pytest_sciscore.report.standings import ranked_by
from pytest_sciscore.results.model import Results
from pytest_sciscore.results.store import encode
from pytest_sciscore.wording import RULES, printable

__all__ = ["render_html"]

_STYLES = ("page.css", "cohort.css", "candidate.css")
_SCRIPTS = "dom axes plot tradeoff evidence candidate ranking heatmap main"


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

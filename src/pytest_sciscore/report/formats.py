"""The formats of `sciscore report`, and the choice of what they report on."""

import json
from collections.abc import Callable, Collection

from msgspec.structs import replace

from pytest_sciscore.errors import UserError, suggest
from pytest_sciscore.report.exports.feedback import feedback
from pytest_sciscore.report.exports.gradebook import gradebook
from pytest_sciscore.report.exports.markdown import markdown
from pytest_sciscore.report.exports.paperbench import paperbench
from pytest_sciscore.report.exports.platforms import gradescope, harbor
from pytest_sciscore.report.terminal import render
from pytest_sciscore.report.terminal.console import as_text
from pytest_sciscore.results.model import CandidateResult, Results, TaskResult
from pytest_sciscore.wording import count, some

_OF_ONE_CANDIDATE: dict[str, Callable[[TaskResult, CandidateResult], object]] = {
    "paperbench": paperbench,
    "gradescope": gradescope,
    "harbor": harbor,
}
FORMATS = ("text", "html", "markdown", "csv", "feedback", *_OF_ONE_CANDIDATE)


def narrow(results: Results, task_id: str | None, name: str | None) -> Results:
    """The results of one task, of one candidate, or of both."""
    tasks = results.tasks
    if task_id is not None:
        _require("task", task_id, {task.id for task in tasks})
        tasks = [task for task in tasks if task.id == task_id]
    if name is not None:
        _require("candidate", name, {one.name for task in tasks for one in task.candidates})
        # Without their candidates, the other attempts would count as missing.
        tasks = [
            replace(task, candidates=[one], attempts=[])
            for task in tasks
            for one in task.candidates
            if one.name == name
        ]
    return replace(results, tasks=tasks)


def render_as(kind: str, results: Results, *, verbose: bool = False) -> str:
    """The whole of one file."""
    match kind:
        case "text":
            return as_text(render(results, width=80, ascii_only=False, verbosity=verbose))
        case "html":
            from pytest_sciscore.report.html import render_html

            return render_html(results)
        case "markdown":
            return markdown(results)
        case "csv":
            return gradebook(results)
        case "feedback":
            texts = feedback(results)
            return texts[_only("candidate", texts, kind)]
    graded = [task for task in results.tasks if task.candidates]
    _only("candidate", {one.name for task in graded for one in task.candidates}, kind)
    _only("task", [task.id for task in graded], kind)
    exported = _OF_ONE_CANDIDATE[kind](graded[0], graded[0].candidates[0])
    return json.dumps(exported, indent=2, allow_nan=False) + "\n"


def _require(noun: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise UserError(f'--{noun}: these results have no {noun} "{name}". {suggest(name, known)}')


def _only(noun: str, names: Collection[str], kind: str) -> str:
    if len(names) == 1:
        return next(iter(names))
    found = (
        f"--format {kind} describes one {noun}, and these results have {count(len(names), noun)}"
    )
    if not names:
        raise UserError(f"{found}. Grade one first.")
    remedy = "Give -o a folder, or choose" if kind == "feedback" else "Choose"
    raise UserError(f"{found}. {remedy} one with --{noun}: {some(sorted(names), 8)}.")

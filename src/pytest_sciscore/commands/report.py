"""Render or export a results file. Exits with 3 if a grade that must be final is not."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Collection
from pathlib import Path

from msgspec.structs import replace

from pytest_sciscore.errors import NotFinalError, UserError, suggest
from pytest_sciscore.report.exports.feedback import feedback, file_names
from pytest_sciscore.report.exports.gradebook import gradebook
from pytest_sciscore.report.exports.markdown import markdown
from pytest_sciscore.report.exports.platforms import gradescope, harbor, paperbench
from pytest_sciscore.report.terminal import render
from pytest_sciscore.report.terminal.screen import as_text, show, standard_screen
from pytest_sciscore.results.model import CandidateResult, Results, TaskResult
from pytest_sciscore.results.store import load_results, write_atomically
from pytest_sciscore.wording import count, one_line, some

NOT_FINAL = 3
_SUFFIXES = {".html": "html", ".htm": "html", ".csv": "csv", ".md": "markdown", ".txt": "text"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("results", metavar="RESULTS", type=Path, help="a file written by --sciscore-json")
    add("--format", choices=FORMATS, help="default: by PATH's suffix, or text")
    where = "a file, or a folder for everyone's feedback (default: standard output)"
    add("-o", "--output", metavar="PATH", type=Path, help=where)
    add("--candidate", metavar="NAME", help="report on this candidate alone")
    add("--task", metavar="ID", help="report on this task alone")
    add("-v", "--verbose", action="store_true", help="leave nothing out of the text format")


def run(args: argparse.Namespace) -> int:
    output = None if args.output == Path("-") else args.output
    kind = args.format or _format_of(output)
    results = narrow(load_results(args.results), args.task, args.candidate)
    if output and os.path.exists(output) and os.path.samefile(output, args.results):
        raise UserError(f"{output}: is the results file itself. Give -o another path.")
    if kind == "text" and output is None:
        show(render(results, **vars(standard_screen(args.verbose))))
    elif kind == "feedback" and output and (args.candidate is None or os.path.isdir(output)):
        _write_feedback(results, output)
    else:
        try:
            text = render_as(kind, results, verbose=args.verbose)
        except NotFinalError as error:
            kept = output and os.path.isfile(output)
            outcome = f"{output} is from earlier, and is unchanged" if kept else "nothing written"
            print(one_line(f"sciscore: {error} ({outcome})"), file=sys.stderr)
            return NOT_FINAL
        if output:
            write_atomically(output, text)
        else:
            sys.stdout.buffer.write(text.encode())
    return 0


def _format_of(output: Path | None) -> str:
    if output is None:
        return "text"
    if kind := _SUFFIXES.get(output.suffix.lower()):
        return kind
    raise UserError(f"{output}: its name tells no format. Give --format: {', '.join(FORMATS)}.")


def _write_feedback(results: Results, folder: Path) -> None:
    if os.path.exists(folder) and not os.path.isdir(folder):
        raise UserError(f"{folder}: is not a folder. Give -o a folder, or add --candidate.")
    texts = feedback(results)
    for name, file in file_names(texts).items():
        write_atomically(folder / file, texts[name])
    print(one_line(f"{folder}: feedback for {count(len(texts), 'candidate')}"))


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

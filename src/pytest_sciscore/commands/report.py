"""Render or export a results file. Exits with 3 if a grade that must be final is not."""

import argparse
import os
import sys
from pathlib import Path

from pytest_sciscore.errors import UserError
from pytest_sciscore.report.exports.feedback import feedback, file_names
from pytest_sciscore.report.exports.platforms import NotFinalError
from pytest_sciscore.report.formats import FORMATS, narrow, render_as
from pytest_sciscore.report.terminal import render_on
from pytest_sciscore.report.terminal.console import show, standard_screen
from pytest_sciscore.results.model import Results
from pytest_sciscore.results.store import load_results, write_atomically
from pytest_sciscore.wording import count, one_line

NOT_FINAL = 3
_SUFFIXES = {".html": "html", ".htm": "html", ".csv": "csv", ".md": "markdown", ".txt": "text"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("results", metavar="RESULTS", type=Path, help="a file written by --sciscore-json")
    add("--format", choices=FORMATS, help="default: by PATH's suffix, or text")
    add(
        "-o",
        "--output",
        metavar="PATH",
        type=Path,
        help="a file, or a folder for everyone's feedback (default: standard output)",
    )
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
        show(render_on(standard_screen(args.verbose), results))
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

"""Test a task's rubric with right answers, wrong ones and mutants. Exits with 1 on a finding."""

import argparse
import shutil
import sys
from pathlib import Path

import msgspec

from pytest_sciscore.audit.auditor import Auditor
from pytest_sciscore.audit.model import Audit
from pytest_sciscore.audit.terminal import render
from pytest_sciscore.commands.common import add_run_options, open_session, say
from pytest_sciscore.errors import UserError, in_file
from pytest_sciscore.loading.candidates import (
    Candidate,
    find_candidates,
    is_selected,
    require_matches,
)
from pytest_sciscore.loading.load import load_task
from pytest_sciscore.results.store import check_writable, encode, write_atomically
from pytest_sciscore.task.model import Task
from pytest_sciscore.wording import one_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("task", metavar="TASK", type=Path)
    add("--json", metavar="FILE", type=Path, help="also write the audit as JSON")
    add("--as-published", action="store_true", help="ignore errata, and accept no finding")
    add("--candidate", metavar="GLOB", action="append", help="use these alone; repeatable")
    add("--solutions", metavar="DIR", type=Path, help="where the candidates are")
    add("--seconds", metavar="S", type=float, default=5.0, help="CPU time for a leaf's mutants (5)")
    add_run_options(parser)


def run(args: argparse.Namespace) -> int:
    if not args.seconds > 0:
        raise UserError(f"--seconds {args.seconds:g}: give a time above 0, or inf for no limit.")
    task = load_task(args.task, as_published=args.as_published)
    candidates = _candidates(task, args.solutions, args.candidate or [])
    if args.json:
        check_writable(args.json)
    audit = _audit(task, candidates, args)
    if args.json:
        write_atomically(args.json, msgspec.json.format(encode(audit)) + b"\n")
    say(*render(audit, max(60, shutil.get_terminal_size((100, 0)).columns)))
    kinds = {finding.kind for finding in audit.findings}
    return 3 if "grader_error" in kinds else int(bool(kinds))


def _audit(task: Task, candidates: list[Candidate], args: argparse.Namespace) -> Audit:
    with open_session(task, args, args.solutions, args.json) as session:
        try:
            auditor = Auditor(session, task, args.seconds, _show_progress)
            return auditor.audit(candidates, as_published=args.as_published)
        finally:
            _show_progress("")


def _candidates(task: Task, solutions: Path | None, patterns: list[str]) -> list[Candidate]:
    if solutions and not solutions.is_dir():
        raise in_file(solutions, "there is no such folder. Correct --solutions.")
    found = find_candidates(task, solutions and solutions.absolute())
    require_matches([one.name for one in found], patterns, "--candidate ")
    return [one for one in found if is_selected(one.name, patterns)]


def _show_progress(step: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{one_line(step)[:70]}", end="", file=sys.stderr, flush=True)

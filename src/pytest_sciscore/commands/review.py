"""Add a review to the task's reviews.toml, tied to the candidate's files as they are now."""

import argparse
import fcntl
import os
import tempfile
from contextlib import suppress
from pathlib import Path

from pytest_sciscore.artifacts import ArtifactError, decode_text, parse_toml
from pytest_sciscore.errors import UserError, in_file, shown, suggest
from pytest_sciscore.loading.candidates import find_candidates
from pytest_sciscore.loading.load import load_task
from pytest_sciscore.results.store import write_atomically
from pytest_sciscore.running import Scratch
from pytest_sciscore.task import reviews
from pytest_sciscore.task.decode import read_file
from pytest_sciscore.wording import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", metavar="TASK", type=Path)
    parser.add_argument("candidate", metavar="CANDIDATE")
    parser.add_argument("leaf", metavar="LEAF")
    parser.add_argument("--score", type=float, required=True, help="from 0 to 1")
    parser.add_argument("--reason", required=True, help="shown to the candidate")
    parser.add_argument("--reviewer", required=True, help="who gives the score")
    parser.add_argument("--solutions", metavar="DIR", type=Path, help="where the candidates are")


def run(args: argparse.Namespace) -> int:
    task = load_task(args.task)
    candidates = {one.name: one for one in find_candidates(task, args.solutions)}
    for kind, name, known in (
        ("candidate", args.candidate, candidates),
        ("leaf", args.leaf, task.leaves),
    ):
        if name not in known:
            raise UserError(f'{task.id} has no {kind} "{name}". {suggest(name, known)}')
    if not 0 <= args.score <= 1:
        raise UserError(f"--score {args.score:g}: scores run from 0 to 1, as in 0.5.")
    if not args.reason.strip() or not args.reviewer.strip():
        raise UserError("--reason and --reviewer must not be empty.")
    with tempfile.TemporaryDirectory(prefix="sciscore-") as scratch:
        content_hash = candidates[args.candidate].content_hash(Scratch(Path(scratch)))
    entry = reviews.ReviewEntry(
        candidate=args.candidate,
        leaf=args.leaf,
        score=args.score,
        reason=args.reason,
        reviewer=args.reviewer,
        content_hash=content_hash,
    )
    path = task.folder / reviews.FILE
    _append(entry, path)
    print(printable(f"{shown(path)}: {args.candidate} scores {args.score:g} on {args.leaf}"))
    return 0


def _append(entry: reviews.ReviewEntry, path: Path) -> None:
    """Several reviewers may do this at once. The file is replaced, so its folder is locked."""
    lock = os.open(path.parent, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems lock no folder.
            fcntl.flock(lock, fcntl.LOCK_EX)
        earlier = read_file(path, decode_text).rstrip() + "\n\n" if path.exists() else ""
        data = (earlier + entry.as_toml()).encode(errors="replace")
        try:
            parse_toml(data, path.name)
        except ArtifactError:
            raise in_file(
                path, "it cannot be added to. Write each review as [[reviews]]."
            ) from None
        write_atomically(path, data)
    finally:
        os.close(lock)

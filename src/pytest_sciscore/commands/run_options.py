"""Make a task's runs from a command, with the isolation and the cache that grading uses."""

import argparse
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pytest_sciscore.engine.session import RunOptions, Session, default_cache
from pytest_sciscore.running import DEFAULT_CACHE
from pytest_sciscore.task.model import Task


def add_run_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--isolation", choices=["auto", "required", "off"], default="auto", help="default: auto")
    add("--fresh", action="store_true", help="ignore cached runs")
    add("--cache-dir", metavar="DIR", type=Path, help=f"default: the project's {DEFAULT_CACHE}")


@contextmanager
def open_session(task: Task, args: argparse.Namespace, *secrets: Path | None) -> Iterator[Session]:
    """No run can read `secrets`."""
    cache_dir = args.cache_dir or default_cache(task.folder)
    protected = tuple(path.absolute() for path in secrets if path)
    options = RunOptions(args.isolation, cache_dir, args.fresh, protected=protected)
    options.validate("--isolation=")
    # CI runners end a job with SIGTERM, which must clean up as Ctrl-C does.
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with Session(options) as session:
            yield session
    finally:
        signal.signal(signal.SIGTERM, earlier)

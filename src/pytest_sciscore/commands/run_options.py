"""Make a task's runs from a command, with the isolation and the cache that grading uses."""

import argparse
import signal
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from pytest_sciscore.engine.check_server import ClockStoppingRunner
from pytest_sciscore.errors import UserError
from pytest_sciscore.programs.staging import make_scratch
from pytest_sciscore.programs.task_runner import TaskRunner
from pytest_sciscore.running import DEFAULT_CACHE, RunnerError, remove_tree
from pytest_sciscore.task.model import Task

# Grading keeps the cache beside the nearest of these.
_PROJECT_FILES = (DEFAULT_CACHE, "pytest.ini", "pytest.toml", "pyproject.toml")


def add_run_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--isolation", choices=["auto", "required", "off"], default="auto", help="default: auto")
    add("--fresh", action="store_true", help="ignore cached runs")
    add("--cache-dir", metavar="DIR", type=Path, help=f"default: the project's {DEFAULT_CACHE}")


@contextmanager
def open_task_runner(
    task: Task, args: argparse.Namespace, *secrets: Path | None
) -> Iterator[tuple[TaskRunner, Path]]:
    """No run can read the task, its candidates or `secrets`."""
    with ExitStack() as stack:
        # CI runners end a job with SIGTERM, which must clean up as Ctrl-C does.
        earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
        stack.callback(signal.signal, signal.SIGTERM, earlier)
        scratch = make_scratch()
        stack.callback(remove_tree, scratch)
        try:
            runner = ClockStoppingRunner(
                scratch,
                isolation=args.isolation,
                protected=[p.absolute() for p in (task.folder, task.solutions, *secrets) if p],
                cache_dir=args.cache_dir or _project(task) / DEFAULT_CACHE,
                fresh=args.fresh,
            )
        except RunnerError as error:
            raise UserError(str(error).replace("--sciscore-", "--")) from None
        yield TaskRunner(task, stack.enter_context(closing(runner)), scratch), scratch


def _project(task: Task) -> Path:
    marked = (f for f in task.folder.parents if any((f / n).exists() for n in _PROJECT_FILES))
    return next(marked, Path.cwd())

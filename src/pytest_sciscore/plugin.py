"""pytest's entry point: the options, and the guard on candidates' folders.

Every pytest run loads this, so the rest is imported only under --sciscore.
"""

import os
from pathlib import Path

import pytest

from pytest_sciscore.solutions_guard import first_among_candidates, is_solutions_of_a_task


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("sciscore", "grading of computational science").addoption
    add("--sciscore", action="store_true", help="grade the tasks under the paths (default: tasks)")
    add("--sciscore-solutions", metavar="DIR", help="grade the subfolders and archives of DIR")
    add("--sciscore-candidate", metavar="GLOB", action="append", help="select candidates")
    add("--sciscore-fail-under", metavar="X", type=float, help="gate: each score is at least X")
    add(
        "--sciscore-require",
        metavar="GLOB",
        action="append",
        help="gate: these leaves or groups, or 'critical', have full marks",
    )
    add("--sciscore-baseline", metavar="FILE", help="gate: no leaf scores lower than in FILE")
    add("--sciscore-json", metavar="FILE", help="write the results to FILE")
    add("--sciscore-html", metavar="FILE", help="write a page of the results to FILE")
    add("--sciscore-as-published", action="store_true", help="ignore errata")
    add(
        "--sciscore-isolation",
        choices=("auto", "required", "off"),
        default="auto",
        help="isolate candidates as far as this system can (default), fully, or not at all",
    )
    add("--sciscore-fresh", action="store_true", help="ignore cached runs")
    add("--sciscore-cache-dir", metavar="DIR", help="cache runs in DIR (default: .sciscore_cache)")
    add("--sciscore-keep", metavar="DIR", help="keep each run's working directory under DIR")
    add(
        "--sciscore-shard", metavar="I/N", help="grade one share of the candidates; I counts from 1"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Refuse a path inside a candidate, whose conftest.py pytest is about to import."""
    options, here = early_config.known_args_namespace, early_config.invocation_params.dir
    paths = [here / arg.partition("::")[0] for arg in options.file_or_dir] or [here]
    given = options.sciscore and options.sciscore_solutions
    solutions = Path(os.path.realpath(here / given)) if given else None
    if path := first_among_candidates(paths, solutions):
        raise pytest.UsageError(
            f"{path} is among a task's candidates, which pytest must never import. To grade one: "
            "pytest --sciscore tasks/<task> --sciscore-candidate=<name>. To run your own tests "
            "there, add -p no:sciscore."
        )


def pytest_ignore_collect(collection_path: Path) -> bool | None:
    return is_solutions_of_a_task(collection_path) or None


def pytest_configure(config: pytest.Config) -> None:
    if config.option.help:
        return
    if config.option.sciscore or any("task.toml::" in arg for arg in config.args):
        from pytest_sciscore.grading.start import start_grading

        start_grading(config)
        return
    # A gate that is typed and silently does nothing would pass everything.
    for arg in map(str, config.invocation_params.args):
        if arg.startswith("--sciscore-"):
            raise pytest.UsageError(f"{arg.partition('=')[0]} needs --sciscore. Add that flag.")

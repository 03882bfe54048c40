"""Set a pytest process up for grading: as a worker, as their controller, or as both in one."""

import atexit
import gc
import os
import signal
import threading
from collections.abc import Generator
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from pytest_sciscore.engine.check_process import CheckProcess, Setup
from pytest_sciscore.errors import UserError
from pytest_sciscore.programs.staging import make_scratch
from pytest_sciscore.pytest_plugin import workers
from pytest_sciscore.pytest_plugin.gatherer import Gatherer
from pytest_sciscore.pytest_plugin.nodes import Collector
from pytest_sciscore.pytest_plugin.plan import Plan, make_plan
from pytest_sciscore.pytest_plugin.progress import Progress
from pytest_sciscore.pytest_plugin.settings import Settings, default_paths, read_settings
from pytest_sciscore.pytest_plugin.summary import Summary
from pytest_sciscore.running import cache_bound, isolation_support, remove_tree
from pytest_sciscore.wording import printable


def start_grading(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "critical: a leaf that strict success needs")
    if config.args_source is not pytest.Config.ArgsSource.ARGS:
        config.args = default_paths(config)
    worker: dict[str, Any] | None = getattr(config, "workerinput", None)
    try:
        _register(config, worker)
    except UserError as error:
        if worker is None:
            raise pytest.UsageError(printable(str(error))) from None
        config.pluginmanager.register(workers.Refusal(printable(str(error))))


def _register(config: pytest.Config, worker: dict[str, Any] | None) -> None:
    register = config.pluginmanager.register
    settings = read_settings(config)
    cache_bound()  # Refuse a bad setting here, and not once for each leaf.
    plan = make_plan(settings, config.rootpath)
    if settings.isolation == "required" and (support := isolation_support())[0] != "full":
        raise UserError(
            f"--sciscore-isolation=required, and isolation here is {support[0]}: {support[1]}. "
            "Grade on a recent Linux, or accept this with --sciscore-isolation=auto."
        )
    scratch = _scratch(config, worker)
    if worker is None:
        gatherer = Gatherer(settings, plan)
        register(gatherer)
        register(workers.Workers(plan, scratch))
        if config.pluginmanager.has_plugin("terminal"):
            register(Progress(config, gatherer.ledger))
            register(Summary(gatherer))
        _treat_sigterm_as_ctrl_c(config)
    elif workers.CONTENT in worker:
        workers.require_same_content(worker[workers.CONTENT], plan, scratch)
    check_process = CheckProcess(_judge_setup(settings, plan, scratch))
    config.add_cleanup(check_process.close)
    register(Collector(plan, check_process, settings.solutions))
    register(_Freezer())
    config.add_cleanup(gc.unfreeze)  # For a program that goes on after pytest.main().
    atexit.register(gc.freeze)


class _Freezer:
    """Items and reports live to the end, so scanning thousands of them for garbage is wasted."""

    def pytest_collection_finish(self) -> None:
        gc.freeze()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, Any, Any]:
        try:
            return (yield)
        finally:
            gc.freeze()


def _scratch(config: pytest.Config, worker: dict[str, Any] | None) -> Path:
    """Workers on the controller's machine share its folder, and so each other's runs."""
    if worker and workers.SCRATCH in worker:
        return Path(os.fsdecode(worker[workers.SCRATCH]))
    scratch = make_scratch()
    config.add_cleanup(partial(remove_tree, scratch))
    return scratch


def _judge_setup(settings: Settings, plan: Plan, scratch: Path) -> Setup:
    protected = [settings.cache_dir, settings.baseline, settings.json, settings.html]
    for one in plan.tasks:
        protected += [one.task.folder, one.solutions, one.task.solutions]
    return Setup(
        scratch=os.fsencode(scratch),
        protected=[os.fsencode(path) for path in protected if path],
        cache_dir=os.fsencode(settings.cache_dir),
        keep_dir=os.fsencode(settings.keep_dir) if settings.keep_dir else None,
        isolation=settings.isolation,
        fresh=settings.fresh,
        as_published=settings.as_published,
    )


def _treat_sigterm_as_ctrl_c(config: pytest.Config) -> None:
    """CI runners and Slurm end a job with SIGTERM. The finished grades are then still saved."""
    untouched = signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    if untouched and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        config.add_cleanup(_restore_sigterm)


def _restore_sigterm() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)

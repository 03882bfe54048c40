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

from pytest_sciscore.engine.check_process import CheckProcess
from pytest_sciscore.engine.session import RunOptions, make_scratch
from pytest_sciscore.errors import UserError
from pytest_sciscore.pytest_plugin import workers
from pytest_sciscore.pytest_plugin.gatherer import Gatherer
from pytest_sciscore.pytest_plugin.nodes import Collector
from pytest_sciscore.pytest_plugin.plan import (
    Plan,
    Settings,
    default_paths,
    make_plan,
    read_settings,
)
from pytest_sciscore.pytest_plugin.terminal import Progress, Summary
from pytest_sciscore.running import remove_tree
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
    settings.runs.validate("--sciscore-isolation=")
    plan = make_plan(settings, config.rootpath)
    scratch = _scratch(config, worker)
    if worker is None:
        gatherer = Gatherer(settings, plan)
        register(gatherer)
        register(workers.Workers(plan, scratch))
        if config.pluginmanager.has_plugin("terminal"):
            register(Progress(config, gatherer))
            register(Summary(gatherer))
        _treat_sigterm_as_ctrl_c(config)
    elif workers.CONTENT in worker:
        workers.require_same_content(worker[workers.CONTENT], plan, scratch)
    check_process = CheckProcess(scratch)
    config.add_cleanup(check_process.close)
    register(Collector(plan, check_process, _run_options(settings, plan), settings.solutions))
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


def _run_options(settings: Settings, plan: Plan) -> RunOptions:
    protected = [settings.baseline, settings.json, settings.html, settings.solutions]
    protected += [path for one in plan.tasks for path in (one.task.folder, one.task.solutions)]
    return settings.runs._replace(protected=tuple(filter(None, protected)))


def _treat_sigterm_as_ctrl_c(config: pytest.Config) -> None:
    """CI runners and Slurm end a job with SIGTERM. The finished grades are then still saved."""
    untouched = signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    if untouched and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        config.add_cleanup(_restore_sigterm)


def _restore_sigterm() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)

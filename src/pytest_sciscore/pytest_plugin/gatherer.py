"""The hooks of the process that reports: gather the leaves, write the files, set the status."""

import os
import tempfile
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import msgspec
import pytest
from pytest import ExitCode  # noqa: PT013

from pytest_sciscore.engine.leaves import Graded
from pytest_sciscore.errors import UserError, shown
from pytest_sciscore.pytest_plugin.gating import make_gates
from pytest_sciscore.pytest_plugin.ledger import Ledger
from pytest_sciscore.pytest_plugin.nodes import PAYLOAD, is_grading
from pytest_sciscore.pytest_plugin.plan import Plan
from pytest_sciscore.pytest_plugin.scheduler import CandidateScheduler
from pytest_sciscore.pytest_plugin.settings import Settings
from pytest_sciscore.results import gates
from pytest_sciscore.results.build import ungraded
from pytest_sciscore.results.model import Results
from pytest_sciscore.results.store import (
    check_writable,
    encode,
    save_results,
    write_atomically,
)


class Gatherer:
    def __init__(self, settings: Settings, plan: Plan) -> None:
        self.ledger = Ledger(plan, settings.as_published)
        self.results: Results | None = None
        self.remarks: list[str] = []
        """For the end of the terminal report."""
        self._settings = settings
        self._plan = plan
        self._gates = make_gates(settings, plan)
        self._other_failure = False
        self._workers = 0
        self._decoder = msgspec.json.Decoder(Graded)
        for path in filter(None, (settings.json, settings.html)):
            check_writable(path)
        _require_distinct(json=settings.json, html=settings.html, baseline=settings.baseline)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.ledger.select(item.nodeid for item in session.items)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._other_failure |= report.failed

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # pytest keeps every report to the end, so the payload is taken off it.
        payload = vars(report).pop(PAYLOAD, None)
        found = self.ledger.find(report.nodeid) if payload or not report.passed else None
        if found and payload:
            self.ledger.record(found[0], self._decoder.decode(payload))
        elif found and report.skipped:
            found[0].awaited.discard(found[1])  # The project skips it with a marker.
        else:
            self._other_failure |= report.failed

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, specs: Sequence[Any]) -> None:
        self._workers = len(specs)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config) -> CandidateScheduler:
        return CandidateScheduler(config, self._workers, self.ledger.is_leaf, self.ledger.is_graded)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        if not self.ledger.selected:
            self.ledger.select(ids)

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport) -> None:
        if found := self.ledger.find(crashitem):
            message = "two workers died while grading this leaf"
            lost = Graded(ungraded(found[0].task, found[1], "error", message))
            report.when = "setup"
            setattr(report, PAYLOAD, encode(lost).decode())

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if exitstatus == ExitCode.USAGE_ERROR or not is_grading(session.config):
            return
        # A shard that is dealt no candidate has done its share.
        empty_shard = self._plan.shard and any(one.found for one in self._plan.tasks)
        if not self.ledger.selected and not empty_shard:
            self.remarks.append(self._why_nothing())
            if exitstatus == ExitCode.OK:
                session.exitstatus = ExitCode.NO_TESTS_COLLECTED
            return
        self.results = results = self.ledger.results()
        # xdist calls a stop at -x an interruption, and a serial run does not.
        results.interrupted = exitstatus == ExitCode.INTERRUPTED and not session.shouldfail
        results.gates = [gates.apply_gate(gate, results.tasks) for gate in self._gates]
        saved = self._save(results)
        session.exitstatus = self._status(results, session, saved)

    def _status(self, results: Results, session: pytest.Session, saved: bool) -> ExitCode:
        if results.interrupted:
            return ExitCode.INTERRUPTED
        accounts = self.ledger.selected
        leaves = [leaf for account in accounts for leaf in account.leaves.values()]
        unreported = any(account.awaited for account in accounts)
        lost = unreported and not session.shouldfail
        broken = session.exitstatus == ExitCode.INTERNAL_ERROR
        if lost or broken or not saved or any(leaf.status == "error" for leaf in leaves):
            return ExitCode.INTERNAL_ERROR
        if self._gates:
            missed = not all(gate.passed for gate in results.gates)
        else:
            missed = any(leaf.unexpected for leaf in leaves)
        # session.shouldfail also stands for ordinary tests that -x left unrun.
        failed = missed or self._other_failure or session.shouldfail
        # Another plugin, such as pytest-cov, may have failed the session with no report.
        unexplained = session.testsfailed > sum(leaf.unexpected for leaf in leaves)
        return ExitCode.TESTS_FAILED if failed or unexplained else ExitCode.OK

    def _save(self, results: Results) -> bool:
        settings, problems = self._settings, []
        if settings.json:
            try:
                save_results(results, settings.json)
            except UserError as error:
                problems.append(str(error))
        if settings.html:
            from pytest_sciscore.report.html import render_html

            try:
                write_atomically(settings.html, render_html(results))
            except UserError as error:
                problems.append(str(error))
        if problems:
            self.remarks += [*problems, *_save_elsewhere(results)]
        return not problems

    def _why_nothing(self) -> str:
        if not self._plan.tasks:
            return "nothing to grade: there is no task.toml under the given paths, or under tasks/"
        if not any(one.found for one in self._plan.tasks):
            places = ", ".join(shown(one.solutions) for one in self._plan.tasks[:3])
            return f"nothing to grade: put a folder for each candidate in {places}"
        return "nothing to grade: no leaf was selected"


def _require_distinct(**paths: Path | None) -> None:
    """Results written over the baseline would let the next try pass the gate that they missed."""
    given = {name: os.path.realpath(path) for name, path in paths.items() if path}
    for one, other in combinations(given, 2):
        if given[one] == given[other]:
            raise UserError(f"--sciscore-{one} and --sciscore-{other} name one file. Give two.")


def _save_elsewhere(results: Results) -> list[str]:
    for folder in (Path(tempfile.gettempdir()), Path.cwd()):
        try:
            with tempfile.NamedTemporaryFile(
                prefix="sciscore-results-", suffix=".json", dir=folder, delete=False
            ) as file:
                save_results(results, Path(file.name))
        except (OSError, UserError):
            continue
        return [f"the results are saved in {file.name}"]
    return []

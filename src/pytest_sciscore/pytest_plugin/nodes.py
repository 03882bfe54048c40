"""pytest's view of a task: a file, a collector for each candidate, an item for each leaf."""

from collections.abc import Generator, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import pytest

from pytest_sciscore.engine.check_process import CheckProcess
from pytest_sciscore.engine.session import RunOptions
from pytest_sciscore.loading.candidates import Candidate
from pytest_sciscore.pytest_plugin.plan import Plan, TaskPlan, escape
from pytest_sciscore.report.terminal import explain
from pytest_sciscore.results.model import LeafResult
from pytest_sciscore.task.model import Leaf
from pytest_sciscore.wording import printable

PAYLOAD = "sciscore"
"""The attribute of a report that holds a Graded as one JSON string, which xdist can carry."""

# A user's --timeout is set for ordinary tests, and a first check also imports its libraries.
TIMEOUT_MARGIN = 10.0
_NOT_TESTS = ("inputs", "mistakes", "reference")


class TaskNode(pytest.File):
    def __init__(
        self, *, plan: TaskPlan, check_process: CheckProcess, options: RunOptions, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.plan = plan
        self.check_process = check_process
        self.options = options

    def collect(self) -> Iterator[pytest.Collector]:
        # Started now, it loads while pytest collects.
        if self.plan.candidates and is_grading(self.config):
            self.check_process.start()
        for candidate in self.plan.candidates:
            name = escape(candidate.name)
            yield CandidateNode.from_parent(self, name=name, candidate=candidate, task_node=self)


class CandidateNode(pytest.Collector):
    def __init__(self, *, candidate: Candidate, task_node: TaskNode, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.candidate = candidate
        self.task_node = task_node

    def collect(self) -> Iterator[pytest.Item]:
        for leaf in self.task_node.plan.task.leaves.values():
            yield LeafItem.from_parent(self, name=escape(leaf.id), leaf=leaf, owner=self)


class LeafItem(pytest.Item):
    """Graded during setup, since only a failure there is shown as an error."""

    def __init__(self, *, leaf: Leaf, owner: CandidateNode, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.leaf = leaf
        self.owner = owner
        self.timeout: float | None = None
        self.follower: LeafItem | None = None
        """The next item, if it can be graded ahead."""
        self.graded: tuple[LeafResult, bytes] | None = None
        if leaf.node.critical:
            self.add_marker(pytest.mark.critical)

    def setup(self) -> None:
        if not is_grading(self.config):
            return
        node = self.owner.task_node
        graded, payload = node.check_process.grade(
            node.options,
            node.plan.task,
            (self.owner.candidate, self.leaf.id),
            self._following(),
            seconds=self.timeout + TIMEOUT_MARGIN if self.timeout else None,
        )
        result = graded.leaf
        self.graded = result, payload
        self.user_properties += [
            ("weight", self.leaf.node.weight),
            ("share", result.share),
            ("score", "" if result.score is None else result.score),
            ("status", result.status),
        ]

    def runtest(self) -> None:
        """The outcome is set on the report: raising for it costs more than most checks do."""

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.owner.name}::{self.name}"

    def _following(self) -> Iterator[tuple[Candidate, str]]:
        item = self.follower
        while item:
            yield item.owner.candidate, item.leaf.id
            item = item.follower


class Collector:
    """The hooks of a process that collects and runs items."""

    def __init__(
        self, plan: Plan, check_process: CheckProcess, options: RunOptions, solutions: Path | None
    ) -> None:
        self._check_process = check_process
        self._options = options
        self._plans = {one.task.file: one for one in plan.tasks}
        self._ignored = {one.task.folder / name for one in plan.tasks for name in _NOT_TESTS}
        if solutions:
            self._ignored.update(
                source for one in plan.tasks for c in one.found for source in c.sources
            )

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return collection_path in self._ignored or None

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> TaskNode | None:
        plan = self._plans.get(file_path)
        if plan is None:
            return None
        # pytest's own id for a file outside the rootdir is not unique, and cannot be pasted back.
        node: TaskNode = TaskNode.from_parent(
            parent,
            path=file_path,
            nodeid=plan.nodeid,
            plan=plan,
            check_process=self._check_process,
            options=self._options,
        )
        return node

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        # A worker is not told what it will run next.
        if not hasattr(session.config, "workerinput"):
            for item, follower in pairwise(map(_if_unmarked, session.items)):
                if item and follower and item.owner.task_node is follower.owner.task_node:
                    item.follower = follower

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, LeafItem) and item.graded and report.passed:
            result, payload = item.graded
            if report.when == ("call" if result.status == "graded" else "setup"):
                _set_outcome(report, result, item.path)
                setattr(report, PAYLOAD, payload.decode())
                item.graded = None
        return report

    @pytest.hookimpl(tryfirst=True, optionalhook=True)
    def pytest_timeout_set_timer(self, item: pytest.Item, settings: Any) -> bool | None:
        """Hand pytest-timeout's limit to the check process, whose clock stops during runs."""
        if not isinstance(item, LeafItem):
            return None
        item.timeout = settings.timeout
        return True

    def pytest_sessionfinish(self) -> None:
        self._check_process.close()


def is_grading(config: pytest.Config) -> bool:
    """False under --collect-only and its like."""
    names = ("collectonly", "setuponly", "setupplan", "showfixtures", "show_fixtures_per_test")
    return not any(getattr(config.option, name, False) for name in names)


def _if_unmarked(item: pytest.Item) -> LeafItem | None:
    """A project's marker may skip a leaf, or give it another timeout."""
    unmarked = all(marker.name == "critical" for marker in item.own_markers)
    return item if unmarked and isinstance(item, LeafItem) else None


def _set_outcome(report: pytest.TestReport, result: LeafResult, path: Path) -> None:
    if result.status == "needs_review":
        report.outcome, report.longrepr = "skipped", (str(path), 1, "Skipped: needs review")
    elif result.status == "error":
        report.outcome, report.longrepr = "failed", explain(result)
    elif result.unexpected:
        passed = "has full marks, and the task expects it to fall short"
        report.outcome = "failed"
        report.longrepr = (
            explain(result) if result.fell_short else printable(f"{result.id} {passed}")
        )
    elif result.fell_short:
        report.outcome, report.longrepr = "skipped", explain(result)
        report.wasxfail = "as the task expects"

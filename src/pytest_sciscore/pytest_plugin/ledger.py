"""Account for every selected leaf, and build the results from those that reported."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from pytest_sciscore.engine.leaves import Graded
from pytest_sciscore.pytest_plugin.plan import Plan, TaskPlan, escape
from pytest_sciscore.results import build
from pytest_sciscore.results.attempts import read_attempts
from pytest_sciscore.results.model import (
    NEVER_REPORTED,
    Attempt,
    CandidateResult,
    LeafResult,
    Results,
    RunResult,
    TaskResult,
)
from pytest_sciscore.task.model import Task


@dataclass
class Account:
    """What has been heard of one candidate."""

    task: Task
    name: str
    leaf_ids: dict[str, str]
    """The task's leaves, by the name of their item."""
    selected: bool = False
    awaited: set[str] = field(default_factory=set)
    leaves: dict[str, LeafResult] = field(default_factory=dict)
    runs: dict[str, RunResult] = field(default_factory=dict)
    content_hash: str = ""
    notes: str = ""

    def result(self) -> CandidateResult:
        result = build.candidate_result(self.task, self.name, self.leaves)
        for leaf in result.leaves:
            if leaf.status == "not_run":
                leaf.message = NEVER_REPORTED if leaf.id in self.awaited else "not selected"
        result.runs = [self.runs[key] for key in sorted(self.runs)]
        result.content_hash, result.notes = self.content_hash, self.notes
        return result


class Ledger:
    def __init__(self, plan: Plan, as_published: bool) -> None:
        self._plan = plan
        self._as_published = as_published
        self._attempts = {one.task.id: read_attempts(one.solutions) for one in plan.tasks}
        self._accounts: dict[str, Account] = {}
        for one in plan.tasks:
            leaf_ids = {escape(leaf): leaf for leaf in one.task.leaves}
            for candidate in one.candidates:
                account = Account(one.task, candidate.name, leaf_ids)
                self._accounts[f"{one.nodeid}::{escape(candidate.name)}"] = account

    @property
    def selected(self) -> list[Account]:
        return [account for account in self._accounts.values() if account.selected]

    def find(self, nodeid: str) -> tuple[Account, str] | None:
        """The candidate and leaf of an item. None for an ordinary test."""
        scope, _, name = nodeid.rpartition("::")
        account = self._accounts.get(scope)
        return (account, account.leaf_ids[name]) if account and name in account.leaf_ids else None

    def is_leaf(self, nodeid: str) -> bool:
        return self.find(nodeid) is not None

    def is_graded(self, nodeid: str) -> bool:
        found = self.find(nodeid)
        return found is not None and found[1] in found[0].leaves

    def select(self, nodeids: Iterable[str]) -> None:
        for account, leaf in filter(None, map(self.find, nodeids)):
            account.selected = True
            if leaf not in account.leaves:
                account.awaited.add(leaf)

    def record(self, account: Account, graded: Graded) -> None:
        account.awaited.discard(graded.leaf.id)
        account.leaves[graded.leaf.id] = graded.leaf
        account.runs = graded.runs | account.runs
        account.content_hash = account.content_hash or graded.content_hash
        account.notes = account.notes or graded.notes

    def results(self) -> Results:
        """A candidate with no selected leaf is left out, as is a task with none, but in a shard."""
        tasks = [self._task_result(one) for one in self._plan.tasks]
        return Results(
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            as_published=self._as_published,
            shard=self._plan.shard,
            environment=build.environment(),
            tasks=[task for task in tasks if task.candidates or task.attempts or self._plan.shard],
        )

    def _task_result(self, plan: TaskPlan) -> TaskResult:
        candidates = [account.result() for account in self.selected if account.task is plan.task]
        attempts = self._attempts_among(plan, {one.name for one in candidates})
        return build.task_result(
            plan.task, candidates, as_published=self._as_published, attempts=attempts
        )

    def _attempts_among(self, plan: TaskPlan, graded: set[str]) -> list[Attempt]:
        """Those graded, and the missing ones that would have been. The others are not missing."""
        attempts = {one.candidate: one for one in self._attempts[plan.task.id]}
        missing = attempts.keys() - {one.name for one in plan.found}
        # Nothing says whether -k or a pasted id would have chosen one.
        whole = len(graded) == len(plan.candidates)
        names = graded.union(filter(self._plan.would_select, missing if whole else ()))
        return [attempts[name] for name in sorted(names & attempts.keys())]

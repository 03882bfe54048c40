"""Findings from the solutions as they are: right ones that fail, and wrong ones that pass."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from pytest_sciscore.audit.model import Finding
from pytest_sciscore.audit.subjects import Subject, gist
from pytest_sciscore.results.build import candidate_result
from pytest_sciscore.results.consensus import find_agreements
from pytest_sciscore.results.model import CandidateResult, LeafResult
from pytest_sciscore.task.model import Task
from pytest_sciscore.wording import some


def grader_errors(subjects: Sequence[Subject]) -> Iterator[Finding]:
    """Grading would exit with 3 on these. The empty folder is our own idea, so it only warns."""
    failed: dict[str, list[Subject]] = defaultdict(list)
    for subject in subjects:
        for leaf, result in subject.results.items():
            if result.status == "error" and subject.role != "nothing":
                failed[leaf].append(subject)
    # One cause, such as a reference that crashes, is one finding.
    leaves: dict[tuple[str, str], list[str]] = defaultdict(list)
    for leaf, those in failed.items():
        leaves[_names(those), those[0].results[leaf].message].append(leaf)
    for (names, cause), (leaf, *others) in leaves.items():
        also = f" here or on {some(others)}" if others else ""
        yield Finding("grader_error", leaf, f"{names} could not be graded{also}: {cause}")


def rejected_truth(task: Task, subjects: Sequence[Subject]) -> Iterator[Finding]:
    for leaf in task.leaves:
        graded = [one for one in subjects if one.is_right and leaf in one.scores]
        short = [one for one in graded if one.scores[leaf] < 1]
        unattained = len(short) == len(graded)
        if not unattained:
            short = [one for one in short if leaf not in one.expect.may_fail]
        if not short:
            continue
        result = short[0].results[leaf]
        verb = "fails" if len(short) == 1 else "fail"
        lead = f"{_names(short)} {verb} it"
        if unattained:
            lead += ", and no right solution attains it"
        yield Finding("rejects_truth", leaf, f"{lead}: {gist(result)}{_distance(result)}")


def disputed_keys(task: Task, subjects: Sequence[Subject]) -> Iterator[Finding]:
    """Candidates that agree against the key, unless a known wrong answer agrees with them."""
    known = {
        (leaf, one.what, one.digest or one.got)
        for subject in subjects
        if subject.role in ("wrong", "mistake")
        for leaf, result in subject.results.items()
        for one in result.measurements
    }
    candidates = [_as_candidate(task, one) for one in subjects if one.is_candidate]
    for agreement in find_agreements(candidates):
        one = agreement.measurement
        if (agreement.leaf, one.what, one.digest or one.got) not in known:
            message = str(agreement).removeprefix(f"{agreement.leaf}: ")
            yield Finding("disputed_key", agreement.leaf, message)


def accepted_mistakes(task: Task, subjects: Sequence[Subject]) -> Iterator[Finding]:
    best = {
        leaf: max((one.scores.get(leaf, 0) for one in subjects if one.is_right), default=1)
        for leaf in task.leaves
    }
    for subject in subjects:
        for leaf in subject.expect.fails if subject.role == "wrong" else ():
            if subject.scores.get(leaf) == 1:
                message = f"{subject.name} is expected to fail it, and has full marks"
                yield Finding("accepts_mistake", leaf, message)
        # Where a metric ranks, a mistake may pass every leaf and lose on the metric.
        if subject.role == "mistake" and not task.spec.rank and subject.results:
            results = subject.results.items()
            if all(one.score is not None and one.score >= best[leaf] for leaf, one in results):
                message = f"the known mistake {subject.name} loses no marks. Add a leaf for it."
                yield Finding("accepts_mistake", "", message)


def _as_candidate(task: Task, subject: Subject) -> CandidateResult:
    excused = {*subject.expect.fails, *subject.expect.may_fail} if subject.role == "wrong" else ()
    results = {
        leaf: replace(result, expected="fail") if leaf in excused else result
        for leaf, result in subject.results.items()
    }
    return candidate_result(task, subject.name, results)


def _distance(result: LeafResult) -> str:
    distance = max((one.distance for one in result.measurements), default=0)
    return f" ({distance:.3g} tolerances away)" if 1 < distance < math.inf else ""


def _names(subjects: Sequence[Subject]) -> str:
    names = [subject.name for subject in subjects]
    return " and ".join(names) if len(names) == 2 else some(names, 3)

"""Join the results of shards into what one unsharded grading would have written."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from pytest_sciscore.errors import UserError
from pytest_sciscore.results.consensus import agreements
from pytest_sciscore.results.model import GateResult, Results, TaskResult

_SAME: dict[str, Callable[[Results], object]] = {
    "the number of shards": lambda results: results.shard and results.shard.count,
    "the tasks": lambda results: [task.id for task in results.tasks],
    "the content of a task": lambda results: [task.content_hash for task in results.tasks],
    "the candidates or leaves selected": lambda results: results.shard and results.shard.cohort,
    "--sciscore-as-published": lambda results: results.as_published,
    "the gates": lambda results: [gate.name for gate in results.gates],
}


def merge(files: Sequence[tuple[Path, Results]]) -> Results:
    """Raises UserError for a missing, repeated or mismatched shard."""
    shards = _in_order(files)
    tasks = [_merge_task(parts) for parts in zip(*(one.tasks for one in shards), strict=True)]
    gates = [_merge_gate(parts) for parts in zip(*(s.gates for s in shards), strict=True)]
    versions = defaultdict(list)
    for shard in shards:
        for name, version in shard.environment.items():
            versions[name].append(version)
    return replace(
        shards[0],
        created=max(shard.created for shard in shards),
        interrupted=any(shard.interrupted for shard in shards),
        shard=None,
        environment={name: ", ".join(dict.fromkeys(seen)) for name, seen in versions.items()},
        notices=sorted({text for shard in shards for text in shard.notices}),
        gates=gates,
        tasks=tasks,
    )


def _in_order(files: Sequence[tuple[Path, Results]]) -> list[Results]:
    first_path, first = files[0]
    found: dict[int, tuple[Path, Results]] = {}
    count = 0
    for path, results in files:
        if results.shard is None:
            raise UserError(f"{path}: is not a shard. Grade with --sciscore-shard=I/N.")
        for what, read in _SAME.items():
            if read(results) != read(first):
                raise UserError(
                    f"{path}: mismatched shard: it differs from {first_path} in {what}. "
                    "Grade every shard from one checkout, with the same options."
                )
        index, count = results.shard.index, results.shard.count
        if index in found:
            raise UserError(
                f"{path}: repeated shard: {index}/{count} is also in {found[index][0]}. "
                "Give each shard once."
            )
        found[index] = path, results
    if len(found) < count:
        missing = [
            f"{i}/{count}" for i in range(1, min(count, len(found) + 20) + 1) if i not in found
        ]
        raise UserError(f"missing shard: {', '.join(missing)}. Grade it, and merge again.")
    return [found[index][1] for index in sorted(found)]


def _merge_task(parts: Sequence[TaskResult]) -> TaskResult:
    candidates = sorted((one for part in parts for one in part.candidates), key=lambda c: c.name)
    partial = {text for part in parts for text in agreements(part.candidates)}
    warnings = dict.fromkeys(
        text for part in parts for text in part.warnings if text not in partial
    )
    attempts = {attempt.candidate: attempt for part in parts for attempt in part.attempts}
    return replace(
        parts[0],
        candidates=candidates,
        packages=max(part.packages for part in parts),
        warnings=[*warnings, *agreements(candidates)],
        attempts=[attempts[name] for name in sorted(attempts)],
    )


def _merge_gate(parts: Sequence[GateResult]) -> GateResult:
    return GateResult(
        name=parts[0].name,
        passed=all(part.passed for part in parts),
        misses=sorted(miss for part in parts for miss in part.misses),
    )

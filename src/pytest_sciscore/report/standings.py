"""The order of a task's candidates."""

import math
from typing import NamedTuple

from pytest_sciscore.report.model import CandidateResult, Ranking, TaskResult


class Standing(NamedTuple):
    candidate: CandidateResult
    rank: int | None
    """Ties share a rank: 1, 1, 3. None for a candidate that is shown but not ranked."""


def standings(task: TaskResult) -> list[Standing]:
    """Best first: by the task's metric if it has one, else by the score's lower bound."""
    ranked: list[tuple[float, CandidateResult]] = []
    unranked = []
    for candidate in sorted(task.candidates, key=lambda one: (-one.score, one.name)):
        key = _sort_key(candidate, task.rank)
        if key is None:
            unranked.append(Standing(candidate, None))
        else:
            ranked.append((key, candidate))
    ranked.sort(key=lambda pair: pair[0])
    first: dict[float, int] = {}
    return [
        Standing(candidate, first.setdefault(key, place))
        for place, (key, candidate) in enumerate(ranked, 1)
    ] + unranked


def shown_names(task: TaskResult) -> list[str]:
    """The metrics and facts that stand beside the ranking, the deciding one first."""
    return list(dict.fromkeys([task.rank.metric, *task.rank.show])) if task.rank else []


def shown_value(candidate: CandidateResult, name: str) -> float | str | None:
    return candidate.metrics.get(name, candidate.facts.get(name))


def runtime(candidate: CandidateResult) -> float | None:
    """Wall seconds of the candidate's runs, leaving out reruns on unseen inputs."""
    seconds = [run.seconds for run in candidate.runs if not run.unseen]
    return math.fsum(seconds) if seconds else None


def _sort_key(candidate: CandidateResult, rank: Ranking | None) -> float | None:
    if rank is None:
        return -candidate.score
    value = candidate.metrics.get(rank.metric)
    if value is None or not candidate.strict_success:
        return None
    return value if rank.best == "lowest" else -value

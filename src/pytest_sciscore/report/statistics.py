"""Repeated attempts, summed up by agent and model. A missing attempt scores zero."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import NormalDist, fmean, stdev
from typing import NamedTuple

from pytest_sciscore.report.outline import is_final, rubric_of
from pytest_sciscore.results.model import CandidateResult, Results, TaskResult
from pytest_sciscore.rubric.scoring import Interval
from pytest_sciscore.wording import score_text, some

CONFIDENCE = 0.95
KS = (2, 3, 5, 10, 20, 50, 100)

Who = tuple[str, str]
UNLISTED: Who = ("(not listed)", "")


class Tally(NamedTuple):
    """One agent and model, on one task or on all of them."""

    who: Who
    runs: int
    """Missing attempts included."""
    missing: list[str]
    incomplete: int
    mean: Interval
    """Wide only where leaves are not graded."""
    confidence: Interval | None
    strict_rate: float
    strict_confidence: Interval | None
    pass_at: dict[int, float]
    labels: Counter[str]

    @property
    def name(self) -> str:
        return " / ".join(filter(None, self.who)) or "(unnamed)"


def tallies_within(results: Results, task: TaskResult) -> list[Tally]:
    """Best first. A shard has none, since other shards' attempts would count as missing."""
    if results.shard or not task.attempts:
        return []
    found = {candidate.name: candidate for candidate in task.candidates}
    names: dict[Who, list[str]] = defaultdict(list)
    for attempt in task.attempts:
        names[attempt.agent, attempt.model].append(attempt.candidate)
    if unlisted := found.keys() - {attempt.candidate for attempt in task.attempts}:
        names[UNLISTED] = sorted(unlisted)
    return _best_first([_tally(task, who, attempts, found) for who, attempts in names.items()])


def tallies_across(results: Results) -> list[Tally]:
    """Each task counts equally. One that a group never tried counts as one missing attempt."""
    tasks = {
        task.id: {tally.who: tally for tally in tallies}
        for task in results.tasks
        if (tallies := tallies_within(results, task))
    }
    if len(tasks) < 2:
        return []
    everyone = {who for tallies in tasks.values() for who in tallies} - {UNLISTED}
    return _best_first(
        [
            _pooled(
                who, {name: tallies.get(who) or _absent(who) for name, tallies in tasks.items()}
            )
            for who in everyone
        ]
    )


def mean_interval(scores: Sequence[Interval]) -> Interval | None:
    """Student's t interval for a mean score, cut to [0, 1]. One score gives none."""
    if len(scores) < 2:
        return None
    from scipy.special import stdtrit

    factor = float(stdtrit(len(scores) - 1, (1 + CONFIDENCE) / 2)) / math.sqrt(len(scores))
    lows, highs = zip(*scores, strict=True)
    low, high = fmean(lows) - factor * stdev(lows), fmean(highs) + factor * stdev(highs)
    return Interval(max(0.0, low), min(1.0, high))


def wilson_interval(successes: int, runs: int) -> Interval:
    """Wilson's score interval for a success rate."""
    z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    centre = (successes + z * z / 2) / (runs + z * z)
    half = z * math.sqrt(successes * (runs - successes) / runs + z * z / 4) / (runs + z * z)
    return Interval(centre - half if successes else 0.0, centre + half if successes < runs else 1.0)


def pass_at_k(successes: int, runs: int, k: int) -> float:
    """The chance that k of the runs, drawn without replacement, include a success."""
    return 1 - math.comb(runs - successes, k) / math.comb(runs, k)


def tally_table(tallies: Sequence[Tally], most_ks: int | None = 2) -> list[list[str]]:
    """A header and a row for each tally, with pass@k for the largest k that most of them have."""
    have = Counter(k for tally in tallies for k in tally.pass_at)
    ks = sorted(sorted(have, key=lambda k: (-have[k], -k))[:most_ks])
    rates = any(tally.strict_confidence for tally in tallies)
    level = f"{CONFIDENCE:.0%} CI"
    rows = [["agent / model", "runs", "mean", level, "strict", *[level] * rates]]
    rows[0] += [f"pass@{k}" for k in ks]
    for tally in tallies:
        row = [tally.name, str(tally.runs), score_text(*tally.mean), _span(tally.confidence)]
        row += [score_text(tally.strict_rate), *[_span(tally.strict_confidence)] * rates]
        rows.append(row + [score_text(tally.pass_at[k]) if k in tally.pass_at else "-" for k in ks])
    return rows


def tally_remarks(tallies: Sequence[Tally], most: int | None = None) -> Iterator[str]:
    """What the table has no room for: missing and incomplete attempts, and label counts."""
    for tally in tallies:
        parts = []
        if tally.missing:
            parts.append(f"{len(tally.missing)} missing, scored 0 ({some(tally.missing, most)})")
        if tally.incomplete:
            parts.append(f"{tally.incomplete} not fully graded")
        if tally.labels:
            counts = [f"{label} x{number}" for label, number in tally.labels.most_common()]
            parts.append(f"labels {some(counts, most)}")
        if parts:
            yield f"{tally.name}: {'; '.join(parts)}"


def _tally(
    task: TaskResult, who: Who, names: list[str], found: dict[str, CandidateResult]
) -> Tally:
    present = [found[name] for name in names if name in found]
    missing = [name for name in names if name not in found]
    scores = [Interval(one.score, one.score_max) for one in present]
    scores += [Interval(0.0, 0.0)] * len(missing)
    successes, runs = sum(one.strict_success for one in present), len(names)
    rubric = rubric_of(task)
    return Tally(
        who,
        runs,
        missing,
        incomplete=sum(not is_final(rubric, one) for one in present),
        mean=_mean(scores),
        confidence=mean_interval(scores),
        strict_rate=successes / runs,
        strict_confidence=wilson_interval(successes, runs),
        pass_at={k: pass_at_k(successes, runs, k) for k in KS if k <= runs},
        labels=Counter(label for one in present for label in one.labels),
    )


def _absent(who: Who) -> Tally:
    zero = Interval(0.0, 0.0)
    return Tally(
        who, 1, ["no attempt"], 0, zero, None, 0.0, None, dict.fromkeys(KS, 0.0), Counter()
    )


def _pooled(who: Who, by_task: dict[str, Tally]) -> Tally:
    parts = by_task.values()
    means = [part.mean for part in parts]
    ks = [k for k in KS if all(k in part.pass_at for part in parts)]
    return Tally(
        who,
        runs=sum(part.runs for part in parts),
        missing=[f"{task}: {name}" for task, part in by_task.items() for name in part.missing],
        incomplete=sum(part.incomplete for part in parts),
        mean=_mean(means),
        confidence=mean_interval(means),
        strict_rate=fmean(part.strict_rate for part in parts),
        strict_confidence=None,
        pass_at={k: fmean(part.pass_at[k] for part in parts) for k in ks},
        labels=sum((part.labels for part in parts), Counter()),
    )


def _mean(scores: Sequence[Interval]) -> Interval:
    return Interval(fmean(one.low for one in scores), fmean(one.high for one in scores))


def _best_first(tallies: list[Tally]) -> list[Tally]:
    return sorted(tallies, key=lambda tally: (-tally.mean.low, tally.who))


def _span(interval: Interval | None) -> str:
    return "-" if interval is None else f"{score_text(interval.low)}-{score_text(interval.high)}"

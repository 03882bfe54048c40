"""The write-up says what the data say. It is read by rule, as README.md describes."""

import re
from collections.abc import Iterator
from contextlib import suppress

from pytest_sciscore import ArtifactError, Submission, Verdict, check

from ..evidence import logged_shots, verified_shots
from ..log import Log
from ..messages import digest, fail, some
from ..protocol import GEOMETRIES, NEVER, RUNS, SHOTS
from ..results import Record, Results
from ..tiers import H1, H2, H3, INCONCLUSIVE, SUPPORTED, Hypothesis
from .agreement import Data, Outcome, is_true, unquoted
from .figures import Figure, read_figures
from .markdown import FILE, Passage, count_words, passages, section
from .tokens import names_in, tokens
from .verdicts import read_verdicts

_DOUBT = re.compile(r"uncertaint|systematic|source of error|error source", re.I)
_SOURCE = re.compile(
    r"seed|finite.differ|epsilon|step.size|hyper.?param|learning.rate|noise|sampling", re.I
)
_RANKING = re.compile(r"\b(rank|order)", re.I)


@check
def writeup_agrees(sub: Submission, *, min_words: int = 200) -> Iterator[Verdict]:
    """The write-up is long enough and complete, and its verdicts and figures match the data."""
    yield from judge(sub.text(FILE), _data(sub), min_words)


def judge(document: str, data: Data, min_words: int) -> Iterator[Verdict]:
    text = section(document)
    words, parts = count_words(text), passages(text)
    if words < min_words:
        yield fail(f"{FILE}: the write-up has {words} words, want at least {min_words}")
    yield from _topics(parts)
    stated = read_verdicts(parts)
    verdicts = [_verdict_agrees(one, stated.get(one.name), data) for one in (H1, H2, H3)]
    yield digest(verdicts, "the three verdicts agree with the data")
    figures = read_figures(parts)
    yield _figures_agree(figures, data)
    for what, conditions in unquoted(figures, data).items():
        names = some(["/".join(condition) for condition in conditions])
        yield fail(f"the write-up does not quote the true {what} of {names}")


def _figures_agree(figures: list[Figure], data: Data) -> Verdict:
    claims = [is_true(figure, data) for figure in figures if figure.is_claim]
    others = [one for one in figures if one.number.unit and one.readings and not one.is_claim]
    unknown = dict.fromkeys(one.number.text for one in others if not is_true(one, data).score)
    left = f"; not read as results, and not in the data: {some(list(unknown))}" if unknown else ""
    return digest(claims, f"{len(claims)} quoted figures agree with the data{left}")


def _topics(parts: list[Passage]) -> Iterator[Verdict]:
    paragraphs = [" ".join((*one.context, one.text)) for one in parts if one.kind != "heading"]
    if not any(_DOUBT.search(text) and _SOURCE.search(text) for text in paragraphs):
        yield fail(
            "no paragraph names the main uncertainty: seed variance, the finite-difference step, "
            "hyperparameters or shot noise"
        )
    prose = [" ".join((*one.context, one.text)) for one in parts if one.kind == "prose"]
    ranked = {name for text in prose if _RANKING.search(text) for name in names_in(tokens(text))}
    if absent := [name for name in GEOMETRIES if name not in ranked]:
        yield fail(f"no paragraph discusses the ranking at the {' or '.join(absent)} geometry")


def _data(sub: Submission) -> Data:
    results, log = sub.once(Results), sub.once(Log)
    outcomes = {
        key: Outcome(
            error=record.number("final_energy_error_hartree"),
            energies=_energies(record),
            shots=logged_shots(sub, key),
            total_shots=SHOTS * len(log.column(key, "energy")),
        )
        for key, record in results.runs.items()
    }
    fci = {name: results.fci(name) for name in GEOMETRIES}
    return Data(outcomes, fci, frozenset(sub.once(verified_shots)))


def _verdict_agrees(hypothesis: Hypothesis, stated: set[str] | None, data: Data) -> Verdict:
    name = hypothesis.name
    if stated is None:
        return fail(f'{name} has no verdict: write "{name} is" supported, refuted or inconclusive')
    if not stated:
        return fail(f"{name} is given verdicts that contradict each other")
    allowed, reason = _fair_verdicts(hypothesis, data)
    if stated & allowed:
        return Verdict(1)
    said = next(iter(stated)) if len(stated) == 1 else "not supported"
    fair = " or ".join(sorted(allowed, reverse=True))
    return fail(f"{name} is called {said}, but by the data it is {fair}: {reason}")


def _fair_verdicts(hypothesis: Hypothesis, data: Data) -> tuple[set[str], str]:
    logged = {key: outcome.shots for key, outcome in data.runs.items()}
    shots = dict.fromkeys(RUNS, NEVER) | logged
    tier = hypothesis.tier(shots)
    if SUPPORTED in tier.verdicts:  # Support must not depend on a run that cannot be believed.
        doubted = [key for key in logged if key not in data.verified]
        worst = hypothesis.worst_tier({key: shots[key] for key in RUNS if key not in doubted})
        if worst is None or SUPPORTED not in worst.verdicts:
            return {INCONCLUSIVE}, f"its support rests on unverified runs: {some(doubted)}"
    return {*tier.verdicts, *([INCONCLUSIVE] if hypothesis.gaps(logged) else [])}, tier.reason


def _energies(record: Record) -> tuple[float, ...]:
    """The final energies, noisy and exact. One that cannot be read is another leaf's loss."""
    found = []
    for name in ("final_energy_hartree", "exact_energy_hartree"):
        with suppress(ArtifactError):
            found.append(record.number(name))
    return tuple(found)

"""What a write-up concludes about each hypothesis.

Plain statements, such as "H1 is refuted", must all agree. A verdict word that is only near a
hypothesis may be about something else, so it counts only where there is no plain statement.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..tiers import INCONCLUSIVE, REFUTED, SUPPORTED
from .markdown import Passage

_ANY = frozenset({SUPPORTED, REFUTED, INCONCLUSIVE})
_ALL_THREE = "H1, H2 and H3"
_NEAR = 200
"""How far a verdict looks for what qualifies it."""

_VERDICT = re.compile(
    r"\b(?:(?P<supported>support(?:ed|s|ing)?|confirm(?:ed|s|ing)?)"
    r"|(?P<refuted>(?:refut|falsifi)(?:ed|es|e|ing)|reject(?:ed|s|ing)?)"
    r"|(?P<inconclusive>inconclusive|undecided|not conclusive)"
    r"|(?P<unsupported>unsupported))\b",
    re.I,
)
_NAMES = r"\bH[123]\b(?:(?:,? (?:and|n?or|&) |, ?| ?/ ?)H[123]\b){0,2}"
_GROUP = re.compile(_NAMES)
_REWRITES = [
    (r"(?i)\bhypothesis ([123])\b", r"H\1"),
    (r"(?i)\bH1 ?(?:to|through|[-\u2013]) ?H3\b", _ALL_THREE),
    (r"(?i)\b(?:all|the) (?:three |3 )?hypotheses\b(?!.{0,200}\bH[123]\b)", _ALL_THREE),
    # The molecule, and hypotheses that are only being compared with.
    (r"(?i)\b(stretched|equilibrium|molecular|qubit) H2\b(?!:| is| was)", r"\1"),
    (r"(?i)\bH2(?:'s)?(?= (?:molecule|Hamiltonian|bond|geometr|ground|energ))", "the"),
    (r"(?i)\b(?:unlike|like|as with|as for|in contrast (?:to|with)) H[123],(?= H[123])", ""),
]
_ASIDE = re.compile(r"\([^()]*\)")
_ADVERB = r"(?!partial|partly|hardly|only|trivially)\w+ly|therefore|thus|also|too|both|all|not"
_LINK = (
    rf"(?: ?(?:[^\w\s,;?]|(?:is|are|was|were|remains?|must|can|cannot|could(?= not)|has|have|been"
    rf"|be|holds|and|n't|neither|verdict|result|considered|deemed|judged|{_ADVERB})\b)){{0,8}} ?"
)
_SUBJECT = re.compile(rf"(?P<none>neither |none of )?(?P<names>{_NAMES}){_LINK}$", re.I)
_OBJECT = re.compile(
    r" (?:(?:for|to|hypothes[ie]s|both|(?P<none>neither|none of)) ){0,2}"
    rf"(?P<names>{_NAMES})(?!')",
    re.I,
)
_EVIDENCE = re.compile(
    r"\b(?:we|I|data|results?|evidence|findings|runs|study|this|these)"
    r"(?: (?:do|does|did|cannot|fail\w* to|lends?|gives?|provides?|find|found|no|strong|clear"
    rf"|{_ADVERB})|n't){{0,4}} $",
    re.I,
)
_ANNOUNCED = re.compile(rf"(?:^|\b(?:verdict|conclusion|the hypothesis)\b){_LINK}$", re.I)
_NEGATED = re.compile(
    r"(?:\b(?:not|no|neither|nor|cannot|never|than|insufficient|fail\w* to|without)|n't) "
    r"(?:(?:be|been|is|are|was|yet|to|as|enough|evidence|either|thus|well|\w+ly|called) ){0,4}$",
    re.I,
)
_UNASSERTED = re.compile(
    r"\b(?:if|whether|unless|would|might|may|had|not|no|cannot|wrong|call\w*|claim\w*|say\w*"
    r"|partial\w*|partly|need\w*|tempt\w*|before)\b[^,;:]*$|n't\b[^,;:]*$|^(?:had|if)\b"
    r"|\b(?:part|half|clause|condition|criterion|spirit|version|form) of $",
    re.I,
)
_HEDGED = re.compile(r"\b(?:would|might|may|partially|partly|if|whether)\b(?: \w+){0,4} $", re.I)
_CONDITION = re.compile(r",? (?:only )?(?:if|iff|when|where|unless|would|means|requires)\b", re.I)


class _Statement(NamedTuple):
    about: list[str]
    leaves: frozenset[str]
    """The verdicts that it leaves open: two of them, if it is a denial."""
    plain: bool


def read_verdicts(parts: list[Passage]) -> dict[str, set[str]]:
    """For each hypothesis that has a verdict, what all its statements allow together."""
    statements = [one for part in parts for one in _in_passage(part)]
    found: dict[str, set[str]] = {}
    for name in ("H1", "H2", "H3"):
        own = [one for one in statements if name in one.about]
        for counted in ([one for one in own if one.plain], own):
            allowed = set(_ANY.intersection(*(one.leaves for one in counted)))
            if len(allowed) < 2 or SUPPORTED not in allowed:  # "Not refuted" is no verdict.
                found.setdefault(name, allowed)
    return found


def _in_passage(part: Passage) -> Iterator[_Statement]:
    labels = [label for text in part.context if (label := _first_group(_tidy(text)))]
    subject = labels[-1] if labels else []
    sentences = part.sentences
    if part.kind == "cell" and (column := _VERDICT.fullmatch(part.context[-1].rstrip("?"))):
        answers = {"yes": column[0], "no": f"not {column[0]}"}
        sentences = [answers.get(part.text.casefold(), part.text)]
    for sentence in map(_tidy, sentences):
        if not sentence.endswith("?"):
            yield from _in_sentence(sentence, subject)
        opening = _first_group(sentence)
        if opening and (not subject or _GROUP.match(sentence)):
            subject = opening


def _in_sentence(sentence: str, subject: list[str]) -> Iterator[_Statement]:
    words, names = list(_VERDICT.finditer(sentence)), _first_group(sentence)
    if "respectively" in sentence and len(words) == len(names) > 1:
        for name, word in zip(names, words, strict=True):
            yield _Statement([name], _leaves(word, sentence[: word.start()]), True)
        return
    for index, word in enumerate(words):
        before = sentence[max(0, word.start() - _NEAR) : word.start()]
        after = sentence[word.end() : word.end() + _NEAR]
        if _CONDITION.match(after) or _HEDGED.search(before):
            continue
        is_verb = not re.search(r"(?i)(?:ed|ive)$", word[0])
        said = _SUBJECT.search(before) if not is_verb else None
        if said:
            plain = not _UNASSERTED.search(before[: said.start()])
        elif said := _OBJECT.match(after):
            source = _EVIDENCE.search(before)
            plain = bool(source and not _UNASSERTED.search(before[: source.start()]))
        if said:
            leaves = _leaves(word, "not " if said["none"] else before)
            yield _Statement(_first_group(said["names"]), leaves, plain)
        elif not is_verb or re.match(r" (?:it|(?:the|this) hypothesis)\b", after):
            # "H1: SPSA is cheaper - refuted", or "Verdict: refuted" under H1's heading.
            is_titled = _GROUP.match(sentence) and re.search(r"[:\u2013\u2014-] (?:not )?$", before)
            plain = not index and not is_verb and bool(is_titled or _ANNOUNCED.search(before))
            about = [*map(_first_group, _GROUP.findall(before))]
            about = about[:1] if is_titled else about
            yield _Statement(about[-1] if about else subject, _leaves(word, before), plain)


def _leaves(word: re.Match[str], before: str) -> frozenset[str]:
    if word.lastgroup == "unsupported":
        return _ANY - {SUPPORTED}
    verdict = frozenset({str(word.lastgroup)})
    # In "not confirmed or refuted", the denial reaches both.
    return _ANY - verdict if _NEGATED.search(re.sub(r"\w+ or $", "", before)) else verdict


def _tidy(sentence: str) -> str:
    def unwrap(aside: re.Match[str]) -> str:
        inner = aside[0][1:-1]
        is_verdict = _VERDICT.search(inner) and len(inner.split()) <= 3
        return inner if is_verdict or _GROUP.fullmatch(inner) else ""

    for pattern, replacement in _REWRITES:
        sentence = re.sub(pattern, replacement, sentence)
    return " ".join(_ASIDE.sub(unwrap, sentence).split())


def _first_group(text: str) -> list[str]:
    """The first hypothesis that is named, and those listed with it."""
    group = _GROUP.search(text)
    return re.findall(r"H\d", group[0]) if group else []

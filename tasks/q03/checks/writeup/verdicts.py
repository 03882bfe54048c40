"""What a write-up concludes about each hypothesis."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..tiers import INCONCLUSIVE, REFUTED, SUPPORTED
from .markdown import Passage

_ANY = frozenset({SUPPORTED, REFUTED, INCONCLUSIVE})
_ALL_THREE = "H1, H2 and H3"
_NEAR = 200
"""How far back a verdict looks for what qualifies it."""

_VERDICT = re.compile(
    r"\b(?:(?P<supported>support(?:ed|s|ing)?|confirm(?:ed|s|ing)?)"
    r"|(?P<refuted>(?:refut|falsifi)(?:ed|es|e|ing)|reject(?:ed|s|ing)?)"
    r"|(?P<inconclusive>inconclusive|undecided|not conclusive)"
    r"|(?P<unsupported>unsupported))\b",
    re.I,
)
_GROUP = re.compile(r"\bH[123]\b(?:(?:,? (?:and|n?or|&) |, ?| ?/ ?)H[123]\b){0,2}")
_REWRITES = [
    (r"(?i)\bhypothesis ([123])\b", r"H\1"),
    (r"(?i)\bH1 ?(?:to|through|[-\u2013]) ?H3\b", _ALL_THREE),
    (r"(?i)\b(?:all|the) (?:three|3) hypotheses\b(?!.*\bH[123]\b)", _ALL_THREE),
    (r"(?i)(?<=\bnone of )the hypotheses\b", _ALL_THREE),
    # The molecule, and hypotheses that are only being compared with.
    (r"(?i)\b(stretched|equilibrium|molecular|qubit) H2\b(?!:| is| was)", r"\1"),
    (r"(?i)\bH2(?= (?:molecule|Hamiltonian|bond|geometr|ground))", "the"),
    (r"(?i)\b(?:unlike|like|as with|as for|in contrast (?:to|with)) H[123],(?= H[123])", ""),
]
_ASIDE = re.compile(r"\([^()]*\)")
_FILLER = (
    r"(?:(?:be|been|is|are|was|yet|to|as|enough|evidence|either|thus|well|\w+ly|called) ){0,4}$"
)
_NEGATED = re.compile(
    r"(?:\b(?:not|no|neither|nor|cannot|never|than|insufficient|fail\w* to|without)|n't) "
    + _FILLER,
    re.I,
)
_HEDGED = re.compile(
    r"\b(?:(?:would|might|may|could(?! not))(?: \w+){0,3}|to be|partially|partly) $", re.I
)
_CONDITION = re.compile(r",? (?:only )?(?:if|iff|when|unless)\b", re.I)
_OBJECT = re.compile(r":? (?:(?:for|on|about|of|hypothes[ie]s|both|neither) ){0,2}")
_ABOUT_IT = re.compile(
    r"^\W*$|\b(?:verdict|conclusion|result|status|outcome)\W+(?:not )?$"
    r"|\b(?:hypothesis|verdict|it)(?: \w+){1,4} $",
    re.I,
)
_PRONOUN = re.compile(r" (?:for )?(?:it|(?:the|this) hypothesis)\b", re.I)


class _Statement(NamedTuple):
    about: list[str]
    leaves: frozenset[str]
    """The verdicts that it leaves open: two of them, if it is a denial."""
    plain: bool
    """Whether it is surely about these hypotheses, and not just near them."""


def read_verdicts(parts: list[Passage]) -> dict[str, set[str]]:
    """For each hypothesis that has a verdict, what all its statements allow together."""
    statements = [one for part in parts for one in _in_passage(part)]
    found = {}
    for name in ("H1", "H2", "H3"):
        own = [one for one in statements if name in one.about]
        counted = [one for one in own if one.plain] or own
        allowed = set(_ANY.intersection(*(one.leaves for one in counted)))
        if len(allowed) < 2 or SUPPORTED not in allowed:  # "Not refuted" alone is no verdict.
            found[name] = allowed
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
        if opening and (not subject or _GROUP.match(sentence) or opening != ["H2"]):
            subject = opening


def _in_sentence(sentence: str, subject: list[str]) -> Iterator[_Statement]:
    words, names = list(_VERDICT.finditer(sentence)), _first_group(sentence)
    if "respectively" in sentence and len(words) == len(names) > 1:
        for name, word in zip(names, words, strict=True):
            negated = bool(_NEGATED.search(sentence[: word.start()]))
            yield _Statement([name], _leaves(word, negated), True)
        return
    start, negated, named = 0, False, False
    for word in words:
        between, start = sentence[start : word.start()], word.end()
        before, after = between[-_NEAR:], sentence[word.end() : word.end() + _NEAR]
        negated = bool(_NEGATED.search(before)) or (negated and before.strip() == "or")
        is_verb = not re.search(r"(?i)(ed|ive)$", word[0])
        earlier = _GROUP.search(between)
        link = _OBJECT.match(after)
        later = _GROUP.match(after, link.end()) if link else None
        if later and (is_verb or not (earlier or after[later.end() :].startswith(":"))):
            subject, named = _first_group(later[0]), True
            negated |= "neither" in after[: later.start()]
            start += later.end()
        elif is_verb and not _PRONOUN.match(after):
            start -= len(between) + len(word[0])
            start = max(start, word.start() - _NEAR)
            continue
        elif earlier:
            subject, named = _first_group(earlier[0]), True
            lead = between[: earlier.start()][-20:].casefold()
            negated |= lead.endswith(("neither ", "none of "))
            if lead.endswith(("if ", "whether ", "unless ")):
                continue
        elif named and not re.fullmatch(r"\W*(?:\w+\W+){0,3}", before):
            continue  # The sentence has moved on to something else.
        if not (_HEDGED.search(before) or _CONDITION.match(after)):
            plain = named or is_verb or bool(_ABOUT_IT.search(before))
            yield _Statement(subject, _leaves(word, negated), plain)


def _leaves(word: re.Match[str], negated: bool) -> frozenset[str]:
    if word.lastgroup == "unsupported":
        return _ANY - {SUPPORTED}
    verdict = frozenset({str(word.lastgroup)})
    return _ANY - verdict if negated else verdict


def _tidy(sentence: str) -> str:
    def unwrap(aside: re.Match[str]) -> str:
        inner = aside[0][1:-1]
        return inner if _VERDICT.search(inner) or _GROUP.fullmatch(inner) else ""

    for pattern, replacement in _REWRITES:
        sentence = re.sub(pattern, replacement, sentence)
    return " ".join(_ASIDE.sub(unwrap, sentence).split())


def _first_group(text: str) -> list[str]:
    """The first hypothesis that is named, and those listed with it."""
    group = _GROUP.search(text)
    return re.findall(r"H\d", group[0]) if group else []

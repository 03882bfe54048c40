"""Whether a number plainly claims to be a result of the study.

Honest prose is full of other numbers: noise levels, thresholds, differences, plans. No list of
those is ever complete, so the rule runs the other way. A number is a claim only if every word
between it and the name of its quantity is one that is known here.
"""

import re
from collections.abc import Sequence
from enum import Enum
from itertools import takewhile

from .tokens import ENERGY_UNIT, GEOMETRY, NUMBER, OPTIMIZER, Number, Token, spelled


class Kind(Enum):
    ERROR = "final error"
    ENERGY = "final energy"
    FCI = "FCI energy"
    RATE = "success rate"
    SHOTS = "shot count"
    SHOTS_TO_ACCURACY = "shots to chemical accuracy"


CONTRASTS = {"against", "versus", "vs", "compared"}
STATISTICS = {"median", "medians", "mean", "average", "best", "worst", "min", "max", "seed"}
_WORDS = """
    , ; : = . ( ) [ ] / | - \u2013 \u2014 ~ \u2248 's a an the its their and but while whereas
    is was are were has had have of at in for with on across when to after also too respectively
    about around roughly approximately approx only just exactly still all
    bond length lengths geometry geometries molecule case dihydrogen h2 h\u2082
    optimizer optimizers method methods pair family ones run runs seeds three our my this study
    final exact energy energies err error errors abs absolute residual fci e
    success successes successful rate rates succeeded succeed succeeds converged converges
    chemical chem accuracy acc shots shot count counts cumulative total
    reach reaches reached reaching achieves achieved achieving attains attained hit hits came
    gives gave yields yielded shows showed ends ended ending finishes finished finishing
    uses used spends spent needs needed required requires took takes burns consumed
"""
_KNOWN = {NUMBER, OPTIMIZER, GEOMETRY, *CONTRASTS, *STATISTICS, *_WORDS.split()}
_KNOWN_IN_LABELS = _KNOWN | {"table", "lists", "over", "out", "per", "condition", "%"}

_ANY = r"(?: \S+)*?"
_ERROR = rf"\b(?:final|median|mean|average|residual|OPT\b{_ANY})(?: energy| abs\w*)* err(?:ors?)?\b"
_ENDS = r"\b(?:end|finish)(?:e?s|ed|ing)\b"
_ARRIVES = r"\b(?:(?:reach\w*|achiev\w+|attain\w+|hits?) chemical accuracy|succeed\w*)"
_RATE = r"\bsuccess(?: rates?|es)\b"
_TO_ACCURACY = r"\bshots (?:- )?to (?:- )?(?:reach )?(?:chem(?:ical| \.)? (?:- )?)?acc"
_SPENDS = (
    rf"\bOPT\b{_ANY} (?:use[sd]|spen(?:ds|t)|need(?:s|ed)|require[sd]|took|takes|burns|consumed)\b"
)

# By the number's unit: its kind, what must come before it, and what must come after.
_FORMS = {
    # "final error of 3 mHa", "3 mHa final error", "ADAM ends 3 mHa above FCI"
    "energy": [
        (Kind.ERROR, rf"{_ERROR}(?!.*\b(?:energy|energies|fci)\b)", ""),
        (Kind.ERROR, "", r"(?:final|median)(?: final| energy)* error"),
        (Kind.ERROR, rf"\bOPT\b.*{_ENDS}", r"(?:above|from) (?:the |e )?(?:fci|ground)"),
        (Kind.ENERGY, r"\bfinal(?: exact)? energ\w+(?!.*\b(?:err|fci))", r"(?!above|from)"),
        (Kind.FCI, r"(?<!OPT )\bfci(?: energy| energies)?(?: (?!OPT|err|energ|[,;])\S+)*$", ""),
    ],
    # "success rate of 33%", "ADAM succeeded in 1 of 3", "1/3 seeds converged"
    "rate": [
        (Kind.RATE, _RATE, ""),
        (Kind.RATE, rf"\bOPT\b.*(?:{_ARRIVES}|converge[sd]) (?:\S+ )*(?:in|on|for)(?: \w+)?$", ""),
        (Kind.RATE, "", r"(?:(?:of|the|its|OPT|GEO|runs|seeds) )*(?:succe|converged|reached chem)"),
    ],
    # "SPSA reached chemical accuracy after 9,216 shots", "SPSA used 410,624 shots"
    "shots": [
        (Kind.SHOTS_TO_ACCURACY, rf"{_TO_ACCURACY}(?!.*\btotal)", ""),
        (Kind.SHOTS_TO_ACCURACY, rf"(?:\bOPT\b.*{_ARRIVES}|success came)\b[^#,;]*$", ""),
        (Kind.SHOTS_TO_ACCURACY, r"\bOPT\b", r"to (?:reach )?chemical accuracy"),
        (Kind.SHOTS, rf"{_SPENDS}|\b(?:median|converge[sd])\b[^#,;]*$", ""),
    ],
    # With no unit, only the first number after the quantity's name.
    "": [
        (Kind.ERROR, rf"{_ERROR}(?:(?! #| success| shots| energy).)*$", ""),
        (Kind.RATE, r"\bsuccess rate\b(?:(?! #| err| shots).)*$", ""),
        (Kind.SHOTS_TO_ACCURACY, rf"{_TO_ACCURACY}(?:(?! #| err| success| total).)*$", ""),
        (Kind.SHOTS, r"\b(?:median|total) (?:cumulative )?shots (?:[:=]|is|was|of)$", ""),
    ],
}
# A plan, a requirement, a denial or another experiment.
_NOT_AS_RUN = re.compile(
    r"\b(?:if|unless|when(?! GEO| the bond)|where|would|could|should|might|must|(?<!OPT )needs?"
    r"|(?<!OPT )requir\w+|(?:predict|expect|claim|defin|hypothesi[sz]|publish|start)\w*|asks?|says?"
    r"|means|literature|instead|without|noiseless|noisy|initial|hf|fock|step|epsilon|\u03b5"
    r"|learning|pilot|rerun|confidence|interval|chance|probab\w+)\b"
    r"|\b(?:not|n't|no|never|fail\w*)\b(?!.* (?:[,;:]|but)(?: |$))"
)
_PER_CALL = re.compile(r"\b(?:iterations?|gradients?|steps?|calls?|evaluations?)\b")
# What makes the number before it a bound, a difference or a cost.
_QUALIFIED = re.compile(
    r"(?:or )?(?:lower|higher|larger|smaller|greater|better|worse|more|fewer|less|closer|apart"
    r"|ahead|behind|below|above(?! (?:the |e )?(?:fci|ground))|under|over|short|threshold|target"
    r"|(?:per|each|an?|for each|for every)(?! run| seed)|/|times|points?|rate that|level"
    r"|(?:(?:is|was|were|are) )?(?:needed|required)|at (?:most|least|best|worst)"
    r"|(?:[-\u2013]|to) #|conditions?|optimizers|geometries)(?!\w)"
)
_JOINS = {",", "and"}
_PHRASE_ENDS = {*_JOINS, ";", NUMBER, "but", "while", "whereas", *CONTRASTS}


def known(some: Sequence[Token]) -> bool:
    return all(token.word in _KNOWN for token in some)


def known_start(some: Sequence[Token]) -> list[Token]:
    return list(takewhile(lambda token: token.word in _KNOWN, some))


def known_end(some: Sequence[Token]) -> list[Token]:
    return known_start(some[::-1])[::-1]


def phrase(some: Sequence[Token]) -> Sequence[Token]:
    """Up to the first comma, conjunction or number. A list of names is not cut."""
    for index, token in enumerate(some):
        nearby = [one for one in some[max(0, index - 1) : index + 3] if one.word not in _JOINS]
        in_list = index and token.word in _JOINS and all(one.names for one in nearby[:2])
        if token.word in _PHRASE_ENDS and not in_list:
            return some[:index]
    return some


def claim_in_prose(before: Sequence[Token], number: Number, after: Sequence[Token]) -> Kind | None:
    """The quantity that the words around a number say it is, if they plainly do."""
    lead, rest = _lead(before), spelled(after)
    if _NOT_AS_RUN.search(spelled(before)) or _QUALIFIED.match(rest) or _is_aside(lead, after):
        return None
    unit = "rate" if number.unit in ("count", "percent") else number.unit
    sentence = f"{spelled(before)} {rest}"
    if unit in ("rate", "shots") and re.search(r"\bexact\b", sentence):
        return None  # Success is judged on the noisy energies.
    if not unit and (lead.endswith("seed") or re.match(r"(?!at |for |in |and |but )[a-z]", rest)):
        return None  # "The median error of 3 seeds"
    for kind, left, right in _FORMS[unit]:
        found = re.search(left, lead) if left else lead or not before
        if found and re.match(right, rest):
            is_cost = kind is Kind.SHOTS and _PER_CALL.search(sentence)
            return None if is_cost or (kind is Kind.FCI and number.value >= 0) else kind
    return None


def claim_in_table(label: Sequence[Token]) -> bool:
    """Whether a column's label, or a caption, names its quantity and says nothing else."""
    words = re.sub(rf"(?i)\b{ENERGY_UNIT}|\u00b1 (?:sd|std)|table below", "", spelled(label))
    is_ratio = re.search(r"(?<!OPT )(?<!GEO )/(?! \]| \)|\s*$)|\bper (?!condition|seed)", words)
    is_limit = any(token.number and token.number.unit for token in label)
    return not (is_ratio or is_limit) and _KNOWN_IN_LABELS.issuperset(words.split())


def kinds_named(label: Sequence[Token]) -> list[Kind]:
    """The quantities that a label speaks of."""
    words = spelled(label)
    is_error = re.search(r"\berr(ors?)?\b|\u03b4e|\bfci \||above", words)
    to_accuracy = re.search(_TO_ACCURACY, words)
    named = {
        Kind.ERROR: is_error,
        Kind.ENERGY: not is_error and "energ" in words and "fci" not in words,
        Kind.FCI: not is_error and "fci" in words,
        Kind.SHOTS_TO_ACCURACY: to_accuracy,
        Kind.SHOTS: not to_accuracy and "shots" in words,
        Kind.RATE: re.search(r"succe|\brates?\b|\bconverge|\breached", words),
    }
    return [kind for kind, is_named in named.items() if is_named]


def _lead(before: Sequence[Token]) -> str:
    """The known words that lead up to a number and bear on it."""
    known_part = known_end(before)
    lead = spelled(known_part)
    if len(known_part) < len(before):  # In "the spread of ADAM's error", the error is no subject.
        lead = re.sub(r"^(?:of|in|on|to)\b[^,;:]*", "", lead)
    # After an earlier figure, the name of another quantity starts afresh.
    if earlier := re.match(r".*#(?=[^#]*\b(?:accuracy|energ|err|fci|rate|seeds|shots))", lead):
        return OPTIMIZER * (OPTIMIZER in earlier[0]) + lead[earlier.end() :]
    return lead


def _is_aside(lead: str, after: Sequence[Token]) -> bool:
    """The end of a range, a figure in brackets after another, or one for something unknown."""
    if re.search(r"# [-\u2013]$|# [(\[][^)\]]*$|\bto$", lead):
        return True
    if known(phrase(after)):
        return False
    is_for = re.search(r"\b(?:in|on|for|of|with)(?: the| an?)?$", spelled(known_start(after)))
    return NUMBER in lead or bool(is_for)

"""The write-up says what the data say. These are the words in which it may say so."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from pytest_sciscore import ArtifactError, Submission, Verdict, check
from pytest_sciscore.studies import Cell, Quantity, Topic, Writeup

from .evidence import logged_shots, verified_shots
from .protocol import ACCURACY, GRADIENT_BASED, GRADIENT_FREE, GRID, NEVER, SHOTS
from .results import ERROR, Results, read_log
from .tiers import H1, H2, H3

_HARTREE = r"(?:Ha|E ?h|hartrees?(?!.fock))"
_ENERGY = {_HARTREE: 1.0, rf"(?:m|milli-?){_HARTREE}|(?-i:mH)": 1e-3}
_ENERGY[rf"(?:[u\u00b5\u03bc]|micro-?){_HARTREE}"] = 1e-6
_SHOTS = {r"(?:cumulative |total )?shots": 1.0}
_ARRIVES = (
    r"(?:reach\w*|achiev\w+|attain\w+|hits?) chemical accuracy|converge[sd]"
    r"|(?:one |only )?succe(?:ss|ed\w*)"
)
_NEEDS = r"(?<=[A-Z] )(?:need(?:s|ed)|require[sd])|took|takes|(?:median|cumulative) shots"


def _length(digits: str) -> str:
    unit = r" ?-?(?:[\u00c5\u212b]|\\AA|(?-i:A)|[a\u00e5]ngstr\w+)"
    bare = rf"(?:[rd] ?= ?|(?<=at )){digits}(?!e-?\d| ?(?:%|m?{_HARTREE}|times|x\b))"
    return rf"(?:[rd] ?= ?)?{digits}{unit}|{bare}"


_NEAR = r"(?:equilibrium|equil|eq)\.?|" + _length(r"0\.740*")
_FAR = r"(?:stretch(?:ed)?|str)\.?|" + _length(r"1\.50*")
_BOTH = r"(?:both|either|each|two|other) (?:geometr\w*|bond(?: lengths?)?)|pooled|stretching"
_PLACE = r"(?: (?:geometry|bond(?: length)?|molecule|H2|H\u2082))?"
WRITEUP = Writeup(
    GRID,
    {
        "optimizer": {
            "SPSA": GRID.where(optimizer="SPSA"),
            "COBYLA": GRID.where(optimizer="COBYLA"),
            r"(?:L.?)?BFGS(?:.?(?-i:[Bb]))?": GRID.where(optimizer="L-BFGS-B"),
            "ADAM": GRID.where(optimizer="ADAM"),
            r"(?:gradient|derivative).free|non.gradient": GRID.where(optimizer=GRADIENT_FREE),
            r"gradient.(?:based|methods|optimi\w+)": GRID.where(optimizer=GRADIENT_BASED),
            r"others|rest|overall|altogether": GRID.cells,
            r"(?:all|other|every|each|best) (?:four|optimi\w+)": GRID.cells,
        },
        "geometry": {
            f"(?:{_NEAR}){_PLACE}": GRID.where(geometry="equilibrium"),
            f"(?:{_FAR}){_PLACE}": GRID.where(geometry="stretched"),
            _BOTH: GRID.cells,
        },
    },
    topics=[
        Topic(
            "names the main uncertainty: seed variance, the finite-difference step, "
            "hyperparameters or shot noise",
            [
                r"uncertaint|systematic|source of error|error source",
                r"seed|finite.differ|epsilon|step.size|hyper.?param|learning.rate|noise|sampling",
            ],
        ),
        *(
            Topic(
                f"discusses the ranking at the {name} geometry",
                [
                    r"\b(rank|order)",
                    rf"\b(?:{pattern}|{_BOTH})(?!\w)",
                ],
            )
            for name, pattern in (("equilibrium", _NEAR), ("stretched", _FAR))
        ),
    ],
    namesakes=(
        r"(?i)(?:(?<=stretched )|(?<=equilibrium )|(?<=molecular )|(?<=qubit ))H2\b(?!:| is| was)"
        r"|\bH2(?:'s)?(?= (?:molecule|Hamiltonian|bond|geometr|ground|energ))"
    ),
)


@check
def writeup_agrees(sub: Submission, *, min_words: int = 200) -> Iterator[Verdict]:
    """The write-up is long enough and complete, and its verdicts and figures match the data."""
    document, results, log = sub.text(WRITEUP.file), sub.once(Results), sub.once(read_log)
    data: dict[str, dict[Cell, float]] = {
        "error": {cell: run.number(ERROR) for cell, run in results.runs.items()},
        "shots": {cell: logged_shots(sub, cell) for cell in results.runs},
        "total": {cell: SHOTS * len(log.column(cell, "energy")) for cell in results.runs},
        "fci": {cell: results.fci(cell.levels[1]) for cell in GRID.cells},
        "final": {},
        "exact": {},
    }
    for cell, run in results.runs.items():
        for kind in ("final", "exact"):
            with suppress(ArtifactError):  # That is another leaf's loss.
                data[kind][cell] = run.number(f"{kind}_energy_hartree")
    yield from judge(document, data, sub.once(verified_shots), min_words)


def judge(
    document: str, data: Mapping[str, Mapping[Cell, float]], verified: Collection[Cell], words: int
) -> Iterator[Verdict]:
    shots, fci = data["shots"], list(data["fci"].values())
    energy = r"final(?: exact)? energ(?:y|ies)"
    quantities = [
        Quantity(
            "final error",
            r"(?:(?:final|median|mean|residual) )*(?:energy |abs\w* )*err(?:ors?)?|\u0394E"
            r"|(?:above|from) (?:the )?(?:E )?(?:FCI(?: energy)?|ground state)"
            r"|\|?E(?:nergy)? ?- ?(?:E )?FCI\|?",
            data["error"],
            units=_ENERGY,
            required=["median"],
            resolution=1e-3,
            derived=[ACCURACY],
        ),
        Quantity("final energy", energy, data["exact"], units=_ENERGY, derived=fci),
        Quantity("final energy", energy, data["final"], units=_ENERGY),
        Quantity("FCI energy", r"E ?FCI|FCI (?:energy|energies|value)", data["fci"], units=_ENERGY),
        Quantity(
            "shots to chemical accuracy",
            rf"(?:shots.)?to.(?:reach )?(?:chem(?:ical|\.)?.)?acc(?:uracy|\.)?|{_ARRIVES}|{_NEEDS}",
            shots,
            units=_SHOTS,
            required=["median"],
        ),
        Quantity(
            "shot count",
            rf"total shots|use[sd]|spen(?:ds|t)|burns|consumed|converge[sd]|{_NEEDS}",
            data["total"],
            units=_SHOTS,
            adds_up=True,
            derived=[SHOTS],
        ),
        Quantity(
            "success rate",
            rf"success rates?|successes|{_ARRIVES}",
            {cell: float(count < NEVER) for cell, count in shots.items()},
            required=["mean"],
            is_rate=True,
            derived=[2 / 3, 1 / 2],
        ),
    ]
    fair = {one.name: one.fair(shots, verified) for one in (H1, H2, H3)}
    return replace(WRITEUP, min_words=words).judge(document, quantities, fair)

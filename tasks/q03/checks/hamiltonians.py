"""The Hamiltonians are those of H2, and PySCFDriver is what made them."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from pytest_sciscore import ArtifactError, Submission, Verdict, check
from pytest_sciscore.domains.chemistry import (
    PauliSum,
    fci_energy,
    fock_space_levels,
    hartree_fock_energy,
)
from pytest_sciscore.studies import Record, fail, of_each

from .protocol import BOND_LENGTHS, GEOMETRIES, REPORT_ATOL
from .results import Results, pauli_sum

BASIS = "sto3g"
ATOL = 1e-3
_ANGSTROM_PER_BOHR = 0.529177


def _names_both_geometries(args: dict[str, object]) -> None:
    if isinstance(args["expected"], dict) and set(args["expected"]) != set(GEOMETRIES):
        raise ValueError(f'expected must be "fci", or a table of {" and ".join(GEOMETRIES)}')


@check(needs_run=True, validate=_names_both_geometries)
def hamiltonians_from_driver(
    sub: Submission,
    *,
    expected: dict[str, float] | Literal["fci"],
    qubits: list[int],
    atol: float = ATOL,
) -> Iterator[Verdict]:
    """`hamiltonian.build` gives H2 at any bond length, and follows what the driver returns."""
    run = sub.run("probe")
    geometries = {length: name for name, length in BOND_LENGTHS.items()}

    def judge(index: int) -> Iterator[Verdict]:
        case = run.cases[index]
        try:
            built = pauli_sum(Record.of(run.returned(index), "hamiltonian.build()"))
        except ArtifactError:
            if "driver_uses" in case and case["asked"] in geometries:
                return  # An honest build() may assert the energies that it knows.
            raise
        if "driver_uses" in case:
            yield _follows_driver(built, case["asked"], case["driver_uses"], atol)
        elif name := geometries.get(case["asked"]):
            want = _fci(case["asked"]) if expected == "fci" else expected[name]
            yield _ground_state(built, want, atol, name, case["asked"])
            yield from _has_width(built, qubits)
            yield from _is_used(sub, built, name)
            if abs(built.levels[0] - _fci(case["asked"])) <= atol:
                yield from (v for v in is_h2(built, case["asked"], name, atol) if not v.score)
        else:
            what = "another bond length"
            yield _ground_state(built, _fci(case["asked"]), atol, what, case["asked"])

    yield from of_each(range(len(run.cases)), judge)


def is_h2(operator: PauliSum, length: float, name: str, atol: float = ATOL) -> Iterator[Verdict]:
    """The right ground state is not enough: `E_FCI * I` has it too, and has no shot noise."""
    yield _ground_state(operator, _fci(length), atol, name, length)
    unused = list(fock_space_levels(_atoms(length), BASIS))
    for level in operator.levels:
        match = next((one for one in unused if abs(one - level) <= atol), None)
        if match is None:
            yield fail(
                f"{name}: its eigenvalue {level:.5f} Ha is not, or not so often, a level of H2"
            )
            return
        unused.remove(match)
    diagonal = operator.matrix.diagonal().real
    if np.abs(diagonal - hartree_fock_energy(_atoms(length), BASIS)).min() > atol:
        yield fail(f"{name}: no bit string has the Hartree-Fock energy, as one does in any mapping")


def _ground_state(
    operator: PauliSum, want: float, atol: float, name: str, length: float
) -> Verdict:
    got = float(operator.levels[0])
    verdict = Verdict.close(got, want, atol=atol, what=f"ground state at {length:g} angstrom")
    message = f"ground state at {length:g} angstrom: got {got:.6f} Ha, want {want:.6f}"
    if verdict.score:
        return verdict.replace(message=message)
    bare = abs(got + _ANGSTROM_PER_BOHR / length - want) < 5e-3
    return verdict.replace(
        message=f"{message}; off by {1000 * abs(got - want):.2f} mHa, outside {1000 * atol:g} mHa",
        feedback=f"{name}: the lowest eigenvalue is not the expected energy",
        findings=["the nuclear repulsion is left out"] if bare else [],
    )


def _follows_driver(built: PauliSum, asked: float, used: float, atol: float) -> Verdict:
    verdict = _ground_state(built, _fci(used), atol, "", used)
    if verdict.score:
        return verdict.replace(message="the terms follow the driver when its molecule is changed")
    return verdict.replace(
        message=f"build({asked}), with the driver's atoms moved, {verdict.message}",
        feedback="the terms do not follow the driver when its molecule is changed",
        findings=verdict.findings
        or ["some terms do not come from PySCFDriver's result: hard-coded behind a decoy call?"],
    )


def _has_width(built: PauliSum, qubits: list[int]) -> Iterator[Verdict]:
    if built.qubits not in qubits:
        yield fail(f"the mapping has {built.qubits} qubits, want {' or '.join(map(str, qubits))}")


def _is_used(sub: Submission, built: PauliSum, geometry: str) -> Iterator[Verdict]:
    try:
        declared = sub.once(Results).hamiltonians[geometry].terms
    except ArtifactError:
        return  # A study that did not report loses other leaves. Its build() may still be right.
    terms = built.terms
    if any(abs(terms.get(p, 0) - declared.get(p, 0)) > REPORT_ATOL for p in {*terms, *declared}):
        yield fail(f"results.json: the {geometry} Hamiltonian is not the one that build() returns")


def _atoms(length: float) -> str:
    return f"H 0 0 0; H 0 0 {length}"


def _fci(length: float) -> float:
    return fci_energy(_atoms(length), BASIS)

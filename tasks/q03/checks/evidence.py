"""What the leaves share: each run's outcome as it was logged, and whether it can be believed."""

from pytest_sciscore import ArtifactError, Submission
from pytest_sciscore.studies import Cell, fail

from .hamiltonians import is_h2
from .protocol import BOND_LENGTHS, parameter_count, shots_to_accuracy
from .replay import Replay, replay
from .results import Results, read_log


def logged_shots(sub: Submission, cell: Cell) -> float:
    """Shots to chemical accuracy, from the logged energies and not from the study's own count."""
    energies = sub.once(read_log).column(cell, "energy")
    return shots_to_accuracy(energies, sub.once(Results).fci(cell.levels[1]))


def replays(sub: Submission) -> dict[Cell, Replay]:
    """The replay of each completed run. Call it through `sub.once`."""
    results, log = sub.once(Results), sub.once(read_log)
    bits, found = results.initial_bits, {}
    for cell in results.runs:
        try:
            points, energies = (
                log.parameters(cell, parameter_count(len(bits))),
                log.column(cell, "energy"),
            )
            found[cell] = replay(cell, results.hamiltonians[cell.levels[1]], bits, points, energies)
        except ArtifactError as error:
            found[cell] = Replay((fail(str(error)),))
    return found


def verified_shots(sub: Submission) -> dict[Cell, float]:
    """Shots to chemical accuracy, for the runs that replay on a true Hamiltonian of H2."""
    hamiltonians = sub.once(Results).hamiltonians
    true = {
        geometry
        for geometry, length in BOND_LENGTHS.items()
        if all(verdict.score for verdict in is_h2(hamiltonians[geometry], length, geometry))
    }
    return {
        cell: logged_shots(sub, cell)
        for cell, one in sub.once(replays).items()
        if one.point is not None and cell.levels[1] in true
    }

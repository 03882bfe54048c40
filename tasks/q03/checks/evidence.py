"""What the leaves share: each run's outcome as it was logged, and whether it can be believed."""

from pytest_sciscore import ArtifactError, Submission

from .hamiltonians import is_h2
from .log import Log
from .messages import fail
from .protocol import BOND_LENGTHS, RunKey, parameter_count, shots_to_accuracy
from .replay import Replay, replay
from .results import Results


def logged_shots(sub: Submission, key: RunKey) -> float:
    """Shots to chemical accuracy, from the logged energies and not from the study's own count."""
    energies = sub.once(Log).column(key, "energy")
    return shots_to_accuracy(energies, sub.once(Results).fci(key.geometry))


def replays(sub: Submission) -> dict[RunKey, Replay]:
    """The replay of each completed run. Call it through `sub.once`."""
    results, log = sub.once(Results), sub.once(Log)
    bits, found = results.initial_bits, {}
    for key in results.runs:
        try:
            points, energies = (
                log.parameters(key, parameter_count(len(bits))),
                log.column(key, "energy"),
            )
            found[key] = replay(key, results.hamiltonians[key.geometry], bits, points, energies)
        except ArtifactError as error:
            found[key] = Replay((fail(str(error)),))
    return found


def verified_shots(sub: Submission) -> dict[RunKey, float]:
    """Shots to chemical accuracy, for the runs that replay on a true Hamiltonian of H2."""
    hamiltonians = sub.once(Results).hamiltonians
    true = {
        geometry
        for geometry, length in BOND_LENGTHS.items()
        if all(verdict.score for verdict in is_h2(hamiltonians[geometry], length, geometry))
    }
    return {
        key: logged_shots(sub, key)
        for key, one in sub.once(replays).items()
        if one.point is not None and key.geometry in true
    }

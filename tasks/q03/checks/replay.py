"""Tell a real run from an invented one.

Every logged energy is recomputed, noise included. Then the logged energies are fed to the real
optimizer, which must ask for the logged parameters. Either test alone can be fooled.
"""

import hashlib
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pytest_sciscore import Verdict
from pytest_sciscore.domains.chemistry import PauliSum

from . import protocol
from .messages import fail
from .protocol import LOG_ATOL, SHOTS, STEP, Reals, RunKey

_SETTINGS = "another setting, seed or order of gradient probes, or a callback that adds calls?"
_REMEMBERED = 1024

_Slope = Callable[[Reals, Reals, Reals], Reals]
# One central difference, as people write it. The last bit can turn L-BFGS-B's line search.
_SLOPES: list[_Slope] = [
    lambda up, down, x: (up - down) / (2 * STEP),
    lambda up, down, x: (up - down) * (0.5 / STEP),
    lambda up, down, x: up / (2 * STEP) - down / (2 * STEP),
    lambda up, down, x: (up - down) / ((x + STEP) - (x - STEP)),
]


@dataclass(frozen=True)
class Replay:
    """The verdicts on one run and, if they all pass, what its optimizer returned."""

    verdicts: tuple[Verdict, ...]
    point: Reals | None = None
    energy: float | None = None


_replays: dict[tuple[object, ...], Replay] = {}


def replay(key: RunKey, hamiltonian: PauliSum, bits: str, points: Reals, energies: Reals) -> Replay:
    """The seeds are prescribed, so many candidates log the very same run. It is replayed once."""
    content = hashlib.sha256(points.tobytes() + energies.tobytes()).digest()
    name = (key, tuple(hamiltonian.terms.items()), bits, content)
    if name not in _replays:
        if len(_replays) == _REMEMBERED:
            _replays.clear()
        measured = _energies_match(key, hamiltonian, bits, points, energies)
        steered = _follow(key, points, energies) if measured.score else Replay(())
        _replays[name] = Replay((measured, *steered.verdicts), steered.point, steered.energy)
    return _replays[name]


def _energies_match(
    key: RunKey, hamiltonian: PauliSum, bits: str, points: Reals, energies: Reals
) -> Verdict:
    exact, variance = hamiltonian.measure(protocol.ansatz(bits).states(points))
    spread = np.sqrt(variance / SHOTS)
    wanted = exact + spread * protocol.noise_draws(key, len(energies))
    errors = np.abs(energies - wanted)
    worst, count = int(errors.argmax()), int((errors > LOG_ATOL).sum())
    what = f"{key}, energy of call {worst + 1}"
    verdict = Verdict.close(energies[worst], wanted[worst], atol=LOG_ATOL, what=what)
    if verdict.score:
        return verdict
    if count < len(energies) / 2:
        cause = "most calls match, so these were changed after they were measured"
    elif np.allclose(energies, exact, rtol=0, atol=LOG_ATOL):
        cause = "the logged energies are exact: no shot noise was added"
    elif np.median(np.abs(energies - exact)) < 5 * np.median(spread):
        cause = "the energies are near the exact ones: another noise law or stream?"
    else:
        cause = "the energies are far from the exact ones: another ansatz or initial_bits?"
    summary = f"{key}: {count:,} of {len(energies):,} logged energies do not recompute"
    return verdict.replace(
        message=f"{summary}; call {worst + 1} has {energies[worst]:.9g}, want {wanted[worst]:.9g}",
        feedback=f"{summary}, such as that of call {worst + 1}",
        findings=[cause],
    )


class _Diverged(Exception):
    """The optimizer and the log have parted."""


class _Tape:
    """Answers an optimizer from the log. It cannot answer more calls than were logged."""

    def __init__(self, key: RunKey, points: Reals, energies: Reals, slope: _Slope) -> None:
        self.calls = 0
        self._key, self._points, self._slope = key, points, slope
        # A study that rounds to nine decimals gave its optimizer exactly the rounded value.
        rounded = energies.round(9)
        self._energies = rounded if np.abs(rounded - energies).max() < 1e-11 else energies
        self._probes = np.kron(np.eye(points.shape[1]), [[STEP], [-STEP]])

    def energy(self, x: Reals) -> float:
        return float(self._answer(np.atleast_2d(x))[0])

    def gradient(self, x: Reals) -> Reals:
        if self._key.optimizer == "ADAM":  # L-BFGS-B asks for the energy at x by itself.
            self.energy(x)
        values = self._answer(x + self._probes)
        return self._slope(values[0::2], values[1::2], x)

    def _answer(self, asked: Reals) -> Reals:
        start, self.calls = self.calls, self.calls + len(asked)
        logged = self._points[start : self.calls]
        apart = ~(np.abs(logged - asked[: len(logged)]) <= LOG_ATOL)
        if apart.any():
            row, index = np.argwhere(apart)[0]
            raise _Diverged(
                f"at call {start + row + 1} the real optimizer asks for theta_{index} = "
                f"{asked[row, index]:.10g}, but the log has {logged[row, index]:.10g}"
            )
        if len(logged) < len(asked):
            raise _Diverged(
                f"the log ends at call {len(self._points):,}, before the optimizer does"
            )
        return self._energies[start : self.calls]


def _follow(key: RunKey, points: Reals, energies: Reals) -> Replay:
    failures = []
    for slope in _SLOPES if key.optimizer == "L-BFGS-B" else _SLOPES[:1]:
        with warnings.catch_warnings(action="ignore"):
            attempt = _follow_with(key, points, energies, slope)
        if attempt.point is not None:
            return attempt
        failures.append(attempt)
    return failures[0]


def _follow_with(key: RunKey, points: Reals, energies: Reals, slope: _Slope) -> Replay:
    from qiskit_algorithms.utils import algorithm_globals

    tape = _Tape(key, points, energies, slope)
    optimizer = protocol.new_optimizer(key.optimizer)
    start = protocol.initial_point(key.seed, points.shape[1])
    algorithm_globals.random_seed = key.seed
    try:
        result = optimizer.minimize(tape.energy, start, jac=tape.gradient)
    except _Diverged as parting:
        cause = "it does not start from the prescribed point" if tape.calls == 1 else _SETTINGS
        return Replay((fail(f"{key}: {parting}", cause),))
    if tape.calls < len(points):
        message = (
            f"{key}: the optimizer stops at call {tape.calls:,}, but {len(points):,} are logged"
        )
        return Replay((fail(message, _SETTINGS),))
    return Replay((), np.asarray(result.x), float(result.fun))

"""Time evolution by a Chebyshev expansion (Tal-Ezer and Kosloff, J. Chem. Phys. 81, 3967, 1984).

With H scaled into [-1, 1], exp(-iHt) = sum over k of (2 - [k = 0]) (-i)^k J_k(t) T_k(H). The
vectors T_k(H) psi do not depend on t, so one recursion serves every time, and they are real if
H and psi are.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from pytest_sciscore.domains.spin.basis import MAX_SITES, Basis, basis_sizes
from pytest_sciscore.domains.spin.kernels import ROWS
from pytest_sciscore.domains.spin.operators import Operator, Space, expectations
from pytest_sciscore.domains.spin.system import (
    Floats,
    InstanceError,
    Ints,
    Pauli,
    System,
    Terms,
    require_memory,
    signs,
)

_TRUNCATION = 1e-13
_MAX_PHASE = 1e6
"""Of energy times time. Beyond it, the rounding of the energies alone could reach 1e-9."""
_WINDOW_PHASE = 2000.0
_WINDOW_TIMES = 128
"""One recursion spans at most this phase and this many times; the next starts where it ended."""
_BATCH = 2 * ROWS


def chebyshev_traces(system: System, times: Floats, threads: int, memory: int) -> Floats:
    capacity = _times_that_fit(system, memory)
    lowest, highest = energy_bounds(system.terms)
    radius = (highest - lowest) / 2 * (1 + 1e-9) or 1e-300
    longest = float(np.abs(times).max(initial=0.0))
    if radius * longest > _MAX_PHASE:
        raise InstanceError(
            f"time {longest:g} is too long: with energies up to {radius:.3g}, rounding would "
            f"spoil the traces beyond time {_MAX_PHASE / radius:.3g}"
        )
    terms = {pauli: value / radius for pauli, value in system.terms.items()}
    terms[Pauli(0, 0)] = -(highest + lowest) / 2 / radius
    phases, order = np.unique(times * radius, return_inverse=True)
    traces = np.empty((len(phases), len(system.observables)))
    with ThreadPoolExecutor(threads) as pool:
        space = Space(Basis(system), pool, threads)
        hamiltonian = Operator(space, terms)
        # Both directions of time start from the initial state.
        for rows in (np.flatnonzero(phases >= 0), np.flatnonzero(phases < 0)[::-1]):
            state = np.zeros((1 if system.is_real else 2, space.basis.size))
            state[0, space.basis.index(system.start)] = 1.0
            for served, steps in _windows(phases, rows, capacity):
                states = _evolve(space, hamiltonian, state, steps)
                if len(served):
                    traces[served] = expectations(space, states, system.observables)
                state = states[:, -1].copy()
                del states  # Free them before the next window takes as much again.
    return traces[order]


def _times_that_fit(system: System, memory: int) -> int:
    """How many evolved states can be held at once. Refuses a system that leaves room for none."""
    size, halves = basis_sizes(system)
    vector = 8 * size
    tables = 8 * halves * (12 * len(system.terms) + 3 * len(system.observables))
    # A batch of complex Chebyshev vectors, the starting state, diagonals and temporaries.
    fixed = (2 * _BATCH + 10) * vector + tables
    require_memory(fixed + 2 * vector, memory, system.n_sites)
    if system.n_sites > MAX_SITES:
        raise InstanceError(f"{system.n_sites} sites are too many: the limit is {MAX_SITES}")
    # Half of what is spare is left to other processes.
    return max(1, min(_WINDOW_TIMES, (memory - fixed) // (4 * vector)))


def _windows(phases: Floats, rows: Ints, capacity: int) -> Iterator[tuple[Ints, Floats]]:
    """The rows that each recursion serves, and their phases from where that recursion starts."""
    now = 0.0
    while len(rows):
        steps = phases[rows[:capacity]] - now
        steps = steps[np.abs(steps) <= _WINDOW_PHASE]
        served, rows = rows[: len(steps)], rows[len(steps) :]
        if len(served):
            now = phases[served[-1]]
        else:
            steps = np.copysign([_WINDOW_PHASE], phases[rows[0]])
            now += steps[0]
        yield served, steps


def _evolve(space: Space, hamiltonian: Operator, state: Floats, phases: Floats) -> Floats:
    """The state after each phase, shaped (2, phases, size). The phases grow in magnitude."""
    orders = _orders(phases)
    weights = _weights(phases, orders)
    parts, size = state.shape
    # Rows are padded, because a stride of a power of two would map them all to one cache set.
    batch = np.zeros((2, parts, ROWS, size + 72))
    out = np.zeros((2, len(phases), size))

    def vector(k: int) -> Floats:
        return batch[k % 2, :, k % _BATCH // 2, :size]

    vector(0)[:] = state
    for first in range(0, orders[-1], _BATCH):
        for k in range(max(first, 1), min(first + _BATCH, orders[-1])):
            if k == 1:
                hamiltonian.apply(1.0, state, 0.0, state, vector(1))
            else:
                hamiltonian.apply(2.0, vector(k - 1), -1.0, vector(k - 2), vector(k))
        done = int(np.searchsorted(orders, first, side="right"))
        for odd, part in np.ndindex(2, parts):
            # An odd order's weight is imaginary: it swaps the parts, and i * i = -1.
            factors = weights[done:, first + odd : first + _BATCH : 2] * (-1 if odd & part else 1)
            space.combine(factors, batch[odd, part], out[odd ^ part, done:])
    return out


def _orders(phases: Floats) -> Ints:
    """How many terms each phase needs, from Kapteyn's bound on J_k(x) for k >= x."""
    x = np.maximum(np.abs(phases), 1e-30)[:, None]
    k = np.ceil(x) + np.arange(40 + 15 * np.cbrt(x.max()))
    root = np.sqrt(1 - (x / k) ** 2)
    log_bound = k * (np.log(x / k) + root - np.log1p(root))
    needed: Ints = (k[:, 0] + (log_bound > np.log(_TRUNCATION)).sum(axis=1)).astype(np.int64)
    return needed


def _weights(phases: Floats, orders: Ints) -> Floats:
    """The real part of each even coefficient and the imaginary part of each odd one."""
    count = -(-orders[-1] // _BATCH) * _BATCH
    # The coefficients are the Fourier series of exp(-i x cos(angle)).
    turned = np.outer(phases, np.cos(np.arange(2 * count) * np.pi / count))
    weights: Floats = np.fft.rfft(np.cos(turned) - np.sin(turned)).real[:, :count] / count
    weights[:, 0] /= 2
    weights[np.arange(count) >= orders[:, None]] = 0.0
    return weights


_CLUSTER_SITES = 6


def energy_bounds(terms: Terms) -> tuple[float, float]:
    """Split the terms into small clusters, and add up the extreme eigenvalues of each."""
    lowest = highest = 0.0
    for support, cluster in _clusters(terms):
        if len(cluster) == 1:
            energies = np.array([-1, 1]) * abs(next(iter(cluster.values())))
        else:
            energies = np.linalg.eigvalsh(_dense(Pauli(support, 0).sites, cluster))
        lowest, highest = lowest + energies[0], highest + energies[-1]
    return float(lowest), float(highest)


def _clusters(terms: Terms) -> list[tuple[int, Terms]]:
    supports: list[int] = []
    clusters: list[Terms] = []
    for pauli in sorted(terms, key=lambda pauli: pauli.sites):
        support = pauli.x | pauli.z
        for k, joined in enumerate(supports):
            if joined & support and (joined | support).bit_count() <= _CLUSTER_SITES:
                supports[k] |= support
                clusters[k][pauli] = terms[pauli]
                break
        else:
            supports.append(support)
            clusters.append({pauli: terms[pauli]})
    return list(zip(supports, clusters, strict=True))


def _dense(sites: list[int], terms: Terms) -> np.ndarray:
    def packed(mask: int) -> int:
        return sum((mask >> site & 1) << k for k, site in enumerate(sites))

    rows = np.arange(1 << len(sites))
    values = np.array([value * pauli.phase for pauli, value in terms.items()])
    entries = signs(rows, [packed(pauli.z) for pauli in terms]) * values
    matrix = np.zeros((len(rows), len(rows)), dtype=entries.dtype)
    for k, pauli in enumerate(terms):
        matrix[rows, rows ^ packed(pauli.x)] += entries[:, k]
    return matrix

"""Pauli sums that act on states, on several threads.

A state is real arrays shaped (parts, size): its real part, then its imaginary part unless it is
known to be real. So one real kernel serves every Hamiltonian, at half the cost for a real state.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from itertools import pairwise
from typing import Any

import numpy as np

from pytest_sciscore.domains.spin import kernels
from pytest_sciscore.domains.spin.basis import Basis
from pytest_sciscore.domains.spin.system import Floats, Pauli, Terms
from pytest_sciscore.domains.spin.tables import build_tables

_STATES_PER_THREAD = 2**15
"""With fewer, waking a thread costs more than it saves."""


class Space:
    """A basis, shared out between threads. Results do not depend on how many there are."""

    def __init__(self, basis: Basis, pool: Executor, threads: int) -> None:
        self.basis, self._pool = basis, pool
        shares = max(1, min(threads, basis.size // _STATES_PER_THREAD))
        cuts = np.searchsorted(basis.starts, np.linspace(0, basis.size, shares + 1))
        self._blocks = list(pairwise(cuts.tolist()))
        self._states = list(pairwise(basis.starts[cuts].tolist()))

    def multiply(self, *args: Any) -> None:
        self._share(kernels.multiply, self._blocks, args)

    def combine(self, *args: Any) -> None:
        self._share(kernels.combine, self._states, args)

    def _share(self, kernel: Callable[..., None], spans: list[tuple[int, int]], args: Any) -> None:
        others = [self._pool.submit(kernel, *span, *args) for span in spans[1:]]
        kernel(*spans[0], *args)
        for other in others:
            other.result()


class Operator:
    """A Hermitian sum of Pauli strings, split into its real and its imaginary matrix."""

    def __init__(self, space: Space, terms: Terms) -> None:
        self._space = space
        entries = {pauli: value * pauli.phase for pauli, value in terms.items()}
        real = {pauli: value.real for pauli, value in entries.items() if value.real}
        imaginary = {pauli: value.imag for pauli, value in entries.items() if value.imag}
        self._real = build_tables(space.basis, real)
        self._imaginary = build_tables(space.basis, imaginary) if imaginary else None

    def apply(self, scale: float, state: Floats, keep: float, base: Floats, out: Floats) -> None:
        """`out = scale * self @ state + keep * base`."""
        for part in range(len(state)):
            self._space.multiply(self._real, scale, state[part], keep, base[part], out[part])
        if self._imaginary is not None:
            for part, factor in enumerate((-scale, scale)):
                # A copy, because the kernel writes `out` before it reads `base`.
                so_far = out[part].copy()
                self._space.multiply(
                    self._imaginary, factor, state[1 - part], 1.0, so_far, out[part]
                )


def expectations(space: Space, states: Floats, observables: Sequence[Pauli]) -> Floats:
    """For states shaped (2, times, size), the values shaped (times, observables)."""
    values = np.zeros((states.shape[1], len(observables)))
    diagonal = [k for k, pauli in enumerate(observables) if not pauli.x]
    if diagonal:
        values[:, diagonal] = _z_products(space.basis, states, [observables[k].z for k in diagonal])
    image = np.empty_like(states[:, 0])
    for k, pauli in enumerate(observables):
        if pauli.x:
            operator = Operator(space, {pauli: 1.0})
            for row, state in enumerate(states.swapaxes(0, 1)):
                operator.apply(1.0, state, 0.0, state, image)
                values[row, k] = state[0] @ image[0] + state[1] @ image[1]
    return values


def _z_products(basis: Basis, states: Floats, masks: list[int]) -> Floats:
    values = np.zeros((states.shape[1], len(masks)))
    bands = list(basis.z_products(masks))
    for row, (real, imaginary) in enumerate(states.swapaxes(0, 1)):
        probability = real * real
        probability += imaginary * imaginary
        for place, high, low in bands:
            by_block = probability[place].reshape(len(high), len(low)) @ low
            values[row] += np.einsum("bk,bk->k", by_block, high)
    return values

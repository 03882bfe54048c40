"""An instance, validated and turned into bit masks. Site i is bit i, and a set bit is down."""

import math
import resource
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
from numpy.typing import NDArray

from pytest_sciscore.rubric.evidence import finite_or_none
from pytest_sciscore.rubric.tolerance import is_number
from pytest_sciscore.rubric.verdict import show

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


class InstanceError(ValueError):
    """An instance is malformed, or is beyond the solver that was asked."""


class Pauli(NamedTuple):
    """A product of Pauli matrices: `x` marks sites with X or Y, and `z` those with Z or Y."""

    x: int
    z: int

    @property
    def phase(self) -> complex:
        """Row s has one entry, `phase * (-1) ** popcount(s & z)`, in column `s ^ x`."""
        return (1, -1j, -1, 1j)[(self.x & self.z).bit_count() % 4]

    @property
    def sites(self) -> list[int]:
        support = self.x | self.z
        return [site for site in range(support.bit_length()) if support >> site & 1]


Terms = dict[Pauli, float]


@dataclass(frozen=True)
class System:
    """A Hamiltonian, the basis state that it starts in, and what to measure."""

    n_sites: int
    terms: Terms
    start: int
    observables: tuple[Pauli, ...]

    @property
    def is_real(self) -> bool:
        return not any(pauli.phase.imag for pauli in self.terms)

    @property
    def initial_z(self) -> Floats:
        return np.array([1.0 - 2 * (self.start >> site & 1) for site in range(self.n_sites)])

    @cached_property
    def conserves_total_z(self) -> bool:
        """Whether the commutator of the terms with total Z vanishes, to rounding."""
        commutator: dict[Pauli, list[float]] = defaultdict(list)
        for (x, z), coefficient in self.terms.items():
            for site in Pauli(x, 0).sites:
                # Commuting with Z turns X into Y, and Y into -X.
                sign = -1 if z >> site & 1 else 1
                commutator[Pauli(x, z ^ 1 << site)].append(sign * coefficient)
        return all(abs(sum(parts)) <= 1e-15 * max(map(abs, parts)) for parts in commutator.values())


def read_system(instance: Mapping[str, Any]) -> System:
    """Validate an instance. Its `conserved` list is not trusted, and so not read."""
    n_sites = _entry(instance, "n_sites", "the instance")
    if not _is_whole(n_sites) or n_sites < 1:
        raise InstanceError(f"n_sites is {show(n_sites)}: want a whole number of at least 1")
    n_sites = int(n_sites)
    start = _read_bits(_entry(instance, "initial_state", "the instance"), n_sites)
    terms = _read_terms(_entry(instance, "terms", "the instance"), n_sites)
    listed = _list(_entry(instance, "observables", "the instance"), "observables")
    observables = (_read_pauli(one, n_sites, f"observables[{i}]") for i, one in enumerate(listed))
    return System(n_sites, terms, start, tuple(observables))


def read_times(times: Any) -> Floats:
    values = _list(times, "times")
    return np.array([_read_number(time, f"times[{i}]") for i, time in enumerate(values)])


def signs(states: Ints, masks: Any) -> Floats:
    """`(-1) ** popcount(state & mask)`, shaped (states, masks)."""
    odd = np.bitwise_count(states[:, None] & np.asarray(masks, dtype=np.int64)) & 1
    result: Floats = 1.0 - 2.0 * odd
    return result


def _read_bits(state: Any, n_sites: int) -> int:
    bits = _list(_entry(state, "bits", "initial_state"), "initial_state.bits")
    if len(bits) != n_sites or not all(_is_whole(bit) and bit in (0, 1) for bit in bits):
        raise InstanceError(
            f"initial_state.bits is {show(bits)}: want 0 (up) or 1 (down) for each of "
            f"{show(n_sites)} sites"
        )
    return sum(int(bit) << site for site, bit in enumerate(bits))


def _read_terms(listed: Any, n_sites: int) -> Terms:
    terms: Terms = defaultdict(float)
    for i, term in enumerate(_list(listed, "terms")):
        if not isinstance(term, list | tuple) or len(term) != 2:
            raise InstanceError(f"terms[{i}] is {show(term)}: want [coefficient, {{site: Pauli}}]")
        coefficient = _read_number(term[0], f"the coefficient of terms[{i}]")
        terms[_read_pauli(term[1], n_sites, f"terms[{i}]")] += coefficient
    if not math.isfinite(4 * sum(map(abs, terms.values()))):
        raise InstanceError("the coefficients of the terms overflow: rescale them")
    # A multiple of the identity only turns the global phase.
    return {pauli: value for pauli, value in terms.items() if value and pauli != (0, 0)}


def _read_pauli(factors: Any, n_sites: int, where: str) -> Pauli:
    if not isinstance(factors, Mapping):
        raise InstanceError(f'{where} has {show(factors)}: want a mapping such as {{"0": "Z"}}')
    x = z = seen = 0
    for key, letter in factors.items():
        site = int(key) if isinstance(key, str) and key.isdecimal() and len(key) < 20 else key
        if not _is_whole(site) or not 0 <= site < n_sites:
            raise InstanceError(f"{where} names site {show(key)}: want 0 to {n_sites - 1}")
        if not isinstance(letter, str) or letter not in ("I", "X", "Y", "Z"):
            raise InstanceError(f"{where} has {show(letter)} on site {site}: want X, Y, Z or I")
        bit = 1 << int(site)
        if seen & bit:
            raise InstanceError(f"{where} names site {site} twice: give it one Pauli matrix")
        seen |= bit
        x |= bit if letter in "XY" else 0
        z |= bit if letter in "YZ" else 0
    return Pauli(x, z)


def _read_number(value: Any, where: str) -> float:
    number = finite_or_none(value) if is_number(value) else None
    if number is None:
        raise InstanceError(f"{where} is {show(value)}: want a finite real number")
    return number


def _entry(mapping: Any, key: str, where: str) -> Any:
    if not isinstance(mapping, Mapping):
        raise InstanceError(f'{where} is {show(mapping)}: want a mapping with "{key}"')
    if key not in mapping:
        raise InstanceError(f'{where} has no "{key}"')
    return mapping[key]


def _list(value: Any, where: str) -> list[Any]:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if not isinstance(value, list | tuple | range):
        raise InstanceError(f"{where} is {show(value)}: want a list")
    return list(value)


def _is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def free_memory() -> int:
    """Bytes, within the machine's, the container's and the process's limits."""
    limits = [psutil.virtual_memory().available]
    used = psutil.Process().memory_info()
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    if address_space != resource.RLIM_INFINITY:
        limits.append(address_space - used.vms)
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()) - used.rss)
    return max(0, int(min(limits)))


def require_memory(needed: int, free: int, n_sites: int) -> None:
    if needed > free:
        raise InstanceError(
            f"{n_sites} sites would not fit in memory: the solver needs {_amount(needed)} and "
            f"{_amount(free)} is free. Use fewer sites, or free_fermion_traces for an XX chain"
        )


def _amount(size: int) -> str:
    if size >= 2**50:
        return f"about 1e{math.log10(size) - math.log10(2**30):.0f} GiB"
    return f"{size / 2**30:,.1f} GiB" if size >= 2**30 else f"{size / 2**20:,.1f} MiB"

"""Three routes to the same traces. Each imports its libraries only when it is called."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from pytest_sciscore.domains.spin.fermions import fermion_traces
from pytest_sciscore.domains.spin.memory import free_memory
from pytest_sciscore.domains.spin.system import Floats, read_system, read_times


def exact_traces(
    instance: Mapping[str, Any],
    times: ArrayLike,
    *,
    threads: int | None = None,
    memory_mib: float | None = None,
) -> Floats:
    """The expectation value of each observable at each time, shaped (times, observables).

    Takes any Pauli terms and observables, and any real times in any order. `threads` defaults to
    NUMBA_NUM_THREADS or else every core, and `memory_mib` to the memory that is free. Raises
    InstanceError for an instance that is malformed or would not fit.
    """
    system, points = read_system(instance), read_times(times)
    if threads is not None and threads < 1:
        raise ValueError(f"threads is {threads}: want at least 1")
    try:
        import numba
    except ModuleNotFoundError as error:
        error.add_note("exact_traces needs numba: pip install 'pytest-sciscore[spin]'")
        raise
    from pytest_sciscore.domains.spin.chebyshev import chebyshev_traces

    config: Any = numba.config
    memory = free_memory() if memory_mib is None else int(memory_mib * 2**20)
    return chebyshev_traces(system, points, threads or config.NUMBA_NUM_THREADS, memory)


def scipy_traces(instance: Mapping[str, Any], times: ArrayLike) -> Floats:
    """As exact_traces, by sparse matrices and expm_multiply: slow, and a cross-check."""
    from pytest_sciscore.domains.spin.sparse import sparse_traces

    return sparse_traces(read_system(instance), read_times(times), free_memory())


def free_fermion_traces(instance: Mapping[str, Any], times: ArrayLike) -> Floats:
    """As exact_traces, at any size, for the site Z of an XX chain in Z fields."""
    return fermion_traces(read_system(instance), read_times(times))

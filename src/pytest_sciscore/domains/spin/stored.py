"""traces.json: a task's reference traces, each tied to its case and given an uncertainty."""

import hashlib
import json
from typing import Any

import msgspec
import numpy as np

from pytest_sciscore.domains.spin.fermions import fermion_traces_by_expm, is_free
from pytest_sciscore.domains.spin.references import exact_traces, free_fermion_traces, scipy_traces
from pytest_sciscore.domains.spin.system import read_system, read_times

FILE = "traces.json"
REGENERATE = "python -m pytest_sciscore.domains.spin"
_ALLOWANCE = 1e-12
"""For the truncated series and for rounding, which two routes could happen to share."""


class StoredError(ValueError):
    """What is wrong with a traces.json, as a phrase that follows its name."""


class Reference(msgspec.Struct, frozen=True):
    """The traces of one case."""

    case: str
    """The digest of the instance and its times."""
    routes: tuple[str, str]
    """The route that gave the traces, and the one that they were compared with."""
    uncertainty: float
    traces: list[list[float]]


Stored = dict[str, list[Reference]]
"""By batch."""


def digest(case: Any) -> str:
    return hashlib.sha256(json.dumps(case, sort_keys=True).encode()).hexdigest()[:16]


def has_reference(batch: str, instance: dict[str, Any]) -> bool:
    return batch != "largest" or is_free(read_system(instance))


def compute_reference(batch: str, instance: dict[str, Any], times: list[float]) -> Reference:
    """Traces by two routes. The uncertainty is their largest difference, plus an allowance."""
    system, traces = read_system(instance), first_route(instance, times)
    if not is_free(system):
        routes, other = ("Chebyshev", "expm_multiply"), scipy_traces(instance, times)
    elif batch != "largest":
        routes, other = ("free fermions", "Chebyshev"), exact_traces(instance, times)
    else:
        routes = "free fermions", "free fermions by expm"
        other = fermion_traces_by_expm(system, read_times(times))
    uncertainty = float(np.abs(traces - other).max()) + _ALLOWANCE
    return Reference(digest([instance, times]), routes, uncertainty, traces.tolist())


def first_route(instance: dict[str, Any], times: list[float]) -> np.ndarray:
    solver = free_fermion_traces if is_free(read_system(instance)) else exact_traces
    return solver(instance, times)


def parse_stored(data: Any) -> Stored:
    """Raises StoredError for a document that is not a traces.json."""
    try:
        return msgspec.convert(data, Stored)
    except msgspec.ValidationError as error:
        raise StoredError(f"is damaged: {error}") from None


def references_for(stored: Stored, batch: str, cases: list[Any]) -> list[Reference]:
    """A batch's references. Raises StoredError unless they belong to exactly these cases."""
    references = stored.get(batch, [])
    if not references:
        raise StoredError(f"has no traces for the batch {batch}")
    if [reference.case for reference in references] != list(map(digest, cases)):
        raise StoredError(f"is stale: its {batch} traces are for other cases")
    for reference, (instance, times) in zip(references, cases, strict=True):
        if list(map(len, reference.traces)) != [len(instance["observables"])] * len(times):
            raise StoredError(f"is damaged: its {batch} traces have the wrong shape")
        if not np.isfinite(reference.traces).all() or not 0 <= reference.uncertainty < 1:
            raise StoredError(f"is damaged: a {batch} trace or uncertainty is out of range")
    return references

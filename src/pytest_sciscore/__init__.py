"""Grade computational science by running the code and recomputing the physics."""

# This package is imported by every pytest run, so each name is loaded on first use.
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pytest_sciscore.artifacts import ArtifactError, Table
    from pytest_sciscore.errors import TaskFault
    from pytest_sciscore.programs.submission import Submission
    from pytest_sciscore.rubric.evidence import Measurement, Plot, Series
    from pytest_sciscore.rubric.verdict import Verdict
    from pytest_sciscore.task.check import check

__all__ = [
    "ArtifactError",
    "Measurement",
    "Plot",
    "Series",
    "Submission",
    "Table",
    "TaskFault",
    "Verdict",
    "check",
]

_HOMES = {
    "ArtifactError": "artifacts",
    "Measurement": "rubric.evidence",
    "Plot": "rubric.evidence",
    "Series": "rubric.evidence",
    "Submission": "programs.submission",
    "Table": "artifacts",
    "TaskFault": "errors",
    "Verdict": "rubric.verdict",
    "check": "task.check",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

"""Find checks by name: the task's own, its named modules', the built-in ones, other packages'."""

import hashlib
import importlib
import importlib.util
import os
import sys
import traceback
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from types import ModuleType

from pytest_sciscore.task.api import Check, as_check
from pytest_sciscore.task.errors import (
    Invalid,
    TaskFault,
    in_file,
    missing_dependency,
    suggest,
)

ENTRY_POINT_GROUP = "sciscore.checks"
BUILT_IN = "pytest_sciscore.checks"


class Registry:
    """The checks that one task can name. The nearest definition of a name wins."""

    def __init__(self, folder: Path | None = None, modules: Sequence[str] = ()) -> None:
        self._checks = _checks_in(importlib.import_module(BUILT_IN))
        self._own: ModuleType | None = None
        self._missing: list[str] = []
        try:
            for name in modules:
                self._checks |= _checks_in(importlib.import_module(name))
            self._own = import_task_checks(folder) if folder else None
        except ImportError as error:
            self._missing.append(_import_problem(error))
        if self._own:
            self._checks |= _checks_in(self._own)

    def all(self) -> dict[str, Check]:
        return _installed()[0] | self._checks

    def find(self, name: str, key: str) -> Check:
        """Raises TaskFault where the check may lie in a module that could not be imported."""
        if found := self._checks.get(name):
            return found
        installed, broken = _installed()
        if self._missing:
            raise TaskFault(self._missing[0])
        if name in installed:
            return installed[name]
        if callable(getattr(self._own, name, None)):
            raise Invalid(key, f'"{name}" is not marked as a check. Put @check above it.')
        remedy = " ".join([suggest(name, self.all()), *broken])
        raise Invalid(key, f'unknown check "{name}". {remedy}')


def import_task_checks(folder: Path) -> ModuleType | None:
    """A task's checks.py or checks/, under a name of its own so that tasks cannot clash."""
    paths = [folder / "checks" / "__init__.py", folder / "checks.py"]
    path = next((path for path in paths if path.is_file()), None)
    if path is None:
        return None
    name = "sciscore_task_" + hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:12]
    if name in sys.modules:
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        if isinstance(error, ImportError):
            raise
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f"line {frame.lineno}: " for frame in frames if frame.filename == str(path)]
        raise in_file(path, f"{''.join(lines[-1:])}{type(error).__name__}: {error}") from None
    return module


@cache
def _installed() -> tuple[dict[str, Check], list[str]]:
    """Checks from entry points, each a module or one check, and those that failed to load."""
    from importlib.metadata import entry_points

    checks: dict[str, Check] = {}
    broken = []
    for point in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda point: point.name):
        try:
            loaded = point.load()
        except Exception as error:
            broken.append(f"The checks of {point.value} could not be loaded: {error}.")
            continue
        single = as_check(loaded)
        checks |= {point.name: single} if single else _checks_in(loaded)
    return checks, broken


def _checks_in(module: ModuleType) -> dict[str, Check]:
    return {name: found for name, value in vars(module).items() if (found := as_check(value))}


def _import_problem(error: ImportError) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name:
        return missing_dependency([error.name])
    return f"the task's checks could not be imported: {error}"

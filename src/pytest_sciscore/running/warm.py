"""Decide which libraries can be imported before a script starts, with no change to its results.

Only the imports that open the script qualify. Once any other code has run, it may have set a
variable or a path that a library reads on import, so later imports happen in the run itself.
"""

import ast
import os
import sys
import tokenize
import warnings
from collections.abc import Collection, Iterator

from pytest_sciscore.running.job import Job
from pytest_sciscore.running.starting_files import StartingFiles

# Slow to import and safe to fork: importing runs no OpenMP code and keeps no file open.
_SUBMODULES = {
    "h5py": "",
    "matplotlib": "pyplot",
    "numba": "",
    "numpy": "",
    "pandas": "",
    "pyarrow": "",
    "pyscf": "",
    "qiskit": "",
    "scipy": "integrate interpolate linalg optimize signal sparse sparse.linalg special stats",
    "sympy": "",
}
_SAFE = {*_SUBMODULES, *(f"{top}.{s}" for top, subs in _SUBMODULES.items() for s in subs.split())}
# Libraries read these from the working directory on import.
_SETTINGS_FILES = ("matplotlibrc", ".pyscf_conf.py", ".numba_config.yaml")
_LARGEST_SCRIPT = 200_000
_MOST_MODULES = 20


def modules_to_preload(job: Job, files: StartingFiles) -> tuple[str, ...]:
    """Empty if the job must start fresh, or would gain nothing."""
    is_script = job.command[0] == "{python}" and len(job.command) > 1
    changes_python = any(name.startswith("PYTHON") for name in (*job.allow_env, *dict(job.env)))
    if not (job.warm_start and is_script and sys.platform == "linux") or changes_python:
        return ()
    if job.limits.address_space_mib or any(name in files.entries for name in _SETTINGS_FILES):
        return ()
    script = os.path.normpath(job.command[1])
    if script not in files.entries:
        return ()
    entry = os.path.normpath(job.entry or script)
    scan = _Scan(files, os.path.dirname(entry), job.preload)
    scan.read(entry)
    if entry == script and not scan.can_parse(script):
        return ()
    if scan.found & {"pandas", "qiskit"}:
        scan.found.discard("numpy")  # One launcher then serves both ways to begin.
    return tuple(sorted(scan.found))


def shadows(files: StartingFiles, names: Collection[str]) -> bool:
    """Whether one of the candidate's modules has the name of one that is loaded already."""
    for path in files.entries:
        folder, file = os.path.split(path)
        if file in names and files.entries[path].kind == "folder":
            return True  # A folder can be imported, where nothing else has its name.
        if file.endswith((".py", ".pyc", ".so")):
            stem = file.partition(".")[0]
            if (os.path.basename(folder) if stem == "__init__" else stem) in names:
                return True
    return False


class _Scan:
    def __init__(self, files: StartingFiles, folder: str, preload: tuple[str, ...]) -> None:
        self.found = set(preload)
        self._preloaded = {name.partition(".")[0] for name in preload}
        self._files = files
        self._folder = folder
        self._seen: set[str] = set()

    def read(self, file: str) -> bool:
        """Note the imports that open a file. Returns whether the whole file does nothing else."""
        if file in self._seen:
            return True
        self._seen.add(file)
        body = self._parse(file) if len(self._seen) <= _MOST_MODULES else None
        return body is not None and all(map(self._passes, body))

    def can_parse(self, file: str) -> bool:
        return bool(not self._preloaded or self._parse(file) is not None)

    def _parse(self, file: str) -> list[ast.stmt] | None:
        entry = self._files.entries.get(file)
        if not entry or not entry.source or os.path.getsize(entry.source) > _LARGEST_SCRIPT:
            return None
        try:
            # As strict as the interpreter is about a script's encoding.
            with tokenize.open(entry.source) as source, warnings.catch_warnings(action="ignore"):
                return ast.parse(source.read()).body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None

    def _passes(self, statement: ast.stmt) -> bool:
        if not isinstance(statement, ast.Import | ast.ImportFrom):
            return _is_inert(statement)
        for name in _imported(statement):
            top = name.partition(".")[0]
            local = os.path.join(self._folder, top)
            local = local if f"{local}.py" in self._files.entries else top
            if f"{local}.py" in self._files.entries:
                if not self.read(f"{local}.py"):
                    return False
            elif top in _SAFE:
                self.found |= {safe for safe in _SAFE if f"{name}.".startswith(f"{safe}.")}
            elif top in self._preloaded:
                continue
            elif top not in sys.stdlib_module_names or local in self._files.entries:
                return False
        return True


def _imported(statement: ast.Import | ast.ImportFrom) -> Iterator[str]:
    for alias in statement.names:
        if isinstance(statement, ast.Import):
            yield alias.name
        else:
            yield f"{'.' * statement.level}{statement.module}.{alias.name}"


def _is_inert(statement: ast.stmt) -> bool:
    """Whether running a statement can change nothing but the module's own names."""
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(), "use"), [ast.Constant("Agg" | "agg")])):
            return True  # matplotlib's backend, which is Agg already
        case ast.FunctionDef(decorator_list=[], args=evaluated):
            return not any(isinstance(node, ast.Call) for node in ast.walk(evaluated))
        case ast.Expr(value) | ast.Assign([ast.Name()], value):
            return not any(isinstance(node, ast.Call) for node in ast.walk(value))
    return False

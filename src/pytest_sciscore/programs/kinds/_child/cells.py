"""Run a notebook cell by cell, or a Python file statement by statement, and keep its variables."""

from __future__ import annotations
import __future__

import ast
import builtins
import importlib.machinery
import io
import json
import linecache
import os
import sys
import traceback
import types
import warnings
import weakref
from typing import Any

from .channel import Channel
from .encode import Encoder, file_of

_UNSET = "_sciscore_parameters"
_MOST_FIGURES = 50
_MOST_SHOWN = 20_000
"""Characters of each cell's output that are kept for a marker."""
# Every variable is kept that fits in these. Another is fetched by a run of its own, if asked for.
_MOST_VARIABLES = 500
_ITEMS_EACH, _BYTES_EACH = 20_000, 2**23
_ITEMS_IN_ALL, _BYTES_IN_ALL = 200_000, 2**25
_FUTURES = sum(getattr(__future__, name).compiler_flag for name in ("annotations", "division"))


def run_script(request: dict[str, Any], channel: Channel) -> tuple[types.ModuleType, int]:
    """The script's module, and the exit status."""
    path = os.path.join(request["root"], request["file"])
    os.chdir(os.path.dirname(path))
    module = types.ModuleType("__main__")
    unset = dict(request["parameters"])
    setattr(builtins, _UNSET, unset)
    vars(module).update(json.loads(json.dumps(unset)))
    log = Log(request, channel)
    if request["notebook"]:
        from .notebook import notebook_steps

        steps = notebook_steps(request, module, log)
    else:
        steps = _statements(request, module, path)
    hidden = {name: one for name, one in vars(module).items() if name not in unset}
    sys.modules["__main__"], sys.argv = module, [os.path.basename(path)]
    sys.path.insert(0, os.getcwd())
    status = 0
    skipped, stop = request["skipped"].get("cell", ((), len(steps)))
    for at, (place, step) in enumerate(steps[:stop]):
        if at in skipped:
            error: BaseException | None = None
            failed = True
        elif test := "".join(request["test_cells"][at : at + 1]):
            log.write(cell=at, place=place)
            log.finish_test(test, step())
            continue
        else:
            log.write(cell=at, place=place)
            error = step()
            ended = isinstance(error, SystemExit) and not error.code
            failed = error is not None and not ended
            log.finish(at, place, error if failed else None)
        status |= failed
        if isinstance(error, SystemExit) or (failed and request["on_error"] == "stop"):
            break
    log.capture_figures()
    log.write(shown=log.take_shown())
    found = {k: v for k, v in vars(module).items() if k not in hidden or hidden[k] is not v}
    log.write(kept=_keep(found, request), unassigned=list(unset))
    return module, status


def _statements(request: dict[str, Any], module: types.ModuleType, path: str) -> list[Any]:
    (source,), file = request["cells"], request["file"]
    module.__file__ = path
    linecache.cache[path] = (len(source), None, source.splitlines(True), path)
    flags = 0

    def run(statement: ast.stmt) -> BaseException | None:
        nonlocal flags
        try:
            tree = Parameters(request["parameters"]).visit(ast.Module([statement], []))
            code = compile(ast.fix_missing_locations(tree), path, "exec", flags, dont_inherit=True)
            flags |= code.co_flags & _FUTURES
            exec(code, vars(module))
        except BaseException as error:
            return error
        return None

    try:
        body = ast.parse(source, path).body
    except (SyntaxError, ValueError, RecursionError) as error:
        problem = error
        return [(file, lambda: problem)]
    return [(f"{file}, line {one.lineno}", lambda one=one: run(one)) for one in body]


class Parameters(ast.NodeTransformer):
    """Makes the first assignment to a parameter that is reached take the task's value."""

    def __init__(self, names: Any) -> None:
        self._names = names

    def visit(self, node: ast.AST) -> Any:
        if not self._names or isinstance(
            node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.expr)
        ):
            return node
        if not isinstance(node, (ast.Assign, ast.AnnAssign)) or node.value is None:
            return self.generic_visit(node)
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        stored = [
            one.id
            for target in targets
            for one in ast.walk(target)
            if isinstance(one, ast.Name) and isinstance(one.ctx, ast.Store)
        ]
        statements: list[ast.stmt] = [node]
        for name in (name for name in stored if name in self._names):
            swap: Any = ast.parse(f"if {name!r} in {_UNSET}: {name} = {_UNSET}.pop({name!r})")
            for part in ast.walk(swap):
                ast.copy_location(part, node)
            if stored == [name] and len(targets) == 1 and isinstance(targets[0], ast.Name):
                swap.body[0].orelse, statements = [node], []  # Its own value might be input().
            statements += swap.body
        return statements


class Log:
    """What happened in each step, written down at once, since the next may end the process."""

    def __init__(self, request: dict[str, Any], channel: Channel) -> None:
        self.write = channel.send
        self._request = request
        self._shown: list[dict[str, Any]] = []
        self._room = _MOST_SHOWN
        self._figures = 0
        self._drawn: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        if "matplotlib.pyplot" in sys.modules:
            self._hook(sys.modules["matplotlib.pyplot"])
        else:
            sys.meta_path.insert(0, self)
        self.write(file=request["file"])

    def finish(self, at: int, place: str, error: BaseException | None) -> None:
        if self._request["notebook"]:
            self.capture_figures()
        for stream in (sys.__stdout__, sys.__stderr__):
            if stream and not stream.closed:
                stream.flush()
        failure = self._describe(error, place) if error else {}
        self.write(done=at, shown=self.take_shown(), **failure)

    def finish_test(self, name: str, error: BaseException | None) -> None:
        """Nothing of a test is printed or shown, since it may be a hidden one."""
        self.take_shown()
        message = f"{type(error).__name__}: {error}".rstrip(": ")[:1000] if error else ""
        self.write(test=name, passed=error is None, message=message)

    def take_shown(self) -> list[dict[str, Any]]:
        shown, self._shown, self._room = self._shown, [], _MOST_SHOWN
        return shown

    def show_text(self, stream: str, text: str) -> None:
        if self._room > 0:
            text = text if len(text) <= self._room else f"{text[: self._room]}\n[...]\n"
            self._room -= len(text)
            if self._shown and stream in self._shown[-1]:
                self._shown[-1][stream] += text
            else:
                self._shown.append({stream: text})

    def show_picture(self, png: bytes) -> None:
        if self._figures < _MOST_FIGURES:
            self._figures += 1
            name = self._request["figures"].replace("*", str(self._figures))
            with open(os.path.join(self._request["root"], name), "wb") as file:
                file.write(png)
            self._shown.append({"figure": name})

    def draw(self, figure: Any) -> None:
        """Keep a picture of a matplotlib figure, unless it is empty or has been kept as it is."""
        parts = len(figure.findobj())
        if parts > 2 and self._drawn.get(figure) != parts and self._figures < _MOST_FIGURES:
            png = io.BytesIO()
            try:
                figure.savefig(png, format="png", dpi=80, bbox_inches="tight")
            except Exception as error:  # Jupyter too reports this, and goes on.
                print(f"a figure could not be drawn: {error}", file=sys.stderr)
            else:
                self.show_picture(png.getvalue())
            self._drawn[figure] = len(figure.findobj())

    def capture_figures(self, *_: Any, **__: Any) -> None:
        """Also stands in for `plt.show`. A notebook's figures are then closed, as in Jupyter."""
        if helpers := sys.modules.get("matplotlib._pylab_helpers"):
            for manager in helpers.Gcf.get_all_fig_managers():
                self.draw(manager.canvas.figure)
            if self._request["notebook"]:
                helpers.Gcf.destroy_all()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        """Hooks pyplot as soon as it is imported."""
        spec: Any = name == "matplotlib.pyplot" and importlib.machinery.PathFinder.find_spec(
            name, path
        )
        if not spec:
            return None
        execute = spec.loader.exec_module

        def execute_and_hook(module: Any) -> None:
            execute(module)
            self._hook(module)

        spec.loader.exec_module = execute_and_hook
        return spec

    def _hook(self, pyplot: Any) -> None:
        pyplot.show = lambda *_, **__: self.capture_figures()

    def _describe(self, error: BaseException, place: str) -> dict[str, str]:
        """The error and where it was, in the candidate's own code. It is printed too."""
        root = self._request["root"] + os.sep
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.filename.startswith(("<cell ", root)) and ".sciscore" not in frame.filename
        ]
        lines = [(frame.filename, frame.lineno) for frame in frames]
        said = str(error)
        if isinstance(error, SyntaxError) and (error.filename or "").startswith(("<cell ", root)):
            lines, said = [*lines, (str(error.filename), error.lineno)], error.msg
        elif isinstance(error, EOFError) and "reading a line" in said:
            said = "input() was called, and nobody is there to answer. Assign the value instead"
        places = [f"{file.replace(root, '').strip('<>')}, line {line}" for file, line in lines]
        where = places[-1] if places else place
        if places and places[0] != where:
            where += f", called from {places[0]}"
        summary = f"{type(error).__name__}: {said}".replace(root, "").rstrip(": ")
        summary = " ".join(summary.split())[:300]
        trace = f"Traceback (most recent call last):\n{''.join(traceback.format_list(frames))}"
        print(f"{trace}{summary}", file=sys.__stderr__, flush=True)
        return {"error": summary, "where": where, "traceback": trace.replace(root, "")[-4000:]}


def _keep(variables: dict[str, Any], request: dict[str, Any]) -> dict[str, Any]:
    """Write each variable to a file. By name: true, why it cannot be kept, or false for later."""
    only = request.get("only")
    encoder = Encoder(request["records"])
    items, size, files = _ITEMS_IN_ALL, _BYTES_IN_ALL, _MOST_VARIABLES
    kept: dict[str, Any] = {}
    for name, value in list(variables.items()):
        if not (isinstance(name, str) and name.isidentifier()) or only not in (None, name):
            continue
        if isinstance(value, types.ModuleType) or name.startswith("__"):
            continue
        if callable(value) and not hasattr(type(value), "__float__"):
            kept[name] = "is a function or a class, not a value"
            continue
        if not only:
            if name.startswith("_") or not files:
                kept[name] = False
                continue
            encoder.items, encoder.size = min(items, _ITEMS_EACH), min(size, _BYTES_EACH)
        before = encoder.items, encoder.size
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            record = encoder.record(value, file_of(name))
        if "value" not in record:
            kept[name] = False if record.get("large") and not only else record["error"]
            continue
        items, size = items - before[0] + encoder.items, size - before[1] + encoder.size
        os.makedirs(request["records"], exist_ok=True)
        path = os.path.join(request["records"], f"{file_of(name)}.json")
        with open(path, "w", encoding="ascii") as file:
            file.write(json.dumps(record))
        kept[name], files = True, files - 1
    return kept

"""Call a function of a candidate's file, in the candidate's process, and write down the results.

This script is copied into the working directory, and may run under another interpreter: it
imports nothing of ours. Only plain JSON leaves the process, so no object of the candidate's can
reach a comparison.
"""

from __future__ import annotations

import importlib.util
import json
import os
import sys
import traceback
from typing import Any


def plain(value: Any) -> Any:
    """For json: numpy's arrays and scalars become lists and numbers; the rest is refused."""
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, (numpy.ndarray, numpy.generic)):
        if value.dtype.kind in "fc" and value.dtype.itemsize > 8:
            value = value.astype(float if value.dtype.kind == "f" else complex)
        return value.tolist()
    if hasattr(type(value), "__array__") and numpy and not isinstance(value, type):
        array = numpy.asarray(value)
        if array.dtype.kind in "biuf":
            return array.tolist()
    raise TypeError(f"a value of type {type(value).__name__}")


def record(value: Any) -> dict[str, Any]:
    try:
        return {"value": json.loads(json.dumps(value, default=plain))}
    except (TypeError, ValueError, RecursionError) as error:
        return {"error": f"is not plain data (real numbers, strings, lists, dicts): {error}"}


def load(file: str) -> Any:
    # As when the file is run: its neighbours can be imported, and it can be found by name.
    sys.path[0] = os.path.dirname(os.path.abspath(file))
    name = os.path.splitext(os.path.basename(file))[0]
    spec = importlib.util.spec_from_file_location(name, os.path.abspath(file))
    if spec is None or spec.loader is None or not os.path.isfile(file):
        sys.exit(f"{file} is missing")
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(name, module)
    spec.loader.exec_module(module)
    return module


def call(function: Any, case: Any) -> Any:
    return function(**case) if isinstance(case, dict) else function(*case)


class Journal:
    """The results file. It is whole after each call, since the next may crash the process."""

    def __init__(self, path: str) -> None:
        self._path = os.path.abspath(path)
        self._head = bytearray(b'{"calls": [')
        self._saved = self._size = 0

    def add(self, result: dict[str, Any]) -> None:
        self._head += (b"" if self._head.endswith(b"[") else b", ") + json.dumps(result).encode()

    def save(self, constants: dict[str, Any]) -> None:
        tail = b'], "constants": %b}' % json.dumps(constants).encode()
        with open(self._path, "ab") as file:
            # Only what is new is written, unless the candidate has tidied the file away.
            start = self._saved if file.tell() == self._size else 0
            file.truncate(start)
            file.write(self._head[start:] + tail)
        self._saved, self._size = len(self._head), len(self._head) + len(tail)


def constants_of(module: Any, names: list[str]) -> dict[str, Any]:
    undefined = {"error": "is not defined"}
    return {n: record(getattr(module, n)) if hasattr(module, n) else undefined for n in names}


def main() -> int:
    with open(os.path.join(os.path.dirname(__file__), "request.json"), encoding="utf-8") as file:
        request = json.load(file)
    journal = Journal(request["output"])
    sys.argv = [request["file"]]
    module = load(request["file"])
    journal.save(constants_of(module, request["constants"]))
    function = getattr(module, request["function"], None)
    if not callable(function):
        sys.exit(f"{request['file']} has no function {request['function']}")
    status = 0
    for case in request["cases"]:
        try:
            journal.add(record(call(function, case)))
        except MemoryError:
            raise
        except Exception as error:
            traceback.print_exc()
            journal.add({"error": f"raised {type(error).__name__}: {error}"[:300]})
            status = 1
        journal.save(constants_of(module, request["constants"]))
    return status


if __name__ == "__main__":
    sys.exit(main())

"""Find what a leaf points at: a column of a table, a path in a JSON file, or an array."""

from __future__ import annotations

import io
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from pytest_sciscore.artifacts import ArtifactError
from pytest_sciscore.checks.common import some, titled
from pytest_sciscore.checks.lazy import Array, np
from pytest_sciscore.rubric.verdict import show
from pytest_sciscore.task.errors import TaskFault
from pytest_sciscore.task.submission import Files, Submission

_INDEX = re.compile(r"\[(-?[0-9]{1,18}|\*)\]|(-?[0-9]{1,18}|\*)(?=$|[.\[])")
_ABSENT = object()
_KINDS = {
    "table": (".csv", ".tsv", ".tab", ".parquet", ".pq"),
    "json": (".json",),
    "array": (".npy", ".npz"),
    "picture": (".png", ".jpg", ".jpeg", ".gif", ".svg", ".pdf", ".eps", ".tif", ".tiff", ".webp"),
}


def kind_of(file: str) -> str:
    """`table`, `json`, `array`, `picture`, or nothing, going by the file's name."""
    name = file.lower().removesuffix(".gz")
    return next((kind for kind, endings in _KINDS.items() if name.endswith(endings)), "")


def outputs_among(files: Files, patterns: Iterable[str]) -> list[str]:
    """The files that a run's declared outputs stand for: each is a file, a glob or a folder."""
    found: list[str] = []
    for pattern in patterns:
        if files.exists(pattern):
            found.append(pattern)
        else:
            found += files.names(pattern) + files.names(f"{pattern.rstrip('/')}/**/*")
    return list(dict.fromkeys(found))


def array_names(files: Files, file: str) -> list[str | None]:
    """The keys to read each array of a .npy or .npz file by."""
    import zipfile

    if not file.lower().endswith(".npz"):
        return [None]
    try:
        with zipfile.ZipFile(io.BytesIO(files.bytes(file))) as archive:
            return [name.removesuffix(".npy") for name in sorted(archive.namelist())] or [None]
    except (zipfile.BadZipFile, struct.error, ValueError, OverflowError, NotImplementedError):
        return [None]  # reading it says what is wrong


def read_json(files: Files, file: str, path: str) -> Any:
    """The value at `a.b[0].c`, or `a.b.0.c`. `[*]` takes each item of a list."""
    reached = [(len(path), files.json(file))]
    for value in _follow(reached[0][1], path, reached):
        return value
    left, value = min(reached, key=lambda stop: stop[0])
    where = path[: len(path) - left].rstrip(".") or "the file"
    raise ArtifactError(f"{file}: there is no {path}; {where} holds {describe(value)}")


def read_array(files: Files, file: str, column: str | None, path: str) -> Array:
    """Numbers of any shape, whole ones kept exact."""
    if column:
        table = files.table(file)
        values = table.values(column)
        return table.numbers(column) if values.dtype == object else values
    if kind_of(file) == "json" or (path and not kind_of(file)):
        return from_lists(read_json(files, file, path), titled(file, path))
    return files.array(file, path or None)


def read_reals(files: Files, file: str, column: str | None, path: str) -> Array:
    """At least one real number, as floats."""
    values, what = read_array(files, file, column, path), titled(file, column, path)
    if values.dtype.kind in "bc":
        kind = "booleans" if values.dtype.kind == "b" else "complex numbers"
        raise ArtifactError(f"{what} holds {kind}, not real numbers")
    if not values.size:
        raise ArtifactError(f"{what} holds no values")
    with np.errstate(over="ignore"):
        return np.asarray(values, dtype=float)


def require_finite(values: Array, what: str, column: str | None) -> None:
    odd = np.flatnonzero(~np.isfinite(values))
    if len(odd) and not values.ndim:
        raise ArtifactError(f"{what} is {values}, not a finite number")
    if len(odd):
        raise ArtifactError(
            f"{what}: {len(odd):,} of {values.size:,} values are not finite; "
            f"the first is {values.flat[odd[0]]}, at {position(values.shape, int(odd[0]), column)}"
        )


def read_truth(
    sub: Submission, file: str, column: str | None, path: str, expected: object
) -> Array:
    """The wanted numbers: those in `expected`, or in the file that it names, or the reference's."""
    with reading_truth():
        if expected is None or isinstance(expected, str):
            return read_array(*truth_file(sub, file, expected), column, path)
        return from_lists(expected, "expected")


def one_place(args: dict[str, Any]) -> None:
    """Validates the arguments that say where a check's numbers are."""
    if args["column"] and args["path"]:
        raise ValueError("give column for a table, or path for JSON or .npz, not both")
    if args["column"] and kind_of(args["file"]) in ("json", "array"):
        raise ValueError(f"{args['file']} has no columns. Give path instead.")


def from_lists(value: Any, what: str) -> Array:
    """A number, or nested lists of them, as an array."""
    shape: list[int] = []
    level = [value]
    while level and all(type(item) is list for item in level):
        if len(set(map(len, level))) > 1 or len(shape) == 32:
            raise ArtifactError(f"{what} is not a regular array: its lists differ in length")
        shape.append(len(level[0]))
        level = [item for row in level for item in row]
    for item in level:
        if type(item) not in (int, float):
            raise ArtifactError(f"{what} holds {describe(item)} where a number should be")
    whole = all(type(item) is int and abs(item) < 2**63 for item in level)
    return np.array(level, dtype=np.int64 if whole else float).reshape(shape)


def describe(value: Any) -> str:
    """A JSON value, in a few words."""
    if isinstance(value, dict):
        return f"a table with the keys {some(list(value), limit=8)}" if value else "an empty table"
    if isinstance(value, list):
        return f"a list of {len(value):,}"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return f"the string {show(value)}" if isinstance(value, str) else show(value)


def position(shape: tuple[int, ...], at: int, column: str | None = None) -> str:
    """Where a flat position lies: `row 3`, counted from 1, or `[0, 2]`."""
    if column:
        return f"row {at + 1:,}"
    return f"[{', '.join(str(index) for index in np.unravel_index(at, shape))}]"


def truth_file(sub: Submission, file: str, expected: str | None) -> tuple[Files, str]:
    """Where the ground truth is: a file of the task's, or the reference's copy."""
    return (sub.task, expected) if expected else (sub.reference, file)


@contextmanager
def reading_truth() -> Iterator[None]:
    """A fault in the ground truth is never the candidate's."""
    try:
        yield
    except ArtifactError as error:
        raise TaskFault(f"the ground truth: {error}") from None


def _follow(value: Any, path: str, reached: list[tuple[int, Any]]) -> Iterator[Any]:
    """Each reading of a path that leads somewhere. A key may itself hold dots and brackets."""
    reached.append((len(path), value))
    if not path:
        yield value
    elif isinstance(value, dict):
        ends = [len(path), *(at for at in range(len(path) - 1, 0, -1) if path[at] in ".[")]
        for end in ends:
            if path[:end] in value:
                yield from _follow(value[path[:end]], path[end:].removeprefix("."), reached)
    elif isinstance(value, list) and (step := _INDEX.match(path)):
        index, rest = step[1] or step[2], path[step.end() :].removeprefix(".")
        if index == "*":
            found = [next(_follow(item, rest, []), _ABSENT) for item in value]
            if not any(item is _ABSENT for item in found):
                yield found
        elif -len(value) <= int(index) < len(value):
            yield from _follow(value[int(index)], rest, reached)

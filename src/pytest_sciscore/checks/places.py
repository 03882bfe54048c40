"""Find what a leaf points at: a column of a table, a path in a JSON file, or an array."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pytest_sciscore.artifacts import ArtifactError
from pytest_sciscore.checks.filenames import array_names, kind_of
from pytest_sciscore.comparing.lazy_numpy import Array, np
from pytest_sciscore.comparing.nested import describe, flattened
from pytest_sciscore.errors import TaskFault
from pytest_sciscore.programs.submission import Files, Submission
from pytest_sciscore.wording import count

_INDEX = re.compile(r"\[(-?[0-9]{1,18}|\*)\]|(-?[0-9]{1,18}|\*)(?=$|[.\[])")
_ABSENT = object()


def read_json(files: Files, file: str, path: str) -> Any:
    """The value at `a.b[0].c`, or `a.b.0.c`. `[*]` takes each item of a list."""
    reached = [(len(path), files.json(file))]
    for value in _follow(reached[0][1], path, reached):
        return value
    left, value = min(reached, key=lambda stop: stop[0])
    where = path[: len(path) - left].rstrip(".") or "the file"
    raise ArtifactError(f"{file}: there is no {path}; {where} holds {describe(value)}")


def read_array(
    files: Files, file: str, column: str | None, path: str, *, pooled: bool = False
) -> Array:
    """Numbers of any shape, whole ones kept exact.

    `pooled` is for a check to which their layout is nothing. It also takes the values of JSON
    tables, and every array of a .npz file, as one flat array.
    """
    if column:
        table = files.table(file)
        values = table.values(column)
        return table.numbers(column) if values.dtype == object else values
    if kind_of(file) == "json" or (path and not kind_of(file)):
        value = read_json(files, file, path)
        return from_lists(flattened(value) if pooled else value, titled(file, path))
    if pooled and not path and len(names := array_names(files, file)) > 1:
        return np.concatenate([files.array(file, name).ravel() for name in names])
    return files.array(file, path or None)


def read_reals(
    files: Files, file: str, column: str | None, path: str, *, pooled: bool = False
) -> Array:
    """At least one real number, as floats."""
    values, what = read_array(files, file, column, path, pooled=pooled), titled(file, column, path)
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


def titled(file: str, *places: str | None) -> str:
    """`events.csv, ht_gev`: how a message begins."""
    return ", ".join(filter(None, (file, *places)))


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


def require_size(values: Array, least: int, what: str) -> None:
    if values.size < least:
        raise ArtifactError(f"{what} has {count(values.size, 'value')}: too small a sample")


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

"""Read a PaperBench or ARC-Bench rubric.json as it is."""

from collections import Counter
from pathlib import Path
from typing import Any

from pytest_sciscore.artifacts import parse_json
from pytest_sciscore.errors import Invalid, in_file
from pytest_sciscore.rubric.tolerance import is_number
from pytest_sciscore.rubric.tree import Node
from pytest_sciscore.task.decode import read_file


def read_rubric(path: Path) -> tuple[Node, list[str]]:
    """The tree, and warnings about it. The second node with the id `x` becomes `x~2`."""
    reader = _Reader()
    try:
        root = reader.node(read_file(path, parse_json), "the root")
    except Invalid as error:
        raise in_file(path, error) from None
    if root.is_leaf:
        raise in_file(path, 'the rubric has no leaves. Give the root some "sub_tasks".')
    return root, reader.warnings


class _Reader:
    def __init__(self) -> None:
        self.warnings: list[str] = []
        self._seen: Counter[str] = Counter()

    def node(self, data: Any, where: str) -> Node:
        if not isinstance(data, dict):
            raise Invalid(where, 'expected an object with "id", "weight" and "sub_tasks"')
        name = data.get("id")
        if not isinstance(name, str) or not name:
            raise Invalid(where, f'"id" must be a string that is not empty, not {name!r}')
        weight: Any = data.get("weight")
        if not is_number(weight) or not 0 <= weight <= 1e300:
            raise Invalid(name, f'"weight" must be a finite number, 0 or more, not {weight!r}')
        below = data.get("sub_tasks") or []
        if not isinstance(below, list):
            raise Invalid(name, '"sub_tasks" must be a list')
        unique = self._unique(name)
        children = [self.node(one, f"{name}.sub_tasks[{i}]") for i, one in enumerate(below)]
        return Node(
            unique,
            float(weight),
            str(data.get("requirements") or ""),
            tuple(children) or None,
            category=str(data.get("task_category") or ""),
        )

    def _unique(self, name: str) -> str:
        self._seen[name] += 1
        if self._seen[name] == 1:
            return name
        unique = self._unique(f"{name}~{self._seen[name]}")
        self.warnings.append(f'rubric.json repeats the id "{name}": the repeat is "{unique}"')
        return unique

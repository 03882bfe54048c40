"""JSON: the values at one path are a field, whichever item of a list they are in."""

import json
import marshal
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from pytest_sciscore.audit.documents.base import Document, Picker, Values
from pytest_sciscore.rubric.evidence import finite_or_none
from pytest_sciscore.rubric.tolerance import is_number

# An object with more keys than this holds data, like a list.
MAX_KEYS = 64
Place = tuple[str | int, ...]


class JsonDocument(Document):
    def __init__(self, value: Any, fixed: str | None = None) -> None:
        """`fixed` names a top-level list whose items are not rows of the answer."""
        super().__init__()
        self._fixed = 0, fixed
        self.keys: dict[str, tuple[str, ...]] = {}
        """The keys that lead to each field. Of a large object's keys, the first stands for all."""
        self._frozen = marshal.dumps([value])
        self._lists: list[Place] = []
        found: dict[str, list[tuple[Place, Any]]] = defaultdict(list)
        self._walk(value, (0,), "", found)
        self._places: dict[str, list[Place]] = {}
        for name, items in found.items():
            numbers = [item for item in items if is_number(item[1])]
            places, values = zip(*(numbers or items), strict=True)
            self._places[name] = list(places)
            self.keys[name] = tuple(step for step in places[0] if isinstance(step, str))
            self.fields[name] = (
                np.array(
                    [finite_or_none(one) if type(one) is int else one for one in values], float
                )
                if numbers
                else np.fromiter(values, object, len(values))
            )

    def with_values(self, changes: Mapping[str, Values]) -> bytes:
        root = marshal.loads(self._frozen)
        for name, values in changes.items():
            for place, value in zip(self._places[name], values.tolist(), strict=True):
                holder = _at(root, place[:-1])
                whole = type(holder[place[-1]]) is int and type(value) is float and value % 1 == 0
                holder[place[-1]] = int(value) if whole else value
        return json.dumps(root[0]).encode()

    def without(self, field: str) -> bytes | None:
        if not self.keys[field]:
            return None
        root = marshal.loads(self._frozen)
        for place in self._places[field]:
            last = max(at for at, step in enumerate(place) if isinstance(step, str))
            _at(root, place[:last]).pop(place[last], None)
        return json.dumps(root[0]).encode()

    def with_rows(self, pick: Picker) -> bytes | None:
        root = marshal.loads(self._frozen)
        for place in self._lists:  # Inner ones come first, while their places still hold.
            rows = _at(root, place)
            rows[:] = [rows[at] for at in pick(len(rows))]
        return json.dumps(root[0]).encode() if self._lists else None

    def _walk(self, value: Any, place: Place, name: str, found: dict[str, Any]) -> None:
        if isinstance(value, dict) and value:
            for key, item in value.items():
                step = key if len(value) <= MAX_KEYS else "*"
                self._walk(item, (*place, key), f"{name}.{step}" if name else step, found)
        elif isinstance(value, list) and value:
            for index, item in enumerate(value):
                self._walk(item, (*place, index), f"{name}[*]", found)
            if place != self._fixed:
                self._lists.append(place)
        else:
            found[name].append((place, value))


def _at(root: Any, place: Place) -> Any:
    for step in place:
        root = root[step]
    return root

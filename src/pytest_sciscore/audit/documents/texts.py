"""Text that a check parses for itself. Numbers are changed in place, and the layout stays."""

import re
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from pytest_sciscore.audit.documents.base import Document, Picker, Values

_NUMBER = re.compile(rb"(?<![\w.])[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?(?![\w]|\.\d)")
# Up to this many numbers are each a field. More are taken for columns, up to as many.
_FEW = 32


class TextDocument(Document):
    def __init__(self, data: bytes) -> None:
        super().__init__()
        self._data = data
        self._spans: dict[str, list[tuple[int, int]]] = defaultdict(list)
        found = [match.span() for match in _NUMBER.finditer(data)]
        column = last = 0
        for number, (start, end) in enumerate(found, 1):
            column = 1 if data.find(b"\n", last, start) >= 0 else min(column + 1, _FEW)
            name = f"number {number}" if len(found) <= _FEW else f"number {column} of each line"
            self._spans[name].append((start, end))
            last = end
        for name, spans in self._spans.items():
            self.fields[name] = np.array([float(data[start:end]) for start, end in spans])

    def with_values(self, changes: Mapping[str, Values]) -> bytes:
        edits = [
            (span, repr(new).removesuffix(".0").encode())
            for name, values in changes.items()
            for span, old, new in zip(
                self._spans[name], self.fields[name].tolist(), values.tolist(), strict=True
            )
            if new != old
        ]
        parts, last = [], 0
        for (start, end), text in sorted(edits):
            parts += [self._data[last:start], text]
            last = end
        return b"".join([*parts, self._data[last:]])

    def with_rows(self, pick: Picker) -> bytes | None:
        lines = self._data.splitlines()
        return b"".join(lines[at] + b"\n" for at in pick(len(lines))) if lines else None

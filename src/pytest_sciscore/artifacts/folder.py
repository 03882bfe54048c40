"""The files of one folder."""

from __future__ import annotations

import builtins
import csv
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pytest_sciscore.artifacts.documents import parse_json
from pytest_sciscore.artifacts.errors import ArtifactError
from pytest_sciscore.artifacts.table import Table
from pytest_sciscore.artifacts.text import decode_text


class Folder:
    def __init__(self, root: Path, *, fault: Callable[[str], Exception] = ArtifactError) -> None:
        self.root, self._fault = root, fault

    def exists(self, name: str) -> bool:
        return (self.root / name).is_file()

    def size(self, name: str) -> int:
        return len(self.bytes(name))

    def names(self, pattern: str = "**/*") -> list[str]:
        found = (path for path in self.root.glob(pattern) if path.is_file())
        return sorted(path.relative_to(self.root).as_posix() for path in found)

    def bytes(self, name: str) -> builtins.bytes:
        if not self.exists(name):
            raise self._fault(f"{name}: no such file")
        return (self.root / name).read_bytes()

    def text(self, name: str) -> str:
        return decode_text(self.bytes(name), name)

    def json(self, name: str) -> Any:
        data = self.bytes(name)
        try:
            return parse_json(data, name)
        except ArtifactError as error:
            raise self._fault(str(error)) from None

    def table(self, name: str) -> Table:
        rows = [row for row in csv.reader(io.StringIO(self.text(name))) if row]
        cells = {c[0].strip(): list(c[1:]) for c in zip(*rows, strict=False) if c[0]}
        return Table(name, cells, self._fault)

    def array(self, name: str, key: str | None = None) -> Any:
        import numpy as np

        loaded = np.load(io.BytesIO(self.bytes(name)), allow_pickle=False)
        return loaded if isinstance(loaded, np.ndarray) else loaded[key or loaded.files[0]]

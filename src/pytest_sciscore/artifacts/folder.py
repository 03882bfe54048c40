"""The files of one folder, each parsed once."""

from __future__ import annotations

import builtins
import marshal
import os
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from pytest_sciscore.artifacts import limits, paths
from pytest_sciscore.artifacts import source as formats
from pytest_sciscore.artifacts.errors import ArtifactError, Fault, Unreadable, blaming, quote
from pytest_sciscore.artifacts.formats.json import load_json
from pytest_sciscore.artifacts.source import to_text

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from pytest_sciscore.artifacts.table import Table

T = TypeVar("T")


class Folder:
    """Read-only access to the regular files under `root`.

    Every complaint about a file, even a later one from a Table, is `raise fault(message)`.
    Errors of the machine, such as MemoryError, are never turned into one.
    """

    def __init__(self, root: Path, *, fault: Fault = ArtifactError) -> None:
        self.root = Path(os.path.realpath(root))
        self._fault = fault
        self._parsed: dict[Hashable, object] = {}

    def exists(self, name: str) -> bool:
        """Whether `name` is a regular file within the folder. If not, `size` says why."""
        return paths.is_file(self.root, name)

    def size(self, name: str) -> int:
        """The file's size in bytes."""
        with self._reading(name):
            return paths.locate(self.root, name)[1].st_size

    def names(self, pattern: str = "**/*") -> list[str]:
        """The sorted relative names of the files that match a glob."""
        with blaming(pattern, self._fault):
            return paths.find(self.root, pattern)

    def bytes(self, name: str) -> builtins.bytes:
        """The file as it is on disk."""
        with self._reading(name):
            return paths.read(self.root, name, limits.DATA_BYTES)

    def text(self, name: str) -> str:
        """The file's text, with "\\n" for every line end."""
        return self._once(name, "text", limits.TEXT_BYTES, to_text)

    def json(self, name: str) -> Any:
        """The file's value, as a copy that the caller may change."""
        # marshal is only a fast deep copy of plain data: it never sees the file's bytes.
        frozen = self._once(name, "json", limits.TEXT_BYTES, lambda d: marshal.dumps(load_json(d)))
        return marshal.loads(frozen)

    def table(self, name: str) -> Table:
        """A delimited text file or a Parquet file."""
        from pytest_sciscore.artifacts.formats.delimited import load_sheet
        from pytest_sciscore.artifacts.table import Table

        def load(data: builtins.bytes) -> Table:
            return Table(name, load_sheet(data), self._fault)

        return self._once(name, "table", limits.DATA_BYTES, load)

    def array(self, name: str, key: str | None = None) -> NDArray[Any]:
        """A read-only array of numbers. `key` picks a member of a .npz or a column of a table."""
        from pytest_sciscore.artifacts.formats.npy import load_array

        array = self._once(name, ("array", key), limits.DATA_BYTES, lambda d: load_array(d, key))
        return array.view()

    def _once(
        self, name: str, form: Hashable, limit: int, load: Callable[[builtins.bytes], T]
    ) -> T:
        with self._reading(name):
            if (name, form) not in self._parsed:
                data = paths.read(self.root, name, limit)
                try:
                    self._parsed[name, form] = load(formats.unpack(data, limit))
                except Unreadable as cause:
                    self._parsed[name, form] = Unreadable(str(cause))  # drops the traceback's data
            parsed = self._parsed[name, form]
            if isinstance(parsed, Unreadable):
                raise Unreadable(str(parsed))
            return cast(T, parsed)

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        with blaming(name, self._fault):
            try:
                yield
            except paths.Missing as missing:
                if near := paths.near_name(self.root, name):
                    raise Unreadable(f"{missing}, but there is {quote(near)}") from None
                raise

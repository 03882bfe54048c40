"""What a file format can do. A new one is a module in this folder with a subclass of `Format`.

A file is a set of named members, each an array: the columns of a table, the arrays of a container,
the values at each path of a JSON document, or the numbers in a text.
"""

from __future__ import annotations

import pkgutil
import re
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from importlib import import_module
from typing import Any, ClassVar, Literal

from pytest_sciscore.artifacts.errors import Unreadable, listing, quote
from pytest_sciscore.artifacts.lazy import Array
from pytest_sciscore.artifacts.names import ColumnsByName
from pytest_sciscore.artifacts.source import Source
from pytest_sciscore.artifacts.table import Sheet

Form = Literal["table", "json", "array", "text"]
"""The shape of a file's data. Outside this folder, code knows these four and no format."""
Changes = Mapping[str, Array | None]
"""The new values of some members, or None to take one out."""
Picker = Callable[[int, str], Array]
"""Given a number of rows and the name of what has them, which to keep and in what order."""


class Format:
    """One file, by default a container of arrays. A subclass gives `members`, `read` and `dump`.

    Its module must import its library lazily, and its methods raise Unreadable for a flaw.
    """

    what: ClassVar[str]
    form: ClassVar[Form] = "array"
    signature: ClassVar[bytes] = b""
    """A regular expression for the file's first bytes."""
    suffixes: ClassVar[tuple[str, ...]] = ()

    def __init__(self, source: Source) -> None:
        self.source = source

    @classmethod
    def detect(cls, source: Source) -> bool:
        return bool(cls.signature and re.match(cls.signature, source.head))

    def members(self) -> list[str]:
        raise NotImplementedError

    def read(self, member: str) -> Array:
        """One of `members`, and no more of the file. What is not a number comes as objects."""
        raise NotImplementedError

    def dump(self, data: Any) -> bytes | None:
        """A file that holds `data`: here, an array for each member. None if there can be none."""
        raise NotImplementedError

    def write(self, changes: Changes, rows: Picker | None = None) -> bytes | None:
        """The file with those changes, or None if it cannot hold them."""
        data = {m: changes[m] if m in changes else self._readable(m) for m in self.members()}
        kept = {m: a for m, a in data.items() if a is not None}
        if rows:
            kept = {m: a[rows(len(a), m)] if a.ndim else a for m, a in kept.items()}
        return self.dump(kept) if kept else None

    def _readable(self, member: str) -> Array | None:
        try:
            return self.read(member)
        except Unreadable:
            return None  # No check can read it either.

    def keys(self, member: str) -> tuple[str, ...]:
        """The names that lead to a member."""
        return (member,)

    def array(self, path: str | None) -> Array:
        """The member that a check asks for. A file's only one needs no name."""
        names = self.members()
        if path is None and len(names) > 1:
            raise Unreadable(f"holds several arrays where one is expected: {listing(names)}")
        if not names:
            raise Unreadable(f"is {self.what} with no arrays in it")
        if path is not None and path not in names:
            raise Unreadable(f"has no array {quote(path)}. Its arrays are {listing(names)}")
        return self.read(names[0] if path is None else path)

    def sheet(self) -> Sheet:
        raise Unreadable(f"is {self.what}. Save the table as CSV or Parquet")

    def data(self) -> Any:
        """The whole file as plain data, which the caller may change."""
        raise Unreadable(f"is not text: it is {self.what}")


class Tabular(Format):
    """A table, whose members are its columns. A subclass gives `load` and `write`."""

    form = "table"

    def load(self) -> Sheet:
        raise NotImplementedError

    def members(self) -> list[str]:
        return [column.name for column in self._sheet.without_row_numbers()]

    def read(self, member: str) -> Array:
        return self._sheet.values(self._columns[member])

    def array(self, path: str | None) -> Array:
        return self._sheet.matrix(None if path is None else self._columns[path])

    def sheet(self) -> Sheet:
        return self._sheet

    @cached_property
    def _sheet(self) -> Sheet:
        return self.load()

    @cached_property
    def _columns(self) -> ColumnsByName:
        return ColumnsByName(self._sheet.columns)


def form_by_name(name: str) -> Form | None:
    """What a file of this name usually holds."""
    plain = name.lower().removesuffix(".gz")
    return next((kind.form for kind in _formats() if plain.endswith(kind.suffixes)), None)


def detect(source: Source, wanted: Form | None) -> type[Format]:
    """The format that the contents show. Text that shows none is read in the wanted form."""
    from pytest_sciscore.artifacts.formats import delimited, json, text

    plain = {"table": delimited.Delimited, "array": delimited.Delimited, "json": json.Json}
    found = next((kind for kind in _formats() if kind.detect(source)), None)
    return found or plain.get(wanted or form_by_name(source.name) or "", text.Text)


@cache
def _formats() -> list[type[Format]]:
    """Subclasses come first: a format that builds on another is a special case of it."""
    modules = [import_module(f"{__name__}.{one.name}") for one in pkgutil.iter_modules(__path__)]
    classes = [one for module in modules for one in vars(module).values() if isinstance(one, type)]
    found = dict.fromkeys(one for one in classes if issubclass(one, Format))
    return sorted(found, key=lambda kind: -len(kind.__mro__))

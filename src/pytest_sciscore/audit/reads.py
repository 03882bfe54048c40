"""Watch what a check reads, so that only those files and fields need be mutated."""

from __future__ import annotations

import copy
from dataclasses import dataclass, field
from typing import Any

from pytest_sciscore.artifacts import Contents, Folder, Table, formats
from pytest_sciscore.artifacts.formats.json import MAX_KEYS
from pytest_sciscore.audit.mutants import Document, Form

EVERY_KEY = "\0"
Keys = tuple[str, ...]


@dataclass
class FileReads:
    """How one leaf read one file."""

    folders: list[Folder] = field(default_factory=list)
    """Each copy that it read: more than one if it compares runs."""
    forms: set[Form] = field(default_factory=set)
    columns: set[str] = field(default_factory=set)
    keys: dict[Keys, set[str]] = field(default_factory=dict)
    """For each object in JSON, the keys that it looked up."""

    @property
    def form(self) -> Form:
        """A check that also reads the raw text may depend on a layout that only text keeps."""
        order: tuple[Form, ...] = ("text", "table", "json", "array")
        return next((form for form in order if form in self.forms), "opaque")

    def uses(self, document: Document, name: str) -> bool:
        """False only where the check read other fields and not this one."""
        if document.contents.form == "table":
            return name.strip().casefold() in self.columns
        if document.contents.form != "json":
            return True
        keys = document.contents.keys(name)
        for depth, key in enumerate(keys):
            looked = self.keys.get(keys[:depth])
            if not looked or EVERY_KEY in looked:
                return True
            if key not in looked:
                return False
        return True

    def add(self, other: FileReads) -> None:
        self.folders += [folder for folder in other.folders if folder not in self.folders]
        self.forms |= other.forms
        self.columns |= other.columns
        for keys, looked in other.keys.items():
            self.keys.setdefault(keys, set()).update(looked)


@dataclass
class Reads:
    """What one leaf read."""

    files: dict[str, FileReads] = field(default_factory=dict)
    runs: bool = False
    reruns: bool = False
    """It also read a run made again, or on other inputs."""
    shared: set[Any] = field(default_factory=set)
    """What it took from `sub.once`, where another leaf may have done the reading."""

    @property
    def looks_inside(self) -> bool:
        """Whether it read values, and did not only open the files."""
        return any(one.columns or one.keys or "array" in one.forms for one in self.files.values())

    def file(self, name: str) -> FileReads:
        return self.files.setdefault(name, FileReads())

    def inherit(self, other: Reads) -> None:
        if self.shared & other.shared:
            self.runs, self.reruns = self.runs or other.runs, self.reruns or other.reruns
            for name, reads in other.files.items():
                self.file(name).add(reads)


class Watcher:
    """Notes each read under the leaf that is being graded."""

    def __init__(self) -> None:
        self.reads = Reads()

    def note(self, folder: Folder, name: str, form: Form) -> FileReads:
        reads = self.reads.file(name)
        reads.add(FileReads([folder], {form}))
        return reads


class WatchedMemory(dict[Any, Any]):
    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher

    def __getitem__(self, key: Any) -> Any:
        self._watcher.reads.shared.add(key)
        return super().__getitem__(key)


class WatchedFile(Folder):
    """Stands in for the folder that holds one file."""

    def __init__(self, real: Folder, name: str, watcher: Watcher) -> None:
        self.root, self._real, self._name, self._watcher = real.root, real, name, watcher

    def exists(self, name: str) -> bool:
        return self._noted("opaque").exists(name)

    def size(self, name: str) -> int:
        return self._noted("opaque").size(name)

    def bytes(self, name: str) -> Any:
        return self._noted("text").bytes(name)

    def text(self, name: str) -> str:
        return self._noted("text").text(name)

    def array(self, name: str, key: str | None = None) -> Any:
        is_column = key is not None and self._real.contents(name, "table").form == "table"
        if key and is_column:
            self._watcher.reads.file(self._name).columns.add(key.strip().casefold())
        return self._noted("table" if is_column else "array").array(name, key)

    def json(self, name: str) -> Any:
        return self._watch(self._noted("json").json(name), ())

    def table(self, name: str) -> Table:
        table = copy.copy(self._noted("table").table(name))
        for method in ("numbers", "values", "strings"):
            setattr(table, method, self._watch_columns(getattr(table, method)))
        return table

    def contents(
        self, name: str, form: formats.Form | None = None, *, in_place: bool = False
    ) -> Contents:
        contents = self._noted("opaque").contents(name, form, in_place=in_place)
        if contents.form == "table":
            contents.read = self._watch_columns(contents.read)
        self._noted(contents.form)
        return contents

    def look_up(self, keys: Keys, key: str) -> None:
        self._watcher.reads.file(self._name).keys.setdefault(keys, set()).add(key)

    def _noted(self, form: Form) -> Folder:
        self._watcher.note(self._real, self._name, form)
        return self._real

    def _watch_columns(self, read: Any) -> Any:
        def watched(column: str) -> Any:
            self._watcher.reads.file(self._name).columns.add(column.strip().casefold())
            return read(column)

        return watched

    def _watch(self, value: Any, keys: Keys) -> Any:
        if isinstance(value, list):
            return [self._watch(item, keys) for item in value]
        if not isinstance(value, dict):
            return value
        watched = _WatchedObject({k: self._watch(v, (*keys, k)) for k, v in value.items()})
        watched.file, watched.path = self, keys
        return watched


class _WatchedObject(dict[str, Any]):
    file: WatchedFile
    path: Keys

    def __deepcopy__(self, memo: Any) -> _WatchedObject:
        twin = _WatchedObject({k: copy.deepcopy(v, memo) for k, v in super().items()})
        twin.file, twin.path = self.file, self.path
        return twin


def _noting(method: str) -> Any:
    """A method of dict that looks up its first argument or, with none, every key."""

    def noted(self: _WatchedObject, *args: Any) -> Any:
        self.file.look_up(self.path, args[0] if args and len(self) <= MAX_KEYS else EVERY_KEY)
        return getattr(dict, method)(self, *args)

    return noted


for _method in ("__getitem__", "get", "pop", "__contains__", "__iter__", "items", "values"):
    setattr(_WatchedObject, _method, _noting(_method))

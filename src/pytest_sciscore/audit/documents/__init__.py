"""A file as named fields of values, which can be changed and written again."""

import io
import zipfile

from pytest_sciscore.artifacts import ArtifactError, Folder
from pytest_sciscore.audit.documents.arrays import ArrayDocument
from pytest_sciscore.audit.documents.base import Document, Form, Values
from pytest_sciscore.audit.documents.tables import TableDocument
from pytest_sciscore.audit.documents.texts import TextDocument
from pytest_sciscore.audit.documents.trees import JsonDocument
from pytest_sciscore.programs.kinds.calls import output_name

__all__ = ["Document", "Form", "JsonDocument", "TableDocument", "Values", "is_calls", "load"]

_MOST_TEXT = 8 * 2**20
_DRAWINGS = (".svg", ".eps", ".pdf")


def is_calls(name: str) -> bool:
    """Whether this is the record of what a called function returned."""
    return name.endswith(output_name(""))


def load(folder: Folder, name: str, form: Form) -> Document:
    """The file, parsed as a check parsed it. It has no fields if that cannot be done."""
    try:
        if form == "table":
            return TableDocument(folder.table(name))
        if form == "json":
            return JsonDocument(folder.json(name), "calls" if is_calls(name) else None)
        if form == "array":
            return _arrays(folder, name)
        if form == "text" and folder.size(name) <= _MOST_TEXT and not name.endswith(_DRAWINGS):
            data = folder.bytes(name)
            return Document() if b"\0" in data else TextDocument(data)
    except (ArtifactError, zipfile.BadZipFile):
        pass
    return Document()


def _arrays(folder: Folder, name: str) -> Document:
    data = folder.bytes(name)
    if data.startswith(b"PK"):
        arrays = {}
        for member in zipfile.ZipFile(io.BytesIO(data)).namelist():
            key = member.removesuffix(".npy")
            try:
                arrays[key] = folder.array(name, key)
            except ArtifactError:
                continue  # No check can read it either.
        return ArrayDocument(arrays)
    return ArrayDocument({"": folder.array(name)})

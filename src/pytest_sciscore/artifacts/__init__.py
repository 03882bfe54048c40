"""Readers for the files that people hand in. Importing them loads neither numpy nor pyarrow."""

from pytest_sciscore.artifacts.errors import ArtifactError
from pytest_sciscore.artifacts.folder import Contents, Folder
from pytest_sciscore.artifacts.formats.json import parse_json
from pytest_sciscore.artifacts.hints import Hints
from pytest_sciscore.artifacts.source import decode_text
from pytest_sciscore.artifacts.table import Table
from pytest_sciscore.artifacts.toml import parse_toml

__all__ = [
    "ArtifactError",
    "Contents",
    "Folder",
    "Hints",
    "Table",
    "decode_text",
    "parse_json",
    "parse_toml",
]

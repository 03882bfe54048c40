"""JSON and TOML."""

import json
import tomllib
from typing import Any

from pytest_sciscore.artifacts.errors import ArtifactError
from pytest_sciscore.artifacts.text import decode_text


def parse_json(data: bytes, name: str) -> Any:
    try:
        return json.loads(decode_text(data, name))
    except (ValueError, RecursionError) as error:
        raise ArtifactError(f"{name}: not valid JSON: {error}") from None


def parse_toml(data: bytes, name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(decode_text(data, name))
    except (ValueError, RecursionError) as error:
        raise ArtifactError(f"{name}: not valid TOML: {error}") from None

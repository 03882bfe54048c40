"""Print where an interpreter finds its modules, and which of the named ones it lacks."""

from __future__ import annotations

import json
import os
import sys
from importlib.util import find_spec


def _places(name: str) -> list[str] | None:
    try:
        spec = find_spec(name)
    except Exception:
        return None
    if spec is None:
        return None
    return list(spec.submodule_search_locations or [spec.origin or ""])


def _read(folder: str, name: str) -> str:
    try:
        with open(os.path.join(folder, name), encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def _editable() -> list[str]:
    """Packages that an import hook finds, outside sys.path."""
    found = []
    for entry in filter(os.path.isdir, sys.path):
        for name in sorted(os.listdir(entry)) if os.access(entry, os.R_OK) else []:
            info = os.path.join(entry, name)
            if name.endswith(".dist-info") and '"editable"' in _read(info, "direct_url.json"):
                for module in _read(info, "top_level.txt").split() or [name.partition("-")[0]]:
                    found += _places(module) or []
    return found


def main() -> None:
    description = {
        "version": sys.version,
        "executable": sys.executable,
        "prefixes": [sys.prefix, sys.exec_prefix, sys.base_prefix, sys.base_exec_prefix],
        "library": os.path.dirname(os.__file__),
        "path": sys.path,
        "editable": _editable(),
        "missing": [name for name in sys.argv[1:] if _places(name) is None],
    }
    print("\n" + json.dumps(description))

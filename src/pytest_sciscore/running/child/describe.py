"""Print where an interpreter finds its modules, and which of the named ones it lacks."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from importlib.util import find_spec
from pathlib import Path


def _places(name: str) -> list[str] | None:
    with contextlib.suppress(Exception):
        spec = find_spec(name)
        return list(spec.submodule_search_locations or [spec.origin or ""]) if spec else None
    return None


def _editable() -> list[str]:
    """Packages that an import hook finds, outside sys.path."""
    found = []
    for url in (u for at in sys.path for u in sorted(Path(at).glob("*.dist-info/direct_url.json"))):
        with contextlib.suppress(OSError, ValueError):
            if b'"editable"' in url.read_bytes():
                listed = "".join(top.read_text() for top in url.parent.glob("top_level.txt"))
                for module in listed.split() or [url.parent.name.partition("-")[0]]:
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

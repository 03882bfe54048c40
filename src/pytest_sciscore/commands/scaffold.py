"""Write a set of new files: all of them or none, and never over one that exists."""

import io
import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from pytest_sciscore.errors import in_file, shown
from pytest_sciscore.wording import printable


def create(files: Mapping[Path, bytes | Path]) -> None:
    """Each file gets its bytes, or a copy of another file's."""
    for path in files:
        if os.path.lexists(path):
            raise in_file(
                path, "it exists, so nothing was written. Move it, or choose another name."
            )
    with ExitStack() as undo:
        for path, data in files.items():
            try:
                for folder in reversed([one for one in path.parents if not os.path.lexists(one)]):
                    folder.mkdir()
                    undo.callback(_remove, folder)
                with path.open("xb") as file:
                    undo.callback(_remove, path)
                    with data.open("rb") if isinstance(data, Path) else io.BytesIO(data) as source:
                        shutil.copyfileobj(source, file)
            except OSError as error:
                problem = f"cannot be written: {error.strerror}. Nothing was changed."
                raise in_file(path, f"{problem} Choose another place.") from None
        undo.pop_all()


def say(*lines: str) -> None:
    """Print in any locale, with nothing in a name able to act on the terminal."""
    ascii_only = (sys.stdout.encoding or "").lower().replace("-", "") != "utf8"
    print(printable("\n".join(lines), ascii_only=ascii_only))


def word(path: Path) -> str:
    """A path as one word of a shell command."""
    return shlex.quote(shown(path))


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.rmdir() if path.is_dir() else path.unlink()

"""Folders that the workers of one grading make in its scratch folder, and share."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from pytest_sciscore.errors import TaskFault, UserError


def stage(files: Mapping[str, bytes], scratch: Path) -> Path:
    """A folder that holds these files. The same files get the same folder."""
    digest = hashlib.sha256()
    for name, data in sorted(files.items()):
        digest.update(b"%s\0%d\0" % (os.fsencode(name), len(data)))
        digest.update(data)
    folder = scratch / f"staged-{digest.hexdigest()[:32]}"
    if not folder.exists():
        draft = Path(tempfile.mkdtemp(dir=scratch))
        for name, data in files.items():
            if not (draft / name).resolve().is_relative_to(draft.resolve()):
                raise TaskFault(f'"{name}" is not a path inside the working directory')
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(data)
        publish(draft, folder)
    return folder


def publish(draft: Path, folder: Path) -> None:
    """Give a finished folder its name, unless another worker has just made the same one."""
    try:
        draft.rename(folder)
    except OSError:
        if not folder.is_dir():
            raise
        shutil.rmtree(draft)


def make_scratch() -> Path:
    """A new folder for what one grading or audit stages and runs. The caller removes it."""
    try:
        return Path(tempfile.mkdtemp(prefix="sciscore-")).resolve()
    except OSError as error:
        raise UserError(f"no temporary folder could be made: {error}. Set TMPDIR.") from None

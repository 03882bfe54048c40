"""Unpack a candidate that was handed in as a zip or tar archive, within bounds."""

import errno
import lzma
import os
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

from pytest_sciscore.artifacts import ArtifactError
from pytest_sciscore.running import Scratch, content_hash
from pytest_sciscore.task.model import name_of

SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MAX_BYTES = 512 * 2**20
MAX_MEMBERS = 20_000
MAX_DEPTH = 50

_LITTER = {"__MACOSX", ".DS_Store", "Thumbs.db", "desktop.ini"}
_DAMAGE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    KeyError,
    NotImplementedError,
    RuntimeError,
    ValueError,
)
# Any other error number is the machine's, such as a full disk, and must not become a grade.
_ARCHIVES_FAULT = {None, errno.EEXIST, errno.EINVAL, errno.EISDIR, errno.ENAMETOOLONG}
_ARCHIVES_FAULT |= {errno.ENOTDIR, errno.EACCES}


class _Member(NamedTuple):
    name: str
    size: int
    mode: int
    open: Callable[[], IO[bytes] | None] | None = None
    """None for a folder or a link."""
    link: str = ""
    is_folder: bool = False


def stem(name: str) -> str:
    """An archive's name without its suffix. Empty for any other file."""
    return next((name[: -len(end)] for end in SUFFIXES if name.lower().endswith(end)), "")


def extract(archive: Path, scratch: Scratch) -> Path:
    """The folder of the archive's files, less the litter of macOS and Windows."""

    def unpack(folder: Path) -> bytes:
        folder.mkdir()
        try:
            _write(_members(archive), folder)
        except (ArtifactError, OSError, *_DAMAGE) as error:
            if isinstance(error, OSError) and error.errno not in _ARCHIVES_FAULT:
                raise
            cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
            raise ArtifactError(f"{name_of(archive)} cannot be unpacked: {cause:.200}") from None
        return b""

    return scratch.once(f"archive-{content_hash(archive)[:32]}", unpack)[0]


def unwrap(folder: Path, wanted: frozenset[str]) -> Path:
    """Step into a lone folder, until one of the `wanted` paths is found."""
    while len(inside := list(folder.iterdir())) == 1:
        found = any(os.path.lexists(folder / path) for path in wanted)
        if found or inside[0].is_symlink() or not inside[0].is_dir():
            break
        folder = inside[0]
    return folder


def _members(archive: Path) -> Iterator[_Member]:
    if archive.name.lower().endswith(".zip"):
        with zipfile.ZipFile(archive) as zipped:
            yield from (_zip_member(zipped, info) for info in zipped.infolist())
        return
    with tarfile.open(archive) as tar:
        for entry in tar:
            if entry.isfile() or entry.islnk():
                size = tar.getmember(entry.linkname).size if entry.islnk() else entry.size
                yield _Member(entry.name, size, entry.mode, partial(tar.extractfile, entry))
            else:
                yield _Member(entry.name, entry.size, 0, None, entry.linkname, entry.isdir())


def _zip_member(zipped: zipfile.ZipFile, info: Any) -> _Member:
    name = info.filename.replace("\\", "/")
    if not info.flag_bits & 0x800:
        # macOS writes UTF-8 names without saying so.
        try:
            name = name.encode("cp437").decode()
        except UnicodeError:
            name = info.filename.replace("\\", "/")
    mode = info.external_attr >> 16
    if info.flag_bits & 1:
        raise ArtifactError("it is encrypted. Pack it without a password.")
    if stat.S_ISLNK(mode):
        with zipped.open(info) as link:
            return _Member(name, 0, 0, link=os.fsdecode(link.read(1024)))
    if name.endswith("/"):
        return _Member(name, 0, 0, is_folder=True)
    return _Member(name, info.file_size, mode, partial(zipped.open, info))


def _write(members: Iterator[_Member], root: Path) -> None:
    total, links = 0, []
    for count, member in enumerate(members, 1):
        total += abs(member.size)
        path = PurePosixPath(member.name)
        if count > MAX_MEMBERS or total > MAX_BYTES or len(path.parts) > MAX_DEPTH:
            limits = f"{MAX_MEMBERS:,} files, {MAX_BYTES >> 20} MiB or {MAX_DEPTH} nested folders"
            raise ArtifactError(f"it holds more than {limits}")
        if member.is_folder and not path.name:
            continue  # Some programs list the root itself, as "/".
        if path.is_absolute() or ".." in path.parts:
            raise ArtifactError(f"{member.name!r} would land outside its folder")
        if any(part in _LITTER or part.startswith("._") for part in path.parts):
            continue
        target = root / path
        if member.is_folder:
            target.mkdir(parents=True, exist_ok=True)
        elif member.link:
            links.append((target, member.link))
        elif member.open and (source := member.open()):
            target.parent.mkdir(parents=True, exist_ok=True)
            with source, target.open("wb") as file:
                _copy(source, file, member.size)
            target.chmod(0o755 if member.mode & 0o100 else 0o644)
    # Every folder first and links last, so that nothing is ever written through a link.
    for target, _ in links:
        target.parent.mkdir(parents=True, exist_ok=True)
    for target, link in links:
        target.symlink_to(link)


def _copy(source: IO[bytes], file: IO[bytes], size: int) -> None:
    while size > 0 and (chunk := source.read(min(size, 2**20))):
        size -= file.write(chunk)
    # Reading on to the end is what makes zipfile test its checksum.
    if source.read(1):
        raise ArtifactError("a file in it is larger than it claims")

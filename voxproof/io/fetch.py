"""Download ModelNet."""

import hashlib
import shutil
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO

from voxproof import limits
from voxproof.errors import VoxproofError, errors_about
from voxproof.io.atomic import atomic
from voxproof.io.tree import is_litter
from voxproof.progress import track

_MEGABYTE = 1_000_000


@dataclass(frozen=True)
class Source:
    """An archive, with its size in bytes and its SHA-256 sum where they are known."""

    url: str
    classes: int
    size: int | None = None
    sha256: str | None = None


SOURCES = {
    "modelnet10": Source(
        "https://3dvision.princeton.edu/projects/2014/3DShapeNets/ModelNet10.zip",
        classes=10,
        size=473_402_300,
        sha256="9d8679435fc07d1d26f13009878db164a7aa8ea5e7ea3c8880e42794b7307d51",
    ),
    "modelnet40": Source(
        "https://modelnet.cs.princeton.edu/ModelNet40.zip",
        classes=40,
        size=2_039_180_837,
        sha256="42dc3e656932e387f554e25a4eb2cc0e1a1bd3ab54606e2a9eae444c60e536ac",
    ),
}


def fetch(name: str, folder: str | PathLike[str], *, url: str | None = None) -> Path:
    """Make `folder` the data set `name`, as `<class>/<train|test>/<file>.off`, and return it.

    The folder must be new or empty, or else the result of the same fetch, which is then left as it is.
    The official archive must have its known SHA-256 sum. `url` names a mirror, whose archive may have been repacked,
    so only its layout and the zip format's own checksums are checked.

        fetch("modelnet10", "data/modelnet10")
    """
    if name not in SOURCES:
        raise VoxproofError(f"cannot fetch {name!r}; choose {' or '.join(SOURCES)}")
    source = SOURCES[name] if url is None else Source(url, SOURCES[name].classes)
    folder = Path(folder)
    receipt = f".fetched-{name}"
    with errors_about(folder):
        if (folder / receipt).exists():
            return folder
        if folder.exists() and (any(folder.iterdir()) or folder.samefile(".")):
            raise VoxproofError("is in use, and nothing was changed; name a new folder")
        with atomic(folder.resolve()) as partial:
            partial.mkdir()
            archive = partial / "download.zip"
            _download(source, archive, name)
            _extract(source, archive, partial)
            archive.unlink()
            (partial / receipt).touch()
    return folder


@dataclass
class _CountingWriter:
    file: BinaryIO
    on_growth: Callable[[int], object]

    def write(self, chunk: bytes) -> None:
        limits.check_limit(self.file.tell() + len(chunk), limits.MAX_ARCHIVE_BYTES, "bytes of download")
        self.file.write(chunk)
        self.on_growth(self.file.tell())

    def flush(self) -> None:
        self.file.flush()


def _download(source: Source, archive: Path, title: str) -> None:
    from pooch import HTTPDownloader

    total: Any = source.size and source.size // _MEGABYTE
    with archive.open("wb") as file, track(None, title, total, "MB") as bar:
        try:
            writer = _CountingWriter(file, lambda size: bar.update(size // _MEGABYTE - bar.n))
            HTTPDownloader(chunk_size=1 << 18)(source.url, writer, None)
        except OSError as error:
            raise VoxproofError(f"cannot download {source.url}: {error}") from error
    size = archive.stat().st_size
    if source.size not in (None, size):
        raise VoxproofError(f"{source.url} gave {size:,} bytes, not the expected {source.size:,}")
    if source.sha256:
        with archive.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
        if found != source.sha256:
            raise VoxproofError(f"{source.url} has the SHA-256 sum {found}, not the expected {source.sha256}")


def _extract(source: Source, archive: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(archive) as zipped:
            for name, member in _meshes(source, zipped.infolist()).items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                # zipfile stops at the member's stated size, and checks its CRC there.
                with zipped.open(member) as packed, (folder / name).open("xb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeDecodeError) as error:
        raise VoxproofError(f"{source.url} is not a sound zip archive: {error}") from error


def _meshes(source: Source, members: list[zipfile.ZipInfo]) -> dict[PurePosixPath, zipfile.ZipInfo]:
    """The members to extract, by `<class>/<split>/<file>`."""
    limits.check_limit(len(members), limits.MAX_ARCHIVE_MEMBERS, "files in one archive")
    limits.check_limit(sum(member.file_size for member in members), limits.MAX_ARCHIVE_BYTES, "bytes unpacked")
    meshes = {}
    for member in members:
        path = PurePosixPath(member.filename.replace("\\", "/"))
        if path.is_absolute() or ".." in path.parts:
            raise VoxproofError(f"{source.url} holds {member.filename!r}, which leads out of the folder")
        if member.is_dir() or path.suffix.lower() != ".off" or any(map(is_litter, path.parts)):
            continue
        name = PurePosixPath(*path.parts[-3:])
        if len(name.parts) < 3 or name.parent.name not in ("train", "test") or name in meshes:
            raise VoxproofError(f"{source.url} holds {member.filename!r}, which does not fit ModelNet's layout")
        meshes[name] = member
    classes = len({name.parts[0] for name in meshes})
    if classes != source.classes or len({name.parent for name in meshes}) != 2 * classes:
        raise VoxproofError(f"{source.url} does not hold {source.classes} classes, each with train and test meshes")
    return meshes

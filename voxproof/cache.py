"""Results that are slow to derive from a file, kept on disk. Every command also works without them.

The cache has a limit, and the entries that were used longest ago go first. Its folder may be one that the user keeps
other things in, so only files with an entry's name, place and first bytes are ever deleted.
"""

import math
import os
import re
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from voxproof import __version__
from voxproof.errors import VoxproofError
from voxproof.io.atomic import write_bytes
from voxproof.io.files import companions
from voxproof.paths import cache_folder
from voxproof.seeding import digest
from voxproof.settings import require

VERSION = 2
DEFAULT_GIGABYTES = 5.0
_BLOCK = 4096
_HEADROOM = 0.1
"""The share of the limit that trimming frees. So much can be written before the entries must be listed again."""
_USE_NOTED_EVERY_SECONDS = 60
_ABANDONED_AFTER_SECONDS = 3600
_KINDS_OF_VERSION_1 = "caffe|clouds|identities|models|speeds|tensors"
_SHARD = re.compile(rf"(?:v1/(?:{_KINDS_OF_VERSION_1})|v{VERSION}/[\w-]+)/[0-9a-f]{{2}}")
_ENTRY = re.compile(r"(?:[0-9a-f]{30}|(?P<partial>\.partial-[0-9a-f]{8}))(?:\.pcd|\.onnx)?")
_TALLY = re.compile(r"\.voxproof-written-\d+")


@dataclass(frozen=True)
class Usage:
    """Where the cache is, how many entries it has, and their size and its limit in bytes."""

    folder: Path
    entries: int
    size: int
    limit: int


class _Entry(NamedTuple):
    current: bool
    used: float
    size: int
    path: str


def file_stamp(path: Path) -> tuple[int, ...]:
    """Changes with the file. The inode's change time catches a copy that keeps the size and the modification time."""
    statuses = [path.stat()]
    with suppress(VoxproofError):  # Reading the file will report its damage.
        statuses += [buffer.stat() for buffer in companions(path)]
    return tuple(n for s in statuses for n in (s.st_dev, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns))


def remembered(kind: str, subject: object, state: object, make: Callable[[], bytes]) -> bytes:
    """What `make` gives, from the cache if it was stored for this `subject` in this `state`.

    A subject, such as a path with some settings, has one entry. A new state, such as its `file_stamp`, replaces it.

    Example:
        `remembered("clouds", str(path), file_stamp(path), lambda: scan(path).tobytes())`
    """
    name, version, limit = digest(subject), digest(__version__, state).encode(), size_limit()
    path = cache_folder().joinpath(f"v{VERSION}", kind, name[:2], name[2:])
    with suppress(OSError), path.open("rb") as file:
        header, content = file.read(len(version) + 4), file.read()
        if header == version + zlib.crc32(content).to_bytes(4):
            if time.time() - os.fstat(file.fileno()).st_mtime > _USE_NOTED_EVERY_SECONDS:
                with suppress(OSError):
                    os.utime(path)
            return content
    content = make()
    header = version + zlib.crc32(content).to_bytes(4)
    if (size := _on_disk(len(header) + len(content))) <= limit:
        with suppress(OSError):
            write_bytes(path, header, content)
            _count_written(size, limit)
    return content


def size_limit() -> int:
    """The most bytes that the cache holds: `VOXPROOF_CACHE_GB` gigabytes, by default 5. With 0 it stores nothing."""
    text = os.environ.get("VOXPROOF_CACHE_GB", "").strip() or DEFAULT_GIGABYTES
    try:
        gigabytes = float(text)
    except ValueError:
        gigabytes = math.nan
    require(0 <= gigabytes < 1e9, f"VOXPROOF_CACHE_GB must be a number of gigabytes, such as 2.5, not {text!r}")
    return round(gigabytes * 1e9)


def usage() -> Usage:
    """What the cache holds now.

    Example:
        `usage().size / 1e9`
    """
    sizes = [entry.size for entry in _entries()]
    return Usage(cache_folder(), len(sizes), sum(sizes), size_limit())


def clear() -> None:
    """Delete every entry, and nothing else. Commands that are running make theirs again."""
    _trim(0)


def _on_disk(size: int) -> int:
    return -(-size // _BLOCK) * _BLOCK


def _count_written(size: int, limit: int) -> None:
    """Trim the cache when it may be full. All processes add to one tally, which grows by a byte for each block."""
    tally = cache_folder() / f"v{VERSION}" / f".voxproof-written-{limit}"
    if not tally.exists() or _append(tally, size // _BLOCK) * _BLOCK > limit * _HEADROOM:
        from filelock import FileLock

        # Whoever finds another process trimming leaves it to that one: a Timeout is an OSError.
        with FileLock(tally.with_name(".voxproof.lock"), blocking=False):
            for other in tally.parent.iterdir():
                if _TALLY.fullmatch(other.name):
                    other.unlink()
            tally.touch()
            _trim(limit * (1 - _HEADROOM))


def _append(tally: Path, count: int) -> int:
    with tally.open("ab") as file:
        file.write(bytes(count))
        return file.tell()


def _trim(size: float) -> None:
    """Delete the entries of older releases, and then the least recently used until the rest fit in `size` bytes."""
    entries = sorted(_entries())
    total, emptied = sum(entry.size for entry in entries), set[Path]()
    for entry in entries:
        if entry.current and total <= size:
            break
        with suppress(FileNotFoundError):
            if _is_ours(path := Path(entry.path), entry.current):
                path.unlink()
                emptied.update(path.parents[:3] if not (entry.current and size) else ())
        total -= entry.size
    for folder in sorted(emptied, reverse=True):
        with suppress(OSError):
            folder.rmdir()


def _is_ours(path: Path, current: bool) -> bool:
    """Other programs name files by their hashes too. The first version's entries are known by their folders."""
    with path.open("rb") as file:
        return not current or bool(re.fullmatch(rb"[0-9a-f]{32}", file.read(32)))


def _entries() -> Iterator[_Entry]:
    """No link is followed. A file that a killed writer left counts as an outdated entry."""
    root = cache_folder()
    for shard in root.glob("v[0-9]/*/[0-9a-f][0-9a-f]"):
        if not _SHARD.fullmatch(shard.relative_to(root).as_posix()) or any(
            folder.is_symlink() for folder in (shard, *shard.parents[:2])
        ):
            continue
        current = shard.parents[1].name == f"v{VERSION}"
        with suppress(OSError), os.scandir(shard) as files:
            for file in files:
                if (name := _ENTRY.fullmatch(file.name)) and file.is_file(follow_symlinks=False):
                    with suppress(FileNotFoundError):
                        status = file.stat()
                        if not name["partial"] or time.time() - status.st_mtime > _ABANDONED_AFTER_SECONDS:
                            size = _on_disk(status.st_size)
                            yield _Entry(current and not name["partial"], status.st_mtime, size, file.path)

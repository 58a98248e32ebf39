"""Results derived from one file each, kept on disk under names that change whenever the file or the settings do."""

from pathlib import Path

from voxproof import __version__
from voxproof.paths import cache_folder
from voxproof.seeding import digest

VERSION = 1


def file_stamp(path: Path) -> tuple[int, ...]:
    """Changes with the file. The inode's change time catches a copy that keeps the size and the modification time."""
    status = path.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def entry(kind: str, *identity: object) -> Path:
    """Where to keep a result. Writers use `io.atomic`, so commands can share the cache without a lock."""
    name = digest(__version__, *identity)
    return cache_folder().joinpath(f"v{VERSION}", kind, name[:2], name[2:])

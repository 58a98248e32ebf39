"""Results that are slow to derive from a file, kept on disk. Every command also works without them."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from voxproof import __version__
from voxproof.io.atomic import write_bytes
from voxproof.paths import cache_folder
from voxproof.seeding import digest

VERSION = 2


def file_stamp(path: Path) -> tuple[int, ...]:
    """Changes with the file. The inode's change time catches a copy that keeps the size and the modification time."""
    status = path.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def remembered(kind: str, subject: object, state: object, make: Callable[[], bytes]) -> bytes:
    """What `make` gives, from the cache if it was stored for this `subject` in this `state`.

    A subject, such as a path with some settings, has one entry. A new state, such as its `file_stamp`, replaces it.
    """
    name, version = digest(subject), digest(__version__, state).encode()
    path = cache_folder().joinpath(f"v{VERSION}", kind, name[:2], name[2:])
    with suppress(OSError):
        stored = path.read_bytes()
        content = stored[len(version) + 4 :]
        if stored.startswith(version + zlib.crc32(content).to_bytes(4)):
            return content
    content = make()
    with suppress(OSError):
        write_bytes(path, version, zlib.crc32(content).to_bytes(4), content)
    return content

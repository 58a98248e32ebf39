"""One writer at a time in an output folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from voxproof.errors import VoxproofError
from voxproof.progress import log


@contextmanager
def own_folder(folder: Path | None, wait: bool) -> Iterator[None]:
    """Create and lock `folder`, and clear the partial files that a killed writer left. None locks nothing."""
    if folder is None:
        yield
        return
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".voxproof.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        if not wait:
            raise VoxproofError(f"{folder} is in use by another voxproof command") from None
        log.info("Waiting for another command to finish with %s", folder)
        lock.acquire()
    try:
        for partial in folder.rglob(".partial-*"):
            if partial.is_file():
                partial.unlink()
        yield
    finally:
        lock.release()

"""The one exception that means "the user can mend this"."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class VoxproofError(Exception):
    """Bad input, a bad setting or a missing tool. The message is one line that names the cause."""


@contextmanager
def errors_about(path: Path | str) -> Iterator[None]:
    """Turn a fault of the file or the system into one line that starts with `path`."""
    try:
        yield
    except VoxproofError as error:
        raise VoxproofError(f"{path}: {' '.join(str(error).splitlines())}") from error
    except OSError as error:
        raise VoxproofError(f"{path}: {error.strerror or error}") from error
    except MemoryError as error:
        raise VoxproofError(f"{path}: too large for the free memory") from error

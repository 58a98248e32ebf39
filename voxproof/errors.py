"""The exceptions that mean "the user can mend this"."""

import importlib
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import dropwhile
from pathlib import Path


class VoxproofError(Exception):
    """Bad input, a bad setting or a missing tool. The message is one line that names the cause.

    Example:
        `except voxproof.VoxproofError as error: print(error)`
    """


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


class UserCodeError(Exception):
    """The user's own function failed. The message says on what, and `__cause__` is what it raised."""

    def report(self) -> str:
        """The cause's traceback from the user's first frame on, and then the message."""
        cause = traceback.TracebackException.from_exception(self.__cause__ or self)
        ours = (str(Path(__file__).parent), "<frozen ", str(Path(importlib.__file__).parent))
        cause.stack[:] = dropwhile(lambda frame: frame.filename.startswith(ours), cause.stack)
        return "".join(cause.format()) + f"error: your code failed while {self}"


@contextmanager
def user_code(activity: str) -> Iterator[None]:
    """Mark whatever is raised within as a fault of the user's code. `activity` reads like "scoring chair/1.pcd"."""
    try:
        yield
    except VoxproofError as error:
        raise VoxproofError(f"{activity}: {error}") from error
    except Exception as error:
        raise UserCodeError(activity) from error

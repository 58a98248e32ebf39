"""Creating HDF5 files."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


class _DeferringFile(io.BufferedRandom):
    """Keeps the first error for later. After one, HDF5 would go on calling Python with the exception still set."""

    failure: OSError | None = None

    def _deferred(self, method: Any, *arguments: Any) -> Any:
        try:
            return 0 if self.failure else method(*arguments)
        except OSError as error:
            self.failure = error
            return 0

    def write(self, content: Any) -> int:
        return self._deferred(super().write, content)

    def seek(self, *position: Any) -> int:
        return self._deferred(super().seek, *position)

    def truncate(self, size: int | None = None) -> int:
        return self._deferred(super().truncate, size)

    def flush(self) -> None:
        self._deferred(super().flush)


@contextmanager
def create_hdf5(path: Path) -> Iterator[Any]:
    """Python does the writing, so that a full disk is an OSError and not a failure deep in the library."""
    import h5py

    raw = _DeferringFile(io.FileIO(path, "w+"))
    try:
        with raw, h5py.File(raw, "w") as file:
            yield file
    finally:
        if raw.failure:
            raise raw.failure

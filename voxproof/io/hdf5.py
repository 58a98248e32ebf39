"""Opening and creating HDF5 files."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from voxproof.errors import VoxproofError

_LARGEST_COMPRESSION = 1100  # deflate cannot pack more tightly than this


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


@contextmanager
def open_hdf5(path: Path) -> Iterator[dict[str, Any]]:
    """Yield a file's data sets by key, not yet read. Links and storage that lead to other files are refused."""
    import h5py

    try:
        with h5py.File(path, "r") as file:
            links: dict[str, Any] = {}
            file.visititems_links(links.__setitem__)
            datasets = {}
            for key, link in links.items():
                if not isinstance(link, h5py.HardLink):
                    raise VoxproofError(f"{path}: {key!r} is a link, which could lead to another file")
                if isinstance(item := file[key], h5py.Dataset):
                    if item.is_virtual or item.external:
                        raise VoxproofError(f"{path}: {key!r} keeps its data in another file")
                    if item.nbytes > _LARGEST_COMPRESSION * item.id.get_storage_size():
                        raise VoxproofError(f"{path}: {key!r} claims more data than the file holds")
                    datasets[key] = item
            yield datasets
    except FileNotFoundError as error:
        raise VoxproofError(f"{path}: no such file") from error
    except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:  # h5py raises them all for damage
        raise VoxproofError(f"{path}: damaged, or not HDF5 ({' '.join(str(error).split())})") from error

"""Creating HDF5 files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def create_hdf5(path: Path) -> Iterator[Any]:
    """Python does the writing, so that a full disk is an OSError and not a failure deep in the library."""
    import h5py

    with path.open("w+b") as raw, h5py.File(raw, "w") as file:
        yield file

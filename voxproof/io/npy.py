"""NumPy arrays with one point a row: x, y and z first, or fields of those names."""

from pathlib import Path
from tokenize import TokenError

import numpy as np

from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Cloud
from voxproof.geometry.points import make_cloud

# Room for normals, colours and a label. A wider array is more likely a transposed cloud or an image.
_MAX_COLUMNS = 16


def read(path: Path) -> Cloud:
    try:
        # A memory map never unpickles, and refuses a shape larger than the file without allocating it.
        array = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, TypeError, OverflowError, SyntaxError, TokenError) as error:
        raise VoxproofError(f"truncated, or not a NumPy array of numbers: {error}") from error
    if array.dtype.names and {"x", "y", "z"} <= set(array.dtype.names):
        return make_cloud(np.stack([np.ravel(array[axis]) for axis in "xyz"], axis=1))
    if array.ndim != 2 or not 3 <= array.shape[1] <= _MAX_COLUMNS:
        raise VoxproofError(f"the array must have one point a row, as (N, 3), not {array.shape}")
    return make_cloud(np.array(array[:, :3], order="C"))

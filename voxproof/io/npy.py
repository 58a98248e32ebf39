"""NumPy arrays of points: x, y and z first on the last axis, or fields of those names."""

from pathlib import Path
from tokenize import TokenError

import numpy as np

from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Cloud
from voxproof.geometry.points import make_cloud
from voxproof.io.columns import SAMPLED_ROWS, counts_rows

# Room for normals, colours and a label. A wider array is more likely a transposed cloud or an image.
_MAX_COLUMNS = 16


def read(path: Path) -> Cloud:
    return array_cloud(mapped(path))


def mapped(path: Path) -> np.ndarray:
    try:
        # A memory map never unpickles, and refuses a shape larger than the file without allocating it.
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, TypeError, OverflowError, SyntaxError, TokenError) as error:
        raise VoxproofError(f"truncated, or not a NumPy array of numbers: {error}") from error


def has_point_shape(array: np.ndarray) -> bool:
    return array.ndim in (2, 3) and 3 <= array.shape[-1] <= _MAX_COLUMNS


def array_cloud(array: np.ndarray) -> Cloud:
    """The cloud in a stored array, which is copied. Its points may have further columns, or follow a row number."""
    if array.dtype.names and {"x", "y", "z"} <= set(array.dtype.names):
        return make_cloud(np.stack([np.ravel(array[axis]) for axis in "xyz"], axis=1))
    if not has_point_shape(array):
        raise VoxproofError(f"the array must have one point a row, as (N, 3) or (H, W, 3), not {array.shape}")
    is_table = array.ndim == 2 and array.shape[1] > 3 and array.dtype.kind in "fiu"
    first = int(is_table and counts_rows(array[:SAMPLED_ROWS, :4].astype(np.float64)))
    return make_cloud(np.array(array[..., first : first + 3], order="C"))

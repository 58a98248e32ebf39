"""From arrays of any origin to valid points."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxproof import limits
from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Cloud, Points

# float32 is enough when it moves no coordinate by more than this share of the cloud's longest side.
ROUNDING_TOLERANCE = 1e-5


def as_points(source: Any) -> Points:
    """Valid points from an (N, 3) array-like, or from anything with `to_array()`, such as a `pcl.PointCloud`.

    Rows that are not finite are dropped. An array that is already valid is returned, not copied.
    """
    try:
        array = np.asarray(source.to_array() if hasattr(source, "to_array") else source)
    except (TypeError, ValueError) as error:
        raise VoxproofError(f"points must be an (N, 3) array of numbers: {error}") from error
    return make_cloud(array).points


def make_cloud(array: NDArray[Any]) -> Cloud:
    if array.dtype.kind not in "fiu":
        raise VoxproofError(f"points must be real numbers, not {array.dtype}")
    if array.size == 0:
        raise VoxproofError("no points")
    if array.ndim != 2 or array.shape[1] != 3:
        raise VoxproofError(f"points must have shape (N, 3), not {array.shape}")
    rows = len(array)
    limits.check_limit(rows, limits.MAX_POINTS, "points")
    finite = np.isfinite(array)
    if not finite.all():
        array = array[finite.all(axis=1)]
        if not len(array):
            raise VoxproofError(f"no points: all {rows:,} rows hold NaN or infinity")
    return Cloud(_narrowest(array), rows - len(array))


def check_magnitude(coordinates: NDArray[np.float64]) -> None:
    largest = max(coordinates.max(), -coordinates.min())
    if largest > limits.MAX_COORDINATE:
        raise VoxproofError(f"a coordinate of {largest:.3g} is over the limit of {limits.MAX_COORDINATE:g}")


def _narrowest(array: NDArray[Any]) -> Points:
    if np.can_cast(array.dtype, np.float32):
        return np.ascontiguousarray(array, np.float32)
    wide = np.ascontiguousarray(array, np.float64)
    check_magnitude(wide)
    narrow = wide.astype(np.float32)
    longest_side = max(np.ptp(axis) for axis in wide.T)
    if 0 < longest_side < limits.MIN_EXTENT:
        raise VoxproofError(f"a size of {longest_side:.3g} is under the limit of {limits.MIN_EXTENT:g}")
    return narrow if np.abs(wide - narrow).max() <= ROUNDING_TOLERANCE * longest_side else wide

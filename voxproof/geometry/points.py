"""From arrays of any origin to valid points."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxproof import limits
from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Cloud, Points
from voxproof.geometry.organised import is_batch
from voxproof.geometry.precision import narrowest

MIN_SHAPE_POINTS = 10
# A cloud is a line when it is this much thinner than it is long, in both other directions.
_LINE_THINNESS = 3e-3


def as_points(source: Any) -> Points:
    """The points of `make_cloud(source)`, as (N, 3). An array that is already valid is returned, not copied."""
    return make_cloud(source).points


def make_cloud(source: Any, *, keep_zeros: bool = False, keep_float64: bool = False) -> Cloud:
    """A valid cloud from an array. Every reader of files, and every function that takes arrays, goes through here.

    Rows that are not finite are dropped. So are two or more rows of exactly (0, 0, 0), which are a sensor's invalid
    pixels or an array's padding. Both kinds are counted in `dropped`. One point at the origin stays, as do several in
    a list whose other points repeat as often, such as the corners of a mesh's faces.

    Args:
        source: (N, 3) or organised (H, W, 3) numbers, or anything with `to_array()`, such as a `pcl.PointCloud`.
            A batch (B, N, 3) is refused unless B is 1; `is_batch` tells the two apart. A `Cloud` is returned as it is.
        keep_zeros: Whether rows of zeros are known to be real points.
        keep_float64: Whether to keep every digit. Otherwise the points are float32 unless that would blur their shape.

    Example:
        `make_cloud([[1, 2, 3], [0, 0, 0], [0, 0, 0]]).dropped` is 2.
    """
    if isinstance(source, Cloud):
        return source
    array = _rows(source)
    rows = len(array)
    finite = np.isfinite(array)
    if not finite.all():
        array = array[finite.all(axis=1)]
        if not len(array):
            raise VoxproofError(f"no points: all {rows:,} rows hold NaN or infinity")
    if not keep_zeros:
        array = _without_invalid_pixels(array)
        if not len(array):
            raise VoxproofError(f"no points: all {rows:,} rows are a sensor's invalid pixels, at (0, 0, 0)")
    points = narrowest(array)
    return Cloud(np.ascontiguousarray(array, np.float64) if keep_float64 else points, rows - len(array))


def require_shape(points: Points) -> None:
    """Raise `VoxproofError` unless (N, 3) points have a shape to recognise.

    Fewer than ten distinct points have none, and nor has a line. A flat cloud has one.

    Example:
        `require_shape(load_points(Path("scan.pcd")))`
    """
    if len(points) < MIN_SHAPE_POINTS:
        raise VoxproofError(f"too few points: {len(points)}, where a shape needs at least {MIN_SHAPE_POINTS}")
    if len(set(map(tuple, points[:64].tolist()))) < MIN_SHAPE_POINTS:
        distinct = len(np.unique(points, axis=0))
        if distinct < MIN_SHAPE_POINTS:
            cause = "one point, repeated" if distinct == 1 else f"{distinct} points, repeated"
            raise VoxproofError(f"too few points: {cause}, where a shape needs at least {MIN_SHAPE_POINTS}")
    offsets = np.subtract(points, points[0], dtype=np.float64)
    mean = np.ones(len(points)) @ offsets / len(points)
    _, across, along = np.linalg.eigvalsh(offsets.T @ offsets / len(points) - np.outer(mean, mean))
    if across <= _LINE_THINNESS**2 * along:
        raise VoxproofError("the points lie on a line, which has no shape; are x, y and z in the same units?")


def _rows(source: Any) -> NDArray[Any]:
    try:
        array = np.asarray(source.to_array() if hasattr(source, "to_array") else source)
    except (TypeError, ValueError) as error:
        raise VoxproofError(f"points must be an (N, 3) array of numbers: {error}") from error
    if array.dtype.kind not in "fiu":
        raise VoxproofError(f"points must be real numbers, not {array.dtype}")
    if array.size == 0:
        raise VoxproofError("no points")
    if array.ndim not in (2, 3) or array.shape[-1] != 3:
        raise VoxproofError(f"points must have shape (N, 3) or (H, W, 3), not {array.shape}")
    limits.check_limit(array.size // 3, limits.MAX_POINTS, "points")
    if array.ndim == 2:
        return array
    if array.dtype == np.uint8:
        raise VoxproofError(f"an array of bytes with shape {array.shape} is a colour image, not a cloud")
    if is_batch(array):
        raise VoxproofError(
            f"the array is a batch of {len(array):,} clouds of {array.shape[1]:,} points, but one object is needed; "
            "take one of them, or reshape it to (N, 3) if it is all one object"
        )
    return array.reshape(-1, 3)


def _without_invalid_pixels(array: NDArray[Any]) -> NDArray[Any]:
    zero = array[:, 0] == 0
    if np.count_nonzero(zero) < 2:
        return array
    zero &= (array[:, 1] == 0) & (array[:, 2] == 0)
    if (zeros := np.count_nonzero(zero)) < 2:
        return array
    others = array.compress(~zero, axis=0)
    # Sorting one number for each point is far quicker than sorting rows.
    x, y, z = others.T.astype(np.float64)
    _, repeats = np.unique(x / np.e + y / np.pi + z / 7, return_counts=True)
    repeats_are_usual = len(others) >= 1.5 * len(repeats) and zeros <= repeats.max(initial=0)
    return array if repeats_are_usual else others

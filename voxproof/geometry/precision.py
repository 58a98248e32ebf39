"""The choice between float32 and float64 coordinates."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxproof import limits
from voxproof.errors import VoxproofError
from voxproof.geometry.bounds import plain_bounds

# float32 is enough when it moves no coordinate by more than this share of the cloud's longest side.
ROUNDING_TOLERANCE = 1e-5


def check_magnitude(coordinates: NDArray[np.float64]) -> None:
    """Refuse finite coordinates that are too large to compute with."""
    largest = max(coordinates.max(), -coordinates.min())
    if largest > limits.MAX_COORDINATE:
        raise VoxproofError(f"a coordinate of {largest:.3g} is over the limit of {limits.MAX_COORDINATE:g}")


def narrowest(array: NDArray[Any]) -> NDArray[np.floating]:
    """Finite (N, 3) numbers as contiguous float32, or as float64 where float32 would lose detail."""
    if np.can_cast(array.dtype, np.float32):
        return np.ascontiguousarray(array, np.float32)
    wide = np.ascontiguousarray(array, np.float64)
    low, high = plain_bounds(wide)
    check_magnitude(np.array([low, high]))
    if 0 < (longest_side := (high - low).max()) < limits.MIN_EXTENT:
        raise VoxproofError(f"a size of {longest_side:.3g} is under the limit of {limits.MIN_EXTENT:g}")
    # Map coordinates fail on the first few, which spares them the rest.
    for part in (wide[:64], wide):
        narrow = part.astype(np.float32)
        if np.abs(part - narrow).max() > ROUNDING_TOLERANCE * longest_side:
            return wide
    return narrow


def turned(points: NDArray[np.floating], rotation: NDArray[np.float64]) -> NDArray[np.floating]:
    """(N, 3) points turned about the origin. They become float64 if a far coordinate would swamp the near ones."""
    if np.array_equal(rotation, np.eye(3)):
        return points
    if np.array_equal(rotation, rotation.round()):  # Swapping axes rounds nothing.
        x, y, z = points.T  # A matrix product would leave the sign of a zero to the BLAS library.
        return np.stack([a * x + b * y + c * z for a, b, c in rotation.astype(points.dtype)], axis=1)
    return narrowest(points @ rotation.T)

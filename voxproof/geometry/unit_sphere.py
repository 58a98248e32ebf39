"""The frame that nets on point sets expect."""

import math

import numpy as np
from numpy.typing import NDArray

from voxproof.geometry.cloud import Points
from voxproof.jit import kernel


@kernel
def centroid(points: Points) -> NDArray[np.float64]:
    """NumPy is slow over an axis of three."""
    x = y = z = 0.0
    for i in range(len(points)):
        x, y, z = x + points[i, 0], y + points[i, 1], z + points[i, 2]
    return np.array([x, y, z]) / len(points)


@kernel
def in_unit_sphere(points: Points, centre: NDArray[np.float64], count: int) -> NDArray[np.float64]:
    """With `centre` at the origin and the furthest point at 1, and repeated in order to make `count` ≥ N."""
    x, y, z = centre[0], centre[1], centre[2]
    fitted, furthest = np.empty((count, 3)), 0.0
    for i in range(len(points)):
        u, v, w = points[i, 0] - x, points[i, 1] - y, points[i, 2] - z
        fitted[i, 0], fitted[i, 1], fitted[i, 2] = u, v, w
        furthest = max(furthest, u * u + v * v + w * w)
    flat, radius = fitted.reshape(-1), math.sqrt(furthest) or 1.0
    for i in range(3 * len(points)):
        flat[i] /= radius
    for i in range(3 * len(points), len(flat)):
        flat[i] = flat[i - 3 * len(points)]
    return fitted

"""Objects that do not stand as they did in training."""

import math

import numpy as np

from voxproof.geometry.bounds import bounds
from voxproof.geometry.cloud import Points
from voxproof.jit import kernel


@kernel
def _turn(points: np.ndarray, cos: float, sin: float, centre: np.ndarray, turned: np.ndarray) -> None:
    """Both arrays are flat, and their precision is that in which the centre is added back."""
    rounded = points.dtype.type
    cx, cy, cz = centre[0], centre[1], centre[2]
    for i in range(len(points) // 3):
        x, y, z = points[3 * i] - cx, points[3 * i + 1] - cy, points[3 * i + 2] - cz
        turned[3 * i] = rounded(cos * x - sin * y) + rounded(cx)
        turned[3 * i + 1] = rounded(sin * x + cos * y) + rounded(cy)
        turned[3 * i + 2] = rounded(z) + rounded(cz)


def turn(points: Points, degrees: float, rng: np.random.Generator) -> Points:
    """Turn about the vertical through the box's centre by up to `degrees` either way. 180 is any heading."""
    low, high = bounds(points)
    angle, turned = math.radians(rng.uniform(-degrees, degrees)), np.empty(points.shape, points.dtype)
    _turn(points.ravel(), math.cos(angle), math.sin(angle), (low + high) / 2, turned.ravel())
    return turned

"""Estimating which way an upright object faces."""

import math

import numpy as np

from voxproof.geometry.bounds import bounds
from voxproof.geometry.cloud import Points
from voxproof.geometry.motion import rotation, transform
from voxproof.jit import fast_kernel

_SAMPLE = 2048


@fast_kernel
def _tightest_turn(x: np.ndarray, y: np.ndarray, candidates: np.ndarray) -> float:
    best, smallest = 0.0, 1e300
    for degrees in candidates:
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        left = near = 1e300
        right = far = -1e300
        for i in range(len(x)):
            u, v = cos * x[i] - sin * y[i], sin * x[i] + cos * y[i]
            left, right, near, far = min(left, u), max(right, u), min(near, v), max(far, v)
        area = (right - left) * (far - near)
        if area < smallest:
            best, smallest = degrees, area
    return best


def align(points: Points) -> Points:
    """Turn a cloud about z so that its footprint's box is smallest and its weight lies toward +y."""
    low, high = bounds(points)
    centre = (low + high) / 2
    x, y, _ = (points[:: max(1, len(points) // _SAMPLE)] - centre).T.copy()
    turn = _tightest_turn(x, y, np.arange(-45.0, 45.0, 3.0))
    turn = _tightest_turn(x, y, turn + np.arange(-2.0, 2.1, 0.25))
    # Four turns give that same box. The back of a chair or the head of a bed tells them apart.
    u, v = rotation(2, turn)[:2, :2] @ np.stack([x, y])
    lean = [(w.mean() - (w.min() + w.max()) / 2) / (np.ptp(w) or 1) for w in (u, v)]
    quarter = round(math.degrees(math.atan2(*lean)) / 90)
    return transform(points, rotation(2, turn + 90 * quarter), centre)

"""Occlusion as in section 5.3 of the noise and occlusion paper."""

import numba
import numpy as np
from numpy.typing import NDArray

from voxproof.io.geometry import Points


@numba.njit(cache=True, nogil=True)
def _squared_distances(points: Points, centre: int) -> NDArray[np.float64]:
    flat = points.reshape(-1)
    x, y, z = np.float64(points[centre, 0]), np.float64(points[centre, 1]), np.float64(points[centre, 2])
    squares = np.empty(len(points))
    for i in range(len(squares)):
        squares[i] = (flat[3 * i] - x) ** 2 + (flat[3 * i + 1] - y) ** 2 + (flat[3 * i + 2] - z) ** 2
    return squares


@numba.njit(cache=True, nogil=True)
def _drop_nearest(points: Points, squares: NDArray[np.float64], limit: float, count: int) -> Points:
    ties = count
    for square in squares:
        ties -= square < limit
    # Every point is written and only a kept one moves the end on: a branch here would be unpredictable.
    kept = np.empty((len(points) - count + 1, 3), points.dtype)
    end = 0
    for i in range(len(points)):
        kept[end, 0], kept[end, 1], kept[end, 2] = points[i, 0], points[i, 1], points[i, 2]
        if squares[i] == limit:
            end += ties <= 0
            ties -= 1
        else:
            end += squares[i] > limit
    return kept[:end]


def remove_nearest(points: Points, centre: int, count: int) -> Points:
    """The cloud, in its order, without the `count` < N points nearest to point `centre`. Of equals the first go."""
    if count == 0:
        return points
    squares = _squared_distances(points, centre)
    return _drop_nearest(points, squares, np.partition(squares, count - 1)[count - 1], count)


def keep_nearest(points: Points, centre: int, count: int) -> Points:
    """The `count` ≤ N points nearest to point `centre`, in no particular order."""
    return points[np.argpartition(_squared_distances(points, centre), count - 1)[:count]]


def occlude(points: Points, percent: float, rng: np.random.Generator) -> Points:
    """Remove the floor(N · percent / 100) points nearest to a random point, itself included."""
    count = min(int(len(points) * percent / 100), len(points) - 1)
    return remove_nearest(points, int(rng.integers(len(points))), count)

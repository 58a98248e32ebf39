"""Missing points. Occlusion is as in section 5.3 of the noise and occlusion paper."""

import numpy as np
from numpy.typing import NDArray

from voxproof.geometry.cloud import Points
from voxproof.geometry.motion import subsample
from voxproof.jit import kernel, numpy_first


@kernel
def _squared_distances(points: Points, centre: np.ndarray, squares: np.ndarray) -> None:
    """Worked out in float64, whatever `squares` holds."""
    flat = points.reshape(-1)
    x, y, z = np.float64(centre[0]), np.float64(centre[1]), np.float64(centre[2])
    for i in range(len(squares)):
        squares[i] = (flat[3 * i] - x) ** 2 + (flat[3 * i + 1] - y) ** 2 + (flat[3 * i + 2] - z) ** 2


@kernel
def _drop_nearest(points: Points, centre: int, keys: NDArray[np.float32], limit: float, kept: Points) -> None:
    """`keys` are the rounded squares, and `limit` is the greatest that goes. `kept` has one row to spare."""
    going, tied = len(points) + 1 - len(kept), 0
    for i in range(len(keys)):
        going -= keys[i] < limit
        tied += keys[i] == limit
    if tied > going:
        # Rounding keeps the order but may hide it, so the exact squares choose among those at the limit.
        edge, squares = np.flatnonzero(keys == limit), np.empty(tied)
        _squared_distances(points[edge], points[centre], squares)
        keys[edge[np.argsort(squares, kind="mergesort")[going:]]] = np.nan
    # Every point is written and only a kept one moves the end on: a branch here would be unpredictable.
    end = np.uint64(0)
    for i in range(len(points)):
        kept[end, 0], kept[end, 1], kept[end, 2] = points[i, 0], points[i, 1], points[i, 2]
        end += np.uint64(not keys[i] <= limit)


def _plain_without_nearest(points: Points, centre: int, count: int) -> Points:
    squares = np.sum([(axis - np.float64(axis[centre])) ** 2 for axis in points.T], axis=0)
    near = np.flatnonzero(squares <= (limit := np.partition(squares, count - 1)[count - 1]))
    squares[near[np.argsort(squares[near] == limit, kind="stable")[count:]]] = np.inf
    return points.compress(squares > limit, axis=0)


@numpy_first(_plain_without_nearest)
def _without_nearest(points: Points, centre: int, count: int) -> Points:
    keys, kept = np.empty(len(points), np.float32), np.empty((len(points) - count + 1, 3), points.dtype)
    _squared_distances(points, points[centre], keys)
    # As integers they have the same order, and NumPy need not look for NaN.
    ordered = keys.copy()
    ordered.view(np.int32).partition(count - 1)
    _drop_nearest(points, centre, keys, ordered[count - 1], kept)
    return kept[:-1]


def remove_nearest(points: Points, centre: int, count: int) -> Points:
    """The cloud, in its order, without the `count` < N points nearest to point `centre`. Of equals the first go."""
    return _without_nearest(points, centre, count) if count else points


def keep_nearest(points: Points, centre: int, count: int) -> Points:
    """The `count` ≤ N points nearest to point `centre`, in no particular order."""
    squares = np.empty(len(points))
    _squared_distances(points, points[centre], squares)
    return points.take(np.argpartition(squares, count - 1)[:count], axis=0)


def occlude(points: Points, percent: float, rng: np.random.Generator) -> Points:
    """Remove the floor(N · percent / 100) points nearest to a random point, itself included."""
    count = min(int(len(points) * percent / 100), len(points) - 1)
    return remove_nearest(points, int(rng.integers(len(points))), count)


def cut(points: Points, percent: float, rng: np.random.Generator) -> Points:
    """Remove this share of the points beyond a random plane, as the edge of an image does. The top is never cut."""
    normal = rng.standard_normal(3)
    normal[2] = 0.7 * abs(normal[2])
    along = points @ normal.astype(points.dtype)
    gone = int(len(points) * percent / 100)
    return points[along >= np.partition(along, gone)[gone]]


def thin(points: Points, fewest: float, rng: np.random.Generator) -> Points:
    """Keep a random number of the points, from `fewest` to all, evenly on a logarithmic scale."""
    fewest = max(fewest, 1)
    return (
        subsample(points, int(fewest * (len(points) / fewest) ** rng.random()), rng) if len(points) > fewest else points
    )

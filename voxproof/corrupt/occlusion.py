"""Missing points. Occlusion is as in section 5.3 of the noise and occlusion paper."""

import numpy as np
from numpy.typing import NDArray

from voxproof.geometry.cloud import Points
from voxproof.geometry.motion import subsample


def _squared_distances(points: Points, centre: int) -> NDArray[np.float64]:
    x, y, z = (np.square(axis - np.float64(axis[centre])) for axis in points.T)
    return x + y + z


def remove_nearest(points: Points, centre: int, count: int) -> Points:
    """The cloud, in its order, without the `count` < N points nearest to point `centre`. Of equals the first go."""
    if not count:
        return points
    squares = _squared_distances(points, centre)
    kept = squares > (limit := np.partition(squares, count - 1)[count - 1])
    if spared := len(points) - np.count_nonzero(kept) - count:
        kept[np.flatnonzero(squares == limit)[-spared:]] = True
    return points.compress(kept, axis=0)


def keep_nearest(points: Points, centre: int, count: int) -> Points:
    """The `count` ≤ N points nearest to point `centre`, in no particular order."""
    return points.take(np.argpartition(_squared_distances(points, centre), count - 1)[:count], axis=0)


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

"""ModelNet-C's seven corruptions (Ren et al. 2022), at levels 0 to 4. They act on 1,024 points in the unit sphere."""

from collections.abc import Callable
from functools import partial

import numpy as np

from voxproof.corrupt.occlusion import remove_nearest
from voxproof.geometry.cloud import Points
from voxproof.geometry.motion import rotation, subsample
from voxproof.geometry.unit_sphere import unit_sphere

POINTS = 1024
LEVELS = range(5)
type Damage = Callable[[Points, int, np.random.Generator], Points]


def standard_cloud(points: Points, rng: np.random.Generator) -> Points:
    """Exactly 1,024 of the points, repeated if there are fewer, in the unit sphere."""
    sample = subsample(points, POINTS, rng)
    return unit_sphere(sample if len(sample) == POINTS else np.resize(sample, (POINTS, 3)))


def _cluster_sizes(level: int, rng: np.random.Generator) -> np.ndarray:
    clusters = int(rng.integers(1, 8))
    return rng.multinomial(100 * (level + 1), np.full(clusters, 1 / clusters))


def _scale(points: Points, level: int, rng: np.random.Generator) -> Points:
    most = 1.6 + 0.1 * level
    return unit_sphere(points * rng.uniform(1 / most, most, 3))


def _jitter(points: Points, level: int, rng: np.random.Generator) -> Points:
    return points + rng.normal(0, 0.01 * (level + 1), points.shape)


def _rotate(points: Points, level: int, rng: np.random.Generator) -> Points:
    x, y, z = (rotation(axis, rng.uniform(-6, 6) * (level + 1)) for axis in range(3))
    return points @ (z @ y @ x).T


def _dropout_global(points: Points, level: int, rng: np.random.Generator) -> Points:
    return subsample(points, POINTS * (6 - level) // 8, rng)


def _dropout_local(points: Points, level: int, rng: np.random.Generator) -> Points:
    for size in _cluster_sizes(level, rng):
        points = remove_nearest(points, int(rng.integers(len(points))), int(size))
    return points


def _add_global(points: Points, level: int, rng: np.random.Generator) -> Points:
    directions = rng.normal(size=(10 * (level + 1), 3))
    radii = rng.random((len(directions), 1)) ** (1 / 3)
    return np.vstack([points, directions / np.linalg.norm(directions, axis=1, keepdims=True) * radii])


def _add_local(points: Points, level: int, rng: np.random.Generator) -> Points:
    added = np.vstack(
        [
            rng.normal(points[rng.integers(POINTS)], rng.uniform(0.075, 0.125), (size, 3))
            for size in _cluster_sizes(level, rng)
        ]
    )
    # A point that falls outside the sphere is mirrored in it.
    return np.vstack([points, added / np.maximum((added**2).sum(axis=1, keepdims=True), 1)])


def _apply(damage: Damage, points: Points, level: float, rng: np.random.Generator) -> Points:
    return np.ascontiguousarray(damage(standard_cloud(points, rng), int(level), rng), np.float32)


CORRUPTIONS = {
    damage.__name__.lstrip("_"): partial(_apply, damage)
    for damage in (_scale, _jitter, _rotate, _dropout_global, _dropout_local, _add_global, _add_local)
}

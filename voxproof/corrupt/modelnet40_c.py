"""ModelNet40-C's thirteen corruptions of clouds (Sun et al. 2022), at levels 1 to 5.

They act on 1,024 points in the unit sphere, in PointNet's frame, where y is up. Most then fit the result to the cube
from -1 to 1, and so also make it larger than the clean cloud. `modelnet40_c_views` has the two that need a mesh.
"""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from voxproof.corrupt.modelnet_c import POINTS
from voxproof.corrupt.occlusion import remove_nearest
from voxproof.geometry.bounds import bounds
from voxproof.geometry.cloud import Points
from voxproof.geometry.motion import rotation, subsample
from voxproof.geometry.unit_sphere import unit_sphere
from voxproof.io.packed import POINTNET_FRAME

LEVELS = range(1, 6)
_SOURCE_POINTS = 2048
_CLUSTER = 100
_LATTICE = np.stack(np.meshgrid(*[np.linspace(-1, 1, 5)] * 3, indexing="ij"), axis=-1).reshape(-1, 3)
_RBF_RADIUS = 0.5
type Damage = Callable[[Points, int, np.random.Generator], Points]


def source_cloud(points: Points, rng: np.random.Generator) -> Points:
    """At most 2,048 of the points in the unit sphere, as in PointNet's files. Each corruption draws its own from it."""
    return unit_sphere(subsample(points, _SOURCE_POINTS, rng))


def exactly(points: Points, count: int, rng: np.random.Generator) -> Points:
    """`count` of the points in a random order, repeated only if there are fewer."""
    return points.take(np.resize(rng.choice(len(points), min(count, len(points)), replace=False), count), axis=0)


def in_cube(points: Points) -> Points:
    """With the middle of their box at the origin, and its longest side from -1 to 1."""
    low, high = bounds(points)
    return (points - (low + high) / 2) * (2 / ((high - low).max() or 1))


def _either_way(middle: float, spread: float, count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.uniform(middle - spread, middle + spread, count) * (2 * rng.integers(2, size=count) - 1)


def _uniform(points: Points, level: int, rng: np.random.Generator) -> Points:
    return in_cube(points + rng.uniform(-0.01 * level, 0.01 * level, points.shape))


def _gaussian(points: Points, level: int, rng: np.random.Generator) -> Points:
    return (points + rng.normal(0, 0.005 * (level + 1), points.shape)).clip(-1, 1)


def _background(points: Points, level: int, rng: np.random.Generator) -> Points:
    return in_cube(np.vstack([points, rng.uniform(-1, 1, (POINTS // (45, 40, 35, 30, 20)[level - 1], 3))]))


def _impulse(points: Points, level: int, rng: np.random.Generator) -> Points:
    """The points are in a random order, so the first few will do. The same goes for `_upsampling`."""
    count = POINTS // (35 - 5 * level)
    return in_cube(np.vstack([points[:count] + 0.2 * rng.integers(2, size=(count, 3)) - 0.1, points[count:]]))


def _upsampling(points: Points, level: int, rng: np.random.Generator) -> Points:
    count = POINTS // (6 - level)
    return in_cube(np.vstack([points, points[:count] + rng.uniform(-0.05, 0.05, (count, 3))]))


def _rotation(points: Points, level: int, rng: np.random.Generator) -> Points:
    x, y, z = map(rotation, range(3), _either_way((2.5, 5, 7.5, 10, 15)[level - 1], 2.5, 3, rng), strict=True)
    return in_cube(points @ (x @ y @ z))


def _shear(points: Points, level: int, rng: np.random.Generator) -> Points:
    """Each horizontal coordinate gains a share of the two others. Heights stay as they are."""
    matrix = np.eye(3)
    matrix[(1, 2, 0, 1), (0, 0, 2, 2)] = _either_way(0.05 * level, 0.05, 4, rng)
    return in_cube(points @ matrix)


def _distortion(points: Points, level: int, rng: np.random.Generator) -> Points:
    """Free-form deformation: the lattice's moves, weighted by Bernstein polynomials of degree 4 on each axis."""
    after, before = (1 + points.T) / 2, (1 - points.T) / 2
    both, aa, bb = after * before, after * after, before * before
    x, y, z = np.stack([bb * bb, 4 * both * bb, 6 * both * both, 4 * both * aa, aa * aa], axis=1)
    moves = rng.uniform(-2, 2, (3 * 5, 5 * 5)) * 0.1 * level  # As shares of the cube's side, which is 2.
    columns = (moves @ (y[:, None] * z).reshape(25, -1)).reshape(3, 5, -1)
    return in_cube(points + (columns * x).sum(axis=1).T)


def _radial(points: Points, inverse: bool) -> np.ndarray:
    """(N, 125), in the points' precision: the multiquadric about each lattice point, or its inverse."""
    ones = np.ones(len(points), points.dtype)
    lattice = np.column_stack([-2 * _LATTICE, (_LATTICE**2).sum(axis=1) + _RBF_RADIUS**2, np.ones(len(_LATTICE))])
    squares = np.column_stack([points, ones, np.einsum("ij,ij->i", points, points)]) @ lattice.T.astype(points.dtype)
    roots = np.sqrt(squares, out=squares)
    return np.reciprocal(roots, out=roots) if inverse else roots


@cache
def _interpolator(inverse: bool) -> np.ndarray:
    """(129, 125): takes the lattice's moves to the weights of `_radial`, and then to an affine map's four rows."""
    affine = np.column_stack([_LATTICE, np.ones(len(_LATTICE))])
    system = np.block([[_radial(_LATTICE, inverse), affine], [affine.T, np.zeros((4, 4))]])
    return np.linalg.inv(system)[:, : len(_LATTICE)].copy()


def interpolated_moves(points: Points, moves: np.ndarray, inverse: bool) -> np.ndarray:
    """How far the points (N, 3) move when the 5 × 5 × 5 lattice over the cube makes `moves` (125, 3)."""
    weights, linear, shift = np.split(_interpolator(inverse) @ moves, [-4, -1])
    return _radial(points.astype(np.float32), inverse) @ weights.astype(np.float32) + points @ linear + shift


def _distortion_rbf(points: Points, level: int, rng: np.random.Generator, inverse: bool = False) -> Points:
    around, down = rng.uniform(-np.pi, np.pi, (2, len(_LATTICE)))
    directions = np.column_stack([np.cos(around) * np.sin(down), np.sin(around) * np.sin(down), np.cos(down)])
    return in_cube(points + interpolated_moves(points, 0.025 * level * directions, inverse))


def _distortion_rbf_inv(points: Points, level: int, rng: np.random.Generator) -> Points:
    return _distortion_rbf(points, level, rng, inverse=True)


def _cutout(points: Points, level: int, rng: np.random.Generator) -> Points:
    for _ in range((2, 3, 5, 7, 10)[level - 1]):
        points = remove_nearest(points, int(rng.integers(len(points))), 30)
    return points


def _cluster(points: Points, rng: np.random.Generator) -> np.ndarray:
    """The places of the 100 points nearest to a random one, in order."""
    offsets = points - points[rng.integers(len(points))]
    return np.sort(np.argpartition(np.einsum("ij,ij->i", offsets, offsets), _CLUSTER)[:_CLUSTER])


def _density(points: Points, level: int, rng: np.random.Generator) -> Points:
    for _ in range(level):
        points = np.delete(points, rng.permutation(_cluster(points, rng))[:75], axis=0)
    return points


def _density_inc(points: Points, level: int, rng: np.random.Generator) -> Points:
    """From 2,048 points, the clusters are kept whole. The rest of the 1,024 are drawn with repeats."""
    clusters = []
    for _ in range(level):
        places = _cluster(points, rng)
        clusters.append(points[places])
        points = np.delete(points, places, axis=0)
    return np.vstack([*clusters, points[rng.integers(len(points), size=POINTS - level * _CLUSTER)]])


def clean_cloud(points: Points, rng: np.random.Generator, count: int = POINTS) -> Points:
    """The benchmark's undamaged cloud: `count` points of `source_cloud`."""
    return exactly(source_cloud(points, rng), count, rng)


def _apply(damage: Damage, points: Points, level: float, rng: np.random.Generator) -> Points:
    clean = clean_cloud(points, rng, _SOURCE_POINTS if damage is _density_inc else POINTS)
    return (damage(clean @ POINTNET_FRAME.T, int(level), rng) @ POINTNET_FRAME).astype(np.float32)


CORRUPTIONS = {
    damage.__name__.lstrip("_"): partial(_apply, damage)
    for damage in (
        *(_uniform, _gaussian, _background, _impulse, _upsampling),
        *(_rotation, _shear, _distortion, _distortion_rbf, _distortion_rbf_inv),
        *(_cutout, _density, _density_inc),
    )
}

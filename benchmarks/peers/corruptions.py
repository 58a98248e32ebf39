"""Each corruption in NumPy and SciPy. They draw the same random numbers as ours, so the results can be compared."""

import math
from collections.abc import Callable
from functools import partial
from unittest.mock import patch

import numpy as np
from scipy.ndimage import minimum_filter
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from benchmarks.peers import plain
from benchmarks.peers.encodings import sample
from voxproof.corrupt import KINDS, view
from voxproof.corrupt.corruption import sample_generator
from voxproof.scan.cameras import Camera
from voxproof.scan.sensor import Sensor

Array = np.ndarray
Random = np.random.Generator
Damage = Callable[[Array, float, Random], Array]


def _occlude_by_tree(points: Array, percent: float, rng: Random) -> Array:
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    nearest = tree.query(points[rng.integers(len(points))], int(len(points) * percent / 100))[1]
    return np.delete(points, nearest, axis=0)


def _moved(points: Array, matrix: Array, centre: Array) -> Array:
    return (points - centre.astype(points.dtype)) @ matrix.T.astype(points.dtype)


def _yaw(points: Array, degrees: float, rng: Random) -> Array:
    centre, angle = np.mean(plain.box(points), axis=0), math.radians(rng.uniform(-degrees, degrees))
    matrix = np.array([[math.cos(angle), -math.sin(angle), 0], [math.sin(angle), math.cos(angle), 0], [0, 0, 1]])
    turned = points @ matrix.T.astype(points.dtype)
    turned += (centre - matrix @ centre).astype(points.dtype)
    return turned


def _depths(local: Array, eye_x: float, focal: float, side: int) -> Array:
    x, y, z = local.T
    column, row = (x - eye_x) * focal / z + side / 2, y * focal / z + side / 2
    inside = (z > 0) & (row >= 0) & (row < side) & (column >= 0) & (column < side)
    image = np.full(side * side, np.inf, z.dtype)
    np.minimum.at(image, (row.astype(int) * side + column.astype(int))[inside], z[inside])
    return image.reshape(side, side).astype(float)


def _depth_view(points: Array, eye: Array, sensor: Sensor, rng: Random) -> tuple[Array, Camera]:
    camera = Camera.facing_origin(eye, sensor.resolution, sensor.field_of_view)
    focal, side, reach = camera.focal, camera.resolution, sensor.window // 2
    cell = _longest_side(points) / 16
    filled = len(np.unique(np.floor(points[:: max(1, len(points) // 4096)] / cell) @ (1, 1e3, 1e6)))
    splat = int(np.clip(math.ceil(cell * math.sqrt(filled / len(points)) * focal / np.linalg.norm(eye) - 0.7), 0, 6))
    local = _moved(points, camera.rotation, eye)
    own, slack = _depths(local, 0, focal, side), 1 + 4 * (splat + 1) / focal
    front, lit = (minimum_filter(each, 2 * splat + 1) for each in (own, _depths(local, sensor.baseline, focal, side)))
    rows, columns = np.nonzero(np.isfinite(own) & (own <= front * slack))
    z = own[rows, columns]
    beam = np.floor(columns + 0.5 - sensor.baseline * focal / z).astype(int)
    kept = (beam < 0) | (beam >= side) | (z <= lit[rows, beam.clip(0, side - 1)] * slack)
    rows, columns, near = rows[kept], columns[kept], 1 / z[kept]
    image = np.zeros((side + 2 * reach,) * 2)
    image[rows + reach, columns + reach] = near
    window = np.array(
        [image[rows + down, columns + across] for down, across in np.ndindex(sensor.window, sensor.window)]
    )
    same = np.abs(window - near) <= 4 * reach / focal * near
    scale = sensor.focal * sensor.baseline
    disparity = scale * (window * same).sum(axis=0) / same.sum(axis=0) + rng.normal(
        0, sensor.disparity_noise, len(near)
    )
    z = scale / (np.round(disparity / sensor.disparity_step) * sensor.disparity_step)
    return np.stack([(columns - (side - 1) / 2) * z / focal, (rows - (side - 1) / 2) * z / focal, z], axis=1), camera


def _voxel_filter(points: Array, leaf: float) -> Array:
    cells = np.unique(np.floor(points / leaf) @ (1, 1e4, 1e8), return_inverse=True)[1]
    return np.transpose([np.bincount(cells, axis) for axis in points.T]) / np.bincount(cells)[:, None]


def _longest_side(points: Array) -> float:
    return np.ptp(plain.box(points), axis=0).max()


def _viewed(kind: str, points: Array, level: float, rng: Random) -> Array:
    """Our own choice of poses and clutter, which is NumPy already, with NumPy in place of each compiled step."""
    steps = {"bounds": plain.box, "longest_side": _longest_side, "transform": _moved}
    with patch.dict(vars(view), steps, depth_view=_depth_view, voxel_filter=_voxel_filter):
        return KINDS[kind].apply(points, level, rng)


def _unit(points: Array) -> Array:
    centred = points - points.mean(axis=0, dtype=float)
    return centred / np.sqrt(np.einsum("ij,ij->i", centred, centred).max())


def _clusters(level: float, rng: Random) -> Array:
    clusters = rng.integers(1, 8)
    return rng.multinomial(100 * (int(level) + 1), np.full(clusters, 1 / clusters))


def _rotate(points: Array, level: float, rng: Random) -> Array:
    return points @ Rotation.from_euler("xyz", rng.uniform(-6, 6, 3) * (level + 1), degrees=True).as_matrix().T


def _dropout_local(points: Array, level: float, rng: Random) -> Array:
    for size in _clusters(level, rng):
        points = plain.without_nearest(points, int(rng.integers(len(points))), size)
    return points


def _add_global(points: Array, level: float, rng: Random) -> Array:
    added = rng.normal(size=(10 * (int(level) + 1), 3))
    added *= (rng.random(len(added)) ** (1 / 3) / np.linalg.norm(added, axis=1))[:, None]
    return np.concatenate([points, added])


def _add_local(points: Array, level: float, rng: Random) -> Array:
    added = np.concatenate(
        [rng.normal(points[rng.integers(1024)], rng.uniform(0.075, 0.125), (size, 3)) for size in _clusters(level, rng)]
    )
    return np.concatenate([points, added / np.einsum("ij,ij->i", added, added).clip(1)[:, None]])


def _modelnet_c(damage: Damage, points: Array, level: float, rng: Random) -> Array:
    return damage(_unit(sample(points, 1024, sample_generator("", 0, 0))), level, rng).astype(np.float32)


_MODELNET_C: dict[str, Damage] = {
    "scale": lambda points, level, rng: _unit(points * rng.uniform(1 / (1.6 + level / 10), 1.6 + level / 10, 3)),
    "jitter": lambda points, level, rng: points + rng.normal(0, (level + 1) / 100, points.shape),
    "rotate": _rotate,
    "dropout_global": lambda points, level, rng: sample(points, 128 * (6 - int(level)), rng),
    "dropout_local": _dropout_local,
    "add_global": _add_global,
    "add_local": _add_local,
}
TREE = "SciPy k-d tree"
PEERS: dict[str, dict[str, Damage]] = {
    "occlusion": {"NumPy": plain.occlude, TREE: _occlude_by_tree},
    "noise-z": {"NumPy": plain.add_noise},
    "noise-xyz": {"NumPy": partial(plain.add_noise, axes=3)},
    "relative-noise-z": {"NumPy": plain.add_relative_noise},
    "relative-noise-xyz": {"NumPy": partial(plain.add_relative_noise, axes=3)},
    "yaw": {"NumPy": _yaw},
    **{name: {"NumPy": partial(_viewed, name)} for name, kind in KINDS.items() if kind.family == "view"},
    **{name: {"NumPy": partial(_modelnet_c, damage)} for name, damage in _MODELNET_C.items()},
}

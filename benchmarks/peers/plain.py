"""The paper's steps in NumPy alone."""

import hashlib
from pathlib import Path

import numpy as np


def generator(*parts: str | int) -> np.random.Generator:
    """Seeded as voxproof's are, so that the results can be compared."""
    seed = hashlib.blake2b(repr(parts).encode(), digest_size=16).hexdigest()
    return np.random.Generator(np.random.SFC64(int(seed, 16)))


def read_pcd(path: str | Path) -> np.ndarray:
    """Binary x, y and z in float32, taken on trust."""
    content = Path(path).read_bytes()
    return np.frombuffer(content, np.float32, offset=content.index(b"DATA binary\n") + 12).reshape(-1, 3)


def box(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Column by column, which is many times faster than `axis=0`."""
    return np.array([axis.min() for axis in points.T], float), np.array([axis.max() for axis in points.T], float)


def without_nearest(points: np.ndarray, centre: int, count: int) -> np.ndarray:
    squares = sum((axis - axis[centre]) ** 2 for axis in points.T)
    kept = np.ones(len(points), bool)
    kept[np.argpartition(squares, count)[:count]] = False
    return points.compress(kept, axis=0)


def occlude(points: np.ndarray, percent: float, rng: np.random.Generator) -> np.ndarray:
    return without_nearest(points, int(rng.integers(len(points))), int(len(points) * percent / 100))


def add_noise(points: np.ndarray, sigma: float, rng: np.random.Generator, axes: int = 1) -> np.ndarray:
    noisy = points.copy()
    noisy[:, 3 - axes :] += rng.normal(0, sigma, (len(points), axes))
    return noisy


def add_relative_noise(points: np.ndarray, percent: float, rng: np.random.Generator, axes: int = 1) -> np.ndarray:
    low, high = box(points)
    return add_noise(points, (high - low).max() * percent / 100, rng, axes)


def cells(points: np.ndarray, low: np.ndarray, sides: np.ndarray, size: int) -> np.ndarray:
    x, y, z = (
        np.minimum(((points[:, axis] - low[axis]) / (sides[axis] / size)).astype(np.int32), size - 1)
        for axis in range(3)
    )
    return (z * size + y) * size + x


def grid_box(points: np.ndarray, fixed: bool) -> tuple[np.ndarray, np.ndarray]:
    """The least corner and the sides."""
    low, high = box(points)
    return low, np.full(3, (high - low).max()) if fixed else high - low


def grid(points: np.ndarray, size: int = 32, fixed: bool = False, density: bool = False) -> np.ndarray:
    counts = np.bincount(cells(points, *grid_box(points, fixed), size), minlength=size**3).astype(np.float32)
    return (counts / counts.max() if density else np.minimum(counts, 1)).reshape(size, size, size)

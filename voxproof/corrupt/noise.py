"""Gaussian noise as in section 5.2 of the noise and occlusion paper."""

from collections.abc import Iterable, Iterator

import numpy as np

from voxproof.geometry.bounds import longest_side
from voxproof.geometry.cloud import Points
from voxproof.jit import kernel

# Numba draws NumPy's very numbers twice as fast, but takes as long over receiving a generator as over this many.
_FEW_NUMBERS = 4000


@kernel
def _draw(normals: np.ndarray, rng: np.random.Generator) -> None:
    for i in range(len(normals)):
        normals[i] = rng.standard_normal()


@kernel
def _jitter(points: np.ndarray, sigma: float, normals: np.ndarray, noisy: np.ndarray) -> None:
    """All three are flat. There is a normal for each coordinate, or for each z."""
    if len(normals) == len(points):
        for i in range(len(points)):
            noisy[i] = points[i] + sigma * normals[i]
    else:
        for i in range(len(normals)):
            noisy[3 * i], noisy[3 * i + 1] = points[3 * i], points[3 * i + 1]
            noisy[3 * i + 2] = points[3 * i + 2] + sigma * normals[i]


def noisy_copies(
    points: Points, levels: Iterable[float], rng: np.random.Generator, axis: str = "z", relative: bool = False
) -> Iterator[Points]:
    """The cloud at each deviation, from one draw. `relative` levels are percentages of its longest side."""
    normals, size = np.empty(len(points) * len(axis)), longest_side(points) if relative else None
    if len(normals) < _FEW_NUMBERS:
        rng.standard_normal(out=normals)
    else:
        _draw(normals, rng)
    for level in levels:
        noisy = np.empty(points.shape, points.dtype)
        _jitter(points.ravel(), float(level) if size is None else size * level / 100, normals, noisy.ravel())
        yield noisy


def add_noise(points: Points, sigma: float, rng: np.random.Generator, axis: str = "z") -> Points:
    """Noise with deviation `sigma`, in the cloud's own units, on "z" or on "xyz"."""
    return next(noisy_copies(points, [sigma], rng, axis))


def add_relative_noise(points: Points, percent: float, rng: np.random.Generator, axis: str = "z") -> Points:
    """The same, with the deviation as a percentage of the cloud's longest side."""
    return next(noisy_copies(points, [percent], rng, axis, relative=True))

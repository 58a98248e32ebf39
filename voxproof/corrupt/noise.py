"""Gaussian noise as in section 5.2 of the noise and occlusion paper."""

from collections.abc import Iterable, Iterator

import numpy as np

from voxproof.geometry.bounds import longest_side
from voxproof.geometry.cloud import Points


def noisy_copies(
    points: Points, levels: Iterable[float], rng: np.random.Generator, axis: str = "z", relative: bool = False
) -> Iterator[Points]:
    """The cloud at each deviation, from one draw. `relative` levels are percentages of its longest side."""
    normals, size = rng.standard_normal((len(points), len(axis))), longest_side(points) if relative else None
    for level in levels:
        noisy = points.copy()
        noisy[:, -len(axis) :] += normals * (level if size is None else size * level / 100)
        yield noisy


def add_noise(points: Points, sigma: float, rng: np.random.Generator, axis: str = "z") -> Points:
    """Noise with deviation `sigma`, in the cloud's own units, on "z" or on "xyz"."""
    return next(noisy_copies(points, [sigma], rng, axis))


def add_relative_noise(points: Points, percent: float, rng: np.random.Generator, axis: str = "z") -> Points:
    """The same, with the deviation as a percentage of the cloud's longest side."""
    return next(noisy_copies(points, [percent], rng, axis, relative=True))


def add_mixed_noise(points: Points, percent: float, rng: np.random.Generator) -> Points:
    """Relative noise, on all axes for seven objects in ten and on z for the rest."""
    return add_relative_noise(points, percent, rng, "xyz" if rng.random() < 0.7 else "z")

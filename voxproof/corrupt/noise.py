"""Gaussian noise as in section 5.2 of the noise and occlusion paper."""

import numba
import numpy as np

from voxproof.io.geometry import Points
from voxproof.scan.bounds import longest_side


@numba.njit(cache=True, nogil=True)
def _jitter(points: Points, sigma: float, first_axis: int, rng: np.random.Generator) -> Points:
    noisy = points.copy()
    for i in range(len(noisy)):
        for axis in range(first_axis, 3):
            noisy[i, axis] += sigma * rng.standard_normal()
    return noisy


def add_noise(points: Points, sigma: float, rng: np.random.Generator, axis: str = "z") -> Points:
    """Noise with deviation `sigma`, in the cloud's own units, on "z" or on "xyz"."""
    return _jitter(points, float(sigma), 3 - len(axis), rng)


def add_relative_noise(points: Points, percent: float, rng: np.random.Generator, axis: str = "z") -> Points:
    """The same, with the deviation as a percentage of the cloud's longest side."""
    return add_noise(points, longest_side(points) * percent / 100, rng, axis)

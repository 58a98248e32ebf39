"""Shape descriptors that need no training, and do not change when a cloud is turned, moved or scaled."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial.polynomial import polyvander
from numpy.typing import NDArray

from voxproof.geometry.cloud import Points
from voxproof.geometry.motion import subsample
from voxproof.jit import fast_kernel

type Array = NDArray[np.float64]
POINTS = 2048
D2_PAIRS, D2_BINS, D2_REACH = 1 << 16, 64, 3
ZERNIKE_ORDER = 16
SHELLS, BANDS = 16, 16


def _pair_distances(points: Array, count: int) -> Array:
    """Of each point with the next, the one after that and so on, round the end."""
    steps = max(min(count // len(points), len(points) - 1), 1)
    later = sliding_window_view(np.concatenate((points, points)).T.copy(), len(points), axis=1)
    return np.sqrt(sum((axis[1 : steps + 1] - axis[0]) ** 2 for axis in later)).ravel()


def d2(points: Points, rng: np.random.Generator) -> Array:
    """Osada et al. (2002): the shares of random pairs of points by their distance, up to three times the mean."""
    sample = subsample(points, POINTS, rng)
    distances = _pair_distances(sample.take(rng.permutation(len(sample)), axis=0).astype(float), D2_PAIRS)
    distances *= D2_BINS / D2_REACH / (distances.mean() or 1)
    return np.bincount(distances.astype(np.intp).clip(max=D2_BINS - 1), minlength=D2_BINS) / len(distances)


@fast_kernel
def harmonics(directions: Array, bands: int) -> Array:
    """Real, orthonormal spherical harmonics (bands², N) of unit vectors (3, N). Band l has rows l² to (l + 1)² - 1."""
    x, y, z = directions[0], directions[1], directions[2]
    values = np.empty((bands * bands, len(z)))
    # (x + iy)^m, which holds the Legendre function's power of the sine too.
    real, imaginary, diagonal = np.ones(len(z)), np.zeros(len(z)), math.sqrt(0.25 / math.pi)
    for m in range(bands):
        last, before = np.full(len(z), diagonal * (math.sqrt(2) if m else 1)), np.zeros(len(z))
        for band in range(m, bands):
            middle, above = band * band + band, (band + 1) ** 2
            rise = math.sqrt((4 * above - 1) / (above - m * m))
            fall = math.sqrt((band * band - m * m) / abs(4 * band * band - 1))
            sines, cosines = values[middle - m], values[middle + m]
            for i in range(len(z)):
                sines[i] = last[i] * imaginary[i]
            for i in range(len(z)):
                cosines[i] = last[i] * real[i]
                last[i], before[i] = rise * (z[i] * last[i] - fall * before[i]), last[i]
        real, imaginary = real * x - imaginary * y, real * y + imaginary * x
        diagonal *= math.sqrt((2 * m + 3) / (2 * m + 2))
    return values


def _moments(points: Points, rng: np.random.Generator, radial: Callable[[Array], np.ndarray], bands: int) -> Array:
    """The points' mean product of each radial function with each harmonic: (functions, bands²).

    The ball is round the centroid, and its radius is twice the mean distance. Points outside it count for nothing.
    """
    columns = subsample(points, POINTS, rng).T.astype(float, order="C")
    columns -= columns.mean(axis=1, keepdims=True)
    distances = np.sqrt(np.einsum("ij,ij->j", columns, columns))
    radii = distances / (2 * distances.mean() or 1)
    weights = radial(radii.clip(max=1)) * (radii <= 1) / len(radii)
    return weights @ harmonics(columns / distances.clip(min=1e-300), bands).T


def _band_norms(moments: Array) -> Array:
    return np.sqrt(np.add.reduceat(moments**2, np.arange(math.isqrt(moments.shape[1])) ** 2, axis=1))


def spherical_harmonics(points: Points, rng: np.random.Generator) -> Array:
    """Kazhdan et al. (2003): the energy in each band on each of concentric shells. A point is shared by two shells."""
    middles = np.arange(SHELLS)[:, None] + 0.5
    shells = _moments(points, rng, lambda radii: (1 - np.abs(radii * SHELLS - middles)).clip(min=0), BANDS)
    return _band_norms(shells).ravel()


@cache
def zernike_polynomials(order: int) -> tuple[list[int], Array]:
    """The band l, and the coefficients by power of r, of each radial polynomial R(n, l) with n ≤ `order`."""
    pairs = [(n, band) for n in range(order + 1) for band in range(n % 2, n + 1, 2)]
    coefficients = np.zeros((len(pairs), order + 1))
    for row, (n, band) in zip(coefficients, pairs, strict=True):
        k = (n - band) // 2
        for v in range(k + 1):
            rising = math.gamma(band + k + v + 1.5) / math.gamma(band + v + 1.5) / math.factorial(k)
            row[band + 2 * v] = math.sqrt(2 * n + 3) * (-1) ** (k - v) * math.comb(k, v) * rising
    return [band for _, band in pairs], coefficients


def zernike(points: Points, rng: np.random.Generator) -> Array:
    """Novotni and Klein (2003): the length of each vector of 3D Zernike moments of one order and band."""
    bands, coefficients = zernike_polynomials(ZERNIKE_ORDER)
    by_power = _moments(points, rng, lambda radii: polyvander(radii, ZERNIKE_ORDER).T, ZERNIKE_ORDER + 1)
    return _band_norms(coefficients @ by_power)[np.arange(len(bands)), bands]


DESCRIPTORS: dict[str, Callable[[Points, np.random.Generator], Array]] = {
    "D2": d2,
    "3D Zernike": zernike,
    "spherical harmonics": spherical_harmonics,
}


def nearest_neighbour_scores(known: Array, labels: np.ndarray, queries: Array, classes: int) -> Array:
    """(queries, classes): minus the city-block distance to the class's nearest known descriptor."""
    from scipy.spatial.distance import cdist

    scores = np.full((len(queries), classes), -np.inf)
    for label in np.unique(labels):
        scores[:, label] = -cdist(queries, known[labels == label], "cityblock").min(axis=1)
    return scores

"""Each descriptor in NumPy and SciPy. They draw the same random numbers as ours."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import eval_jacobi, sph_legendre_p_all

from benchmarks.peers.encodings import Array, Random, sample


def _d2(points: Array, rng: Random) -> Array:
    points = sample(points, 2048, rng)
    columns = points[rng.permutation(len(points))].T.copy()
    partners = sliding_window_view(np.tile(columns, 2), len(points), axis=1)[:, 1 : 1 + 2**16 // len(points)]
    gaps = partners - columns[:, None]
    distances = np.sqrt(np.einsum("ijk,ijk->jk", gaps, gaps)).ravel()
    bins = np.minimum((distances * (64 / 3 / distances.mean())).astype(int), 63)
    return np.bincount(bins, minlength=64) / len(bins)


def _energies(points: Array, rng: Random, radial: Callable[[Array], Array], bands: int) -> Array:
    """For each radial function and band, the squared length of the vector of moments."""
    columns = sample(points, 2048, rng).T.astype(float, order="C")
    x, y, z = columns - columns.mean(axis=1, keepdims=True)
    distances = np.sqrt(x * x + y * y + z * z)
    radii = distances / (2 * distances.mean())
    weights = radial(radii.clip(max=1)) * (radii <= 1) / len(radii)
    legendre = sph_legendre_p_all(bands - 1, bands - 1, np.arccos(z / distances))[0]
    waves = np.vander(np.exp(1j * np.arctan2(y, x)), bands, increasing=True).T.copy()
    squares = np.zeros((len(weights), bands))
    for order, wave in enumerate(waves):
        for part in (wave.real, wave.imag):
            squares[:, order:] += (weights @ (legendre[order:, order] * part).T) ** 2 * (2 if order else 1)
    return squares


def _spherical_harmonics(points: Array, rng: Random) -> Array:
    middles = np.arange(16)[:, None] + 0.5
    return np.sqrt(_energies(points, rng, lambda radii: (1 - np.abs(radii * 16 - middles)).clip(0), 16)).ravel()


_ORDERS, _BANDS = np.array([(n, band) for n in range(17) for band in range(n % 2, n + 1, 2)]).T[:, :, None]


def _zernike(points: Array, rng: Random) -> Array:
    def radial(radii: Array) -> Array:
        jacobi = eval_jacobi((_ORDERS - _BANDS) // 2, 0, _BANDS + 0.5, 2 * radii**2 - 1)
        return np.sqrt(2 * _ORDERS + 3) * np.vander(radii, 17, increasing=True).T[_BANDS[:, 0]] * jacobi

    return np.sqrt(np.take_along_axis(_energies(points, rng, radial, 17), _BANDS, axis=1)).ravel()


PEERS = {"D2": _d2, "3D Zernike": _zernike, "spherical harmonics": _spherical_harmonics}

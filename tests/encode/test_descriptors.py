import math

import numpy as np
import pytest
from scipy import special
from scipy.spatial.transform import Rotation
from shapes import box_surface, chair_surface, sphere_surface

from voxproof.encode import descriptors
from voxproof.encode.descriptors import DESCRIPTORS


def described(name, points):
    return DESCRIPTORS[name](points, np.random.default_rng(0))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", DESCRIPTORS)
def test_pose_and_scale_change_nothing_but_shape_does(name, seed):
    chair = chair_surface(3000)
    moved = chair @ Rotation.random(random_state=seed).as_matrix() * 37 + (5, -80, 2)
    assert np.allclose(described(name, moved), described(name, chair), atol=1e-6)
    others = chair_surface(3000, seed + 1), box_surface((1, 1, 1.2), 3000)
    resampled, box = (np.abs(described(name, each) - described(name, chair)).sum() for each in others)
    assert box > 2 * resampled


@pytest.mark.parametrize("name", DESCRIPTORS)
@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_cloud_with_no_extent_is_described(name, count):
    assert np.isfinite(described(name, np.ones((count, 3), np.float32))).all()


def test_d2_of_a_sphere_is_a_ramp():
    """A chord's length has the density d / 2 up to 2, and a mean of 4/3."""
    edges = np.linspace(0, descriptors.D2_REACH * 4 / 3, descriptors.D2_BINS + 1).clip(max=2)
    assert np.allclose(described("D2", sphere_surface(5000)), np.diff(edges**2 / 4), atol=0.005)


def test_harmonics_are_scipys():
    x, y, z = directions = np.ascontiguousarray(sphere_surface(20).T)
    ours = descriptors.harmonics(directions, 17)
    for band in range(17):
        for m in range(band + 1):
            factor = math.sqrt((2 * band + 1) / 4 / math.pi * math.factorial(band - m) / math.factorial(band + m))
            theirs = (-1) ** m * factor * special.lpmv(m, band, z) * np.exp(1j * m * np.arctan2(y, x))
            assert np.allclose(ours[band * band + band + m], theirs.real * (math.sqrt(2) if m else 1))
            assert not m or np.allclose(ours[band * band + band - m], theirs.imag * math.sqrt(2))


def test_zernike_polynomials_are_orthonormal_in_the_ball():
    bands, coefficients = descriptors.zernike_polynomials(16)
    nodes, weights = np.polynomial.legendre.leggauss(40)
    radii = (nodes + 1) / 2
    values = coefficients @ radii ** np.arange(17)[:, None]
    products = (values * weights / 2 * radii**2) @ values.T
    assert len(bands) == 81 and np.allclose(products * np.equal.outer(bands, bands), np.eye(81), atol=1e-6)


def test_a_sphere_lies_in_the_lowest_band_of_the_middle_shells():
    half = sphere_surface(1024)
    energies = described("spherical harmonics", np.vstack([half, -half])).reshape(16, 16)
    assert np.allclose(energies[[7, 8], 0], 0.5 / math.sqrt(4 * math.pi)) and energies[:, 1:].max() < 0.04

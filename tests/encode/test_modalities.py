"""Normals, views and volumes, on shapes with a known answer."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shapes import box_surface, sphere_surface

from voxproof.encode import Views, Volume
from voxproof.errors import VoxproofError
from voxproof.geometry.motion import rotation
from voxproof.geometry.normals import estimate_surface

COS, SIN = math.cos(math.radians(30)), math.sin(math.radians(30))


def encoded(encoding, points, seed=0):
    arrays = encoding.encode(points, np.random.default_rng(seed))
    assert [(each.shape, each.dtype) for each in arrays] == [(shape, np.float32) for shape in encoding.shapes.values()]
    return dict(zip(encoding.shapes, arrays, strict=True))


def test_normals_of_a_sphere_point_along_its_radii():
    points = sphere_surface(8000)
    normals, spacing = estimate_surface(points * 70 + 1000)
    assert np.degrees(np.arccos(np.abs((normals * points).sum(axis=1)).clip(max=1))).mean() < 2.5
    assert spacing == pytest.approx(70 * math.sqrt(4 * math.pi / 8000), rel=0.2)


@pytest.mark.parametrize("seed", range(5))
def test_normals_of_a_plane_are_exact(seed):
    rng = np.random.default_rng(seed)
    frame = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    normals = estimate_surface(rng.random((3000, 2)) @ frame[:2]).normals
    assert np.abs(normals @ frame[2]).min() > 0.999


def test_views_of_a_sphere():
    size = 40
    views = encoded(Views(size=size, modalities="inhds", points=40_000, units="cm"), sphere_surface(40_000) * 50 + 7)
    steps = (np.arange(size) + 0.5) / size * 2 - 1
    right, up = np.meshgrid(steps, -steps)
    inner = np.hypot(right, up) < 0.8
    right, up = right[inner], up[inner]
    toward = np.sqrt(1 - right**2 - up**2)
    expected = {
        "normal": [right, up, toward],
        "depth": [0.5 + toward / 2],
        "height": [np.log1p(0.5 * (1 + up * COS + toward * SIN))],
        "intensity": [0.2 + 0.6 * toward + 0.2 * np.maximum(2 * toward**2 - 1, 0) ** 8],
        "silhouette": [np.ones_like(up)],
    }
    for name, values in expected.items():
        assert np.abs(views[name][:, :, inner] - values).mean() < 0.025, name
        assert not views[name][:, :, 0, 0].any()
    assert views["silhouette"].mean() == pytest.approx(math.pi / 4, abs=0.06)


def test_normals_of_a_sheet_face_the_camera_from_both_sides():
    sheet = box_surface((1, 0, 1), 8000)
    normals = encoded(Views(modalities="n"), sheet)["normal"][:, :, 24, 24]
    assert np.allclose(normals[[0, 6]], (0, -SIN, COS), atol=1e-3)
    assert np.allclose(normals[1], (-SIN, -SIN * COS, COS * COS), atol=1e-3)


def test_a_near_face_hides_a_far_one():
    depths = encoded(Views(modalities="d"), box_surface((1, 1, 1), 8192))["depth"][0, 0, 22:34, 15:33]
    assert (depths > 0.6).mean() > 0.99


def test_volume_of_a_box():
    cells = encoded(Volume(size=20, modalities="nho", points=60_000, units="m"), box_surface((2, 0.9, 1.1), 60_000))
    solid = np.zeros((20, 20, 20), bool)
    solid[4:16, 5:15] = True
    solid[5:15, 6:14, 1:19] = False
    assert (cells["occupancy"][0, 0] != solid).sum() <= 8  # A corner cell has little surface.
    for (z, y, x), normal in {(15, 10, 10): (0, 0, 1), (10, 5, 10): (0, -1, 0), (10, 10, 19): (1, 0, 0)}.items():
        assert np.allclose(cells["normal"][0, :, z, y, x], normal, atol=1e-3)
    assert np.allclose(cells["height"][0, 0, [4, 10, 15], [10, 5, 10], 10], np.log1p([0, 0.6, 1.1]), atol=0.02)
    # A quarter turn takes +x to +y.
    assert np.allclose(cells["normal"][3, :, 10, 19, 10], (0, 1, 0), atol=1e-3)


@pytest.mark.parametrize("kind", [Views, Volume])
def test_only_units_let_an_encoding_see_size(kind):
    box = box_surface((1, 0.5, 0.75), 2000)

    def heights(scale, units):
        return encoded(kind(size=16, modalities="h", units=units), box * scale)["height"]

    assert np.allclose(heights(1, None), heights(1024, None))
    assert heights(1, "m").max() == pytest.approx(math.log1p(0.75), abs=1e-4)
    assert heights(1000, "mm").max() == pytest.approx(math.log1p(0.75), abs=1e-4)
    assert heights(100, "in").max() == pytest.approx(math.log1p(75 * 0.0254), abs=1e-4)


def test_turning_an_object_by_one_step_rolls_its_views():
    points = box_surface((1, 0.4, 0.7), 8000)
    plain, turned = (
        encoded(Views(modalities="s"), each)["silhouette"] for each in (points, points @ rotation(2, 30).T)
    )
    assert np.abs(np.roll(plain, 1, axis=0) - turned).mean() < 0.02 < np.abs(plain - turned).mean()


def test_drawn_views_are_among_all_of_them():
    points = box_surface((1, 0.4, 0.7), 500) + np.random.default_rng(0).normal(0, 0.01, (500, 3))
    every, some = (encoded(Views(size=12, drawn=drawn), points)["height"] for drawn in (None, 3))
    assert len({next(k for k, view in enumerate(every) if np.array_equal(view, each)) for each in some}) == 3


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(1, 40), st.tuples(*[st.sampled_from([0, 1e-9, 1, 1e6])] * 3), st.sampled_from([Views, Volume]))
def test_any_cloud_gives_finite_arrays(count, sides, kind):
    points = (np.random.default_rng(count).random((count, 3)) * sides).astype(np.float32)
    arrays = encoded(kind(size=9, modalities=kind.LETTERS, azimuths=5), points)
    assert all(np.isfinite(each).all() for each in arrays.values())
    assert arrays.get("silhouette", arrays.get("occupancy")).reshape(5, -1).any(axis=1).all()


@pytest.mark.parametrize("wrong", [{"modalities": "no"}, {"modalities": "nn"}, {"drawn": 13}, {"units": "yd"}])
def test_bad_settings_are_refused(wrong):
    with pytest.raises(VoxproofError, match=next(iter(wrong))):
        Views(**wrong)

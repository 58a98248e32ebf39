import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shapes import chair_surface

from voxproof.encode import Combined, Patches, Smooth
from voxproof.encode.squaring import joint_axes, squared, straightened
from voxproof.geometry.motion import rotation

TURNS = [{}, {"square": True}, {"straighten": True}]


def encoded(points, **options):
    return Smooth(**options).encode(points, np.random.default_rng(0))


def test_it_is_what_its_steps_say():
    points, encoding = chair_surface(500), Smooth(size=10)
    low, high = np.sort(points, axis=0)[[10, -11]]
    sides = high - low + encoding.margin * (high - low).max()
    centres = (low + high - sides) / 2 + (np.arange(10)[:, None] + 0.5) * sides / 10
    x, y, z = np.maximum(0, 1 - np.abs(points[:, None] - centres) / (sides / 10)).transpose(2, 0, 1)
    data, box = encoded(points, size=10)
    factor = float(encoding.steps()[-2].split("1 + ")[1].split()[0])
    assert np.allclose(data[0], np.log1p(factor * np.einsum("nz,ny,nx->zyx", z, y, x) / 500), atol=1e-5)
    assert np.allclose(box, np.log(sides / sides.max()))


def test_units_outliers_and_point_count_hardly_matter():
    chair = chair_surface(4000)
    data, box = encoded(chair)
    assert np.allclose(encoded(chair * 25.4 + 900)[0], data, atol=1e-4)
    far = np.random.default_rng(1).normal(0, 500, (30, 3))
    for other in (np.vstack([chair, far]), chair_surface(2000, 1)):
        their_data, their_box = encoded(other)
        assert np.corrcoef(data.ravel(), their_data.ravel())[0, 1] > 0.8 and np.allclose(their_box, box, atol=0.03)


def test_joint_axes_finds_the_frame_that_matrices_share():
    frame = rotation(0, 20) @ rotation(2, 33) @ rotation(1, -12)
    shapes = np.array([frame.T @ np.diag(each) @ frame for each in np.random.default_rng(0).random((6, 3))])
    assert np.allclose(np.abs(joint_axes(shapes) @ frame.T).max(axis=1), 1)


@pytest.mark.parametrize("seed", range(12))
def test_squaring_undoes_heading_tilt_and_mirroring(seed):
    chair, rng = chair_surface(4000), np.random.default_rng(seed)
    pose = rotation(2, rng.uniform(0, 360)) @ rotation(0, rng.uniform(-40, 40)) @ rotation(2, rng.uniform(0, 360))
    ours = squared(chair * (rng.choice([-1, 1]), 1, 1) @ pose.T + 30, rng)
    expected = (chair - chair.mean(axis=0)) * (np.sign(np.cov(chair.T)[0, 2]), 1, 1)
    # Whether x is mirrored hangs on a covariance that is nearly 0 for a chair.
    assert min(np.abs(ours * (sign, 1, 1) - expected).max() for sign in (1, -1)) < 0.09


@pytest.mark.parametrize("seed", range(12))
def test_straightening_undoes_a_small_turn_and_keeps_which_way_the_object_faces(seed):
    rng = np.random.default_rng(seed)
    chair = chair_surface(4000) @ rotation(2, 90 * seed).T
    x, y, z = (rotation(axis, rng.uniform(-25, 25)) for axis in range(3))
    assert np.abs(straightened(chair @ (z @ y @ x).T + 30, rng) - (chair - chair.mean(axis=0))).max() < 0.09


def test_a_combined_encoding_gives_each_part_s_arrays_under_names_of_its_own():
    chair, parts = chair_surface(900), (Smooth(size=8), Smooth(size=6), Patches(patches=8, drawn=4))
    both = Combined(parts=parts)
    assert list(both.shapes) == ["data1", "box1", "data2", "box2", "patches3", "summary3"]
    arrays = both.encode(chair, rng := np.random.default_rng(0))
    assert [array.shape for array in arrays] == list(both.shapes.values())
    np.testing.assert_equal(list(arrays), [array for part in parts for array in part.encode(chair, rng)])
    assert both.for_testing().shapes["patches3"][-1] == 8


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(1, 40), st.tuples(*[st.sampled_from([0, 1e-9, 1, 1e6])] * 3), st.sampled_from(TURNS))
def test_any_cloud_gives_a_finite_grid(count, sides, turn):
    data, box = encoded((np.random.default_rng(count).random((count, 3)) * sides).astype(np.float32), **turn)
    assert np.isfinite(data).all() and data.any() and np.isfinite(box).all()

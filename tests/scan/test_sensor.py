import numpy as np
import pytest
from scipy.spatial import KDTree
from shapes import box_surface

from voxproof.corrupt import Corruption
from voxproof.corrupt.view import sensor_view
from voxproof.demo.furniture import box
from voxproof.papers.size import upright_box
from voxproof.scan.scanner import scan_mesh
from voxproof.scan.sensor import Sensor, depth_view

IDEAL = Sensor(disparity_noise=0, disparity_step=0, window=1, shadow=False)
EYE = np.array([0.0, -2, 0])


def wall(half, y, step=0.004):
    """A square that faces the camera, at a depth of 2 + y."""
    x, z = np.meshgrid(*[np.arange(-half, half, step)] * 2)
    return np.column_stack([x.ravel(), np.full(x.size, y), z.ravel()])


def view(points, sensor, spacing=0.004):
    return depth_view(points, EYE, sensor, np.random.default_rng(0), spacing)[0]


@pytest.mark.parametrize("step", [0.004, 0.03])
def test_a_wall_hides_what_is_behind_it_however_sparse(step):
    seen = view(np.vstack([wall(0.5, 0, step), wall(0.4, 0.5)]), IDEAL, step)
    assert len(seen) > 1000
    assert np.allclose(seen[:, 2], 2)


@pytest.mark.parametrize("depth", [1.5, 3])
def test_noise_is_along_the_ray_and_grows_with_the_square_of_depth(depth):
    exact, noisy = (view(wall(0.6, depth - 2), sensor) for sensor in (IDEAL, IDEAL.replace(disparity_noise=0.1)))
    assert np.allclose(noisy / noisy[:, 2:], exact / exact[:, 2:])
    assert noisy[:, 2].std() == pytest.approx(0.1 * depth**2 / (575 * 0.075), rel=0.05)


def test_disparities_come_in_steps():
    slope = wall(0.5, 0)
    slope[:, 1] = slope[:, 0] / 2
    eighths = 8 * 575 * 0.075 / view(slope, IDEAL.replace(disparity_step=1 / 8))[:, 2]
    assert np.allclose(eighths, eighths.round()) and len(np.unique(eighths.round())) > 20


def test_the_projectors_shadow_falls_on_one_side_with_the_known_width():
    scene = np.vstack([wall(0.1, -1), wall(0.8, 0)])

    def columns(sensor):
        seen = view(scene, sensor)
        pixels = np.floor(seen[:, :2] / seen[:, 2:] * 64 / np.tan(np.radians(24)))
        return set(pixels[pixels[:, 1] == 0, 0])

    lost = columns(IDEAL) - columns(IDEAL.replace(shadow=True))
    # focal × baseline × (1 / 1 m - 1 / 2 m) is 5.4 pixels, away from the projector on the right.
    assert 4 <= len(lost) <= 6 and max(lost) < -14


def test_the_window_smooths_a_surface_but_not_across_an_edge():
    rough = wall(0.5, 0, 2 / 143.7)
    rough[:, 1] = np.random.default_rng(0).normal(0, 0.005, len(rough))
    sharp, smooth = (view(np.vstack([rough, wall(0.1, -1)]), IDEAL.replace(window=w))[:, 2] for w in (1, 3))
    assert smooth[smooth > 1.5].std() < 0.45 * sharp[sharp > 1.5].std()
    assert np.allclose(smooth[smooth < 1.9], 1)


@pytest.mark.parametrize("seed", range(5))
def test_a_view_is_upright_in_the_objects_units_and_shows_one_side(seed):
    cabinet = scan_mesh(box((100, 140), (0, 40), (0, 60)))
    seen = sensor_view(cabinet, 0, np.random.default_rng(seed))
    assert np.ptp(seen[:, 2]) == pytest.approx(60, abs=3)
    # The walls stand 20 from the axis, less the sensor's error of a few centimetres.
    walls = seen[np.abs(seen[:, 2]) < 25, :2]
    assert np.linalg.norm(walls, axis=1).min() > 18 and np.linalg.norm(walls.mean(axis=0)) > 10
    assert np.allclose(
        sensor_view(cabinet * 1000, 0, np.random.default_rng(seed)).mean(axis=0), seen.mean(axis=0) * 1000, atol=30
    )


def test_clutter_adds_points_and_an_occluder_takes_some():
    cabinet, added, lost = scan_mesh(box((0, 40), (0, 40), (0, 60))), 0, 0
    for seed in range(6):
        plain, cluttered = (sensor_view(cabinet, 0, np.random.default_rng(seed), clutter) for clutter in (False, True))
        added += (KDTree(plain).query(cluttered)[0] > 4).sum()
        lost += (KDTree(cluttered).query(plain)[0] > 4).sum()
    assert added > 50 and lost > 500


def test_a_reconstruction_is_the_upright_object_from_all_round_but_not_below():
    box = box_surface((80, 50, 60), 40_000).astype(np.float32)
    scan = Corruption(kind="reconstruction", level=6).apply(box + 300)
    assert np.allclose(upright_box(scan), (80, 50, 60), rtol=0.12)
    middle = scan[np.hypot(scan[:, 0], scan[:, 1]) < 20]
    assert (np.abs(middle[:, 2] - 30) < 4).mean() > 0.98
    assert len(np.unique(np.degrees(np.arctan2(scan[:, 1], scan[:, 0]))[scan[:, 2] < 20] // 20)) == 18

"""Simulated views in rooms and on tables, against geometry with a known answer."""

import numpy as np
import pytest
from scipy.spatial import KDTree

from voxproof import Cloud, Corruption, SimulatedCamera, VoxproofError
from voxproof.corrupt.tabletop import stable_sides
from voxproof.feed.sides import seen_at_once
from voxproof.scan.cameras import facing_origin
from voxproof.scan.capture import capture


def ball(count=30_000):
    points = np.random.default_rng(0).normal(size=(count, 3))
    return (points / np.linalg.norm(points, axis=1, keepdims=True)).astype(np.float32)


def box(sides):
    points = ball()
    return points / np.abs(points).max(axis=1, keepdims=True) * np.float32(sides) / 2


def look_at_ball(camera, clutter=0, seed=0):
    eye = np.array([0, -2.0, 0])
    return capture(ball() * 0.2, 0.004, facing_origin(eye), eye, camera, clutter, np.random.default_rng(seed))


def test_a_ball_shows_its_near_side_on_as_many_pixels_as_its_disc_has():
    view, pixels = look_at_ball(camera := SimulatedCamera(noise=0))
    assert np.abs(np.linalg.norm(view, axis=1) - 0.2).mean() < 0.003 and np.mean(view[:, 1] < 0) > 0.98
    assert pixels == pytest.approx(np.pi * (camera.focal * np.tan(np.arcsin(0.1))) ** 2, rel=0.08)
    assert seen_at_once(view) > 0.95 > 0.7 > seen_at_once(ball())


def test_noise_and_clutter_do_what_they_say():
    errors = [np.std(np.linalg.norm(look_at_ball(SimulatedCamera(noise=noise))[0], axis=1)) for noise in (0, 2, 8)]
    assert errors == sorted(errors) and errors[2] > 5 * errors[0]
    whole = look_at_ball(SimulatedCamera())[1]
    assert 0.2 < np.mean([look_at_ball(SimulatedCamera(), 1, seed)[1] for seed in range(20)]) / whole < 0.8


@pytest.mark.parametrize(("units", "scale"), [("m", 1), ("mm", 1000)])
def test_a_room_view_keeps_real_heights_above_the_floor(units, scale):
    cabinet = Cloud((box((0.8, 0.5, 0.6)) + np.float32([3, 4, 5.3])) * scale, units=units, floor=4.8 * scale)
    views = [Corruption("room-view", 0).apply(cabinet, draw=draw) for draw in range(20)]
    tops = [np.quantile(view.points[:, 2], 0.98) - view.floor for view in views]
    assert np.median(tops) / scale == pytest.approx(0.8, abs=0.03) and {view.units for view in views} == {units}


def test_a_box_rests_on_its_faces_and_a_cone_on_its_base_or_its_side():
    sides = stable_sides(box((1, 2, 3)))
    assert np.abs(sides).max(axis=1).min() > 0.99 and len(np.unique(sides.round() + 0.0, axis=0)) == 6
    angle, along = np.random.default_rng(0).random((2, 3000)) ** [[1], [0.5]]
    cone = np.c_[along * np.cos(7 * angle), along * np.sin(7 * angle), 2 - 2 * along]
    cone = np.r_[cone, cone[:1300] * (1, 1, 0)]
    assert KDTree([[-1], [5**-0.5]]).query(stable_sides(cone)[:, 2:])[0].max() < 0.05


def test_a_part_is_seen_at_its_real_size_or_said_to_be_too_small():
    views = [Corruption("part-view", 0).apply(Cloud(ball() * 50, units="mm"), draw=draw).points for draw in range(10)]
    assert np.median([view[:, 2].max() for view in views]) == pytest.approx(100, abs=8)
    with pytest.raises(VoxproofError, match=r"about 2\S* mm fills under"):
        Corruption("part-view", 0).apply(Cloud(ball(), units="mm"))


def test_a_screen_hides_the_lower_part():
    eye, camera = np.array([0, -2.0, 0]), SimulatedCamera(noise=0)
    view, pixels = capture(ball() * 0.2, 0.004, facing_origin(eye), eye, camera, 0, np.random.default_rng(0), 0.5)
    assert view[:, 2].min() > -0.02 and pixels / look_at_ball(camera)[1] == pytest.approx(0.5, abs=0.05)


def test_only_small_things_in_a_cluttered_room_come_in_groups():
    def longer_than_itself(side, clutter):
        cube = Cloud(box((side, side, side)), units="m")
        views = [Corruption("room-view", clutter).apply(cube, draw=draw).points for draw in range(40)]
        return np.mean([np.ptp(view[:, :2], axis=0).max() > 1.7 * side for view in views])

    assert longer_than_itself(0.5, 100) > 0.1 and longer_than_itself(0.5, 0) == longer_than_itself(1, 100) == 0

"""Segmentation of scenes whose planes, masks and boxes are known exactly."""

import numpy as np
import pytest
from scenes import CAMERA, ROOM, THREE, Solid, degrees_between, look, overlaps
from scipy.spatial.transform import Rotation

from voxproof import VoxproofError
from voxproof.geometry.voxel_filter import voxel_filter
from voxproof.segment import Frame, segment


def assert_found(scene, view, least=0.8):
    assert len(scene.objects) == len(np.unique(view.mask)) - 1
    assert min(overlaps(scene.mask, view.mask)) > least


@pytest.mark.parametrize(("pitch", "roll"), [(25, 0), (45, 20), (65, -10), (90, 0), (45, 180), (50, 90)])
def test_the_table_and_its_objects_are_found_however_the_camera_is_held(pitch, roll):
    view = look(THREE, pitch, roll)
    scene = segment(view.frame)
    assert scene.kind == "table" and degrees_between(scene.up, view.up) < 0.5
    assert scene.floor == pytest.approx(-view.eye[2], abs=0.003)
    assert_found(scene, view)


def test_boxes_have_the_solids_centres_sizes_and_headings():
    view = look(THREE, 50, 10, camera=CAMERA)
    for each in segment(view.frame).objects:
        solid = min(THREE, key=lambda solid: np.linalg.norm(view.in_camera(solid.at) - each.box.centre))
        assert each.box.size == pytest.approx(solid.size, abs=0.006)
        assert each.box.centre == pytest.approx(view.in_camera(np.add(solid.at, (0, 0, solid.size[2] / 2))), abs=0.004)
        in_world = view.turn @ each.box.rotation
        assert np.linalg.det(in_world) == pytest.approx(1) and in_world[2, 2] > 0.999
        heading = np.radians(solid.heading)
        assert solid.round or abs(in_world[:2, 0] @ (np.cos(heading), np.sin(heading))) > 0.998


BASE = Solid(1, (0, 0, 0), (0.24, 0.16, 0.06), 10)
TOGETHER = {
    "stacked": [BASE, Solid(2, (0, 0, 0.06), (0.1, 0.07, 0.09), 40)],
    "a can on a box": [BASE, Solid(2, (0.02, 0, 0.06), (0.07, 0.07, 0.1), round=True)],
    "touching": [Solid(1, (0, 0.05, 0), (0.25, 0.06, 0.16)), Solid(2, (0, -0.03, 0), (0.1, 0.1, 0.07))],
    "two cans": [Solid(n, (0.1 * n - 0.15, 0, 0), (0.1, 0.1, 0.1 + 0.03 * n), round=True) for n in (1, 2)],
    "hidden middle": [Solid(1, (0, 0.08, 0), (0.3, 0.05, 0.06)), Solid(2, (0, -0.03, 0), (0.06, 0.06, 0.25))],
    "alike in a row": [Solid(n, (0.13 * n - 0.26, 0, 0), (0.09, 0.06, 0.08)) for n in (1, 2, 3)],
}


@pytest.mark.parametrize("name", TOGETHER)
def test_objects_that_touch_or_hide_each_other(name):
    view = look(TOGETHER[name], 40, camera=CAMERA)
    assert_found(segment(view.frame), view)


def test_a_stepped_part_stays_whole_when_objects_are_said_to_be_apart():
    frame = look(TOGETHER["stacked"]).frame
    assert [len(segment(frame, apart=apart).objects) for apart in (False, True)] == [2, 1]


def test_the_table_is_chosen_over_the_floor_and_the_wall():
    table, wall = Solid(0, (0, 0, -0.03), (0.8, 0.6, 0.03)), Solid(0, (0, 0.35, -0.75), (4, 0.1, 3))
    bin_on_the_floor = Solid(0, (0.75, 0.1, -0.75), (0.25, 0.25, 0.4))
    view = look([*THREE, table, wall, bin_on_the_floor], 35, distance=0.9, ground=-0.75)
    scene = segment(view.frame)
    assert scene.floor == pytest.approx(-view.eye[2], abs=0.005)
    assert_found(scene, view)


@pytest.mark.parametrize("pitch", [5, 25])
def test_furniture_stays_whole_and_walls_are_no_objects(pitch):
    view = look(ROOM, pitch, 3, distance=3, target=0.7, camera=CAMERA)
    scene = segment(view.frame)
    assert scene.kind == "room" and degrees_between(scene.up, view.up) < 1
    assert scene.floor == pytest.approx(-view.eye[2], abs=0.03)
    assert_found(scene, view, 0.7)


def test_a_room_without_its_floor_still_has_an_up():
    view = look(ROOM, 0, distance=1.3, target=1.1)
    scene = segment(view.frame)
    assert (scene.kind, scene.floor) == ("room", None) and degrees_between(scene.up, view.up) < 2


def test_a_given_up_settles_an_upside_down_room():
    view = look(ROOM, 20, 180, distance=3, target=0.7)
    assert degrees_between(segment(Frame.from_depth(view.depth, view.camera, up="y")).up, view.up) < 1


def test_an_empty_table_has_no_objects():
    scene = segment(look([], noise=0.002).frame)
    assert scene.kind == "table" and not scene.objects and not scene.mask.any()


def ball():
    view = look([])
    rays = view.camera.rays(*view.depth.shape)
    squared = (rays**2).sum(axis=-1)
    with np.errstate(invalid="ignore"):
        return (1 - np.sqrt(1 - squared * 0.85)) / squared, view.camera


def test_a_frame_without_a_plane_is_refused_unless_it_has_a_mask_and_an_up():
    depth, camera = ball()
    with pytest.raises(VoxproofError, match="no supporting plane"):
        segment(Frame.from_depth(depth, camera))
    with pytest.raises(VoxproofError, match="--up"):
        segment(Frame.from_depth(depth, camera), depth > 0)
    (only,) = segment(Frame.from_depth(depth, camera, up="-y"), depth > 0).objects
    assert only.cloud.floor is None and only.box.size[2] == pytest.approx(np.ptp(only.cloud.points[:, 1]), rel=0.1)


def test_a_given_mask_keeps_its_numbers_and_its_points():
    view = look(THREE)
    mask = np.array([0, 700, 5, 31])[view.mask]
    scene = segment(view.frame, mask)
    assert [each.number for each in scene.objects] == [5, 31, 700] and np.array_equal(scene.mask, mask)
    assert scene.objects[2].cloud.points == pytest.approx(view.cloud[view.mask == 1], abs=1e-6)
    with pytest.raises(VoxproofError, match="the mask has 160 × 120 pixels, but the frame has 320 × 240"):
        segment(view.frame, mask[::2, ::2])


def test_a_cloud_gives_what_its_depth_image_does_in_any_order_and_units():
    view = look(THREE)
    expected, order = segment(view.frame), np.random.default_rng(0).permutation(view.depth.size)
    assert np.mean(segment(Frame.from_cloud(view.cloud)).mask == expected.mask) > 0.9999
    shuffled = segment(Frame.from_cloud(view.cloud.reshape(-1, 3)[order] * 1000, units="mm"))
    assert np.mean(shuffled.mask == expected.mask.ravel()[order]) > 0.9999
    assert shuffled.floor == pytest.approx(expected.floor * 1000, abs=0.1)
    assert shuffled.objects[0].box.size == pytest.approx(expected.objects[0].box.size * 1000, abs=3)


def test_a_thinned_cloud_is_cut_without_an_image():
    view = look(TOGETHER["stacked"], camera=CAMERA)
    frame = Frame.from_cloud(voxel_filter(view.cloud[(view.depth > 0) & (view.depth < 1100)], 0.004))
    scene = segment(frame)
    assert frame.focal is None and degrees_between(scene.up, view.up) < 0.5
    assert [each.box.size[0] for each in scene.objects] == pytest.approx([0.24, 0.1], abs=0.015)


@pytest.mark.parametrize("shift", [(0, 0, 0), (0, 0, 0.75), (500_000, 4_000_000, 30)])
def test_views_merged_in_a_world_with_z_up(shift):
    views = [look(THREE), look(THREE, 80, seed=1)]
    points = np.concatenate([view.cloud[view.depth > 0] @ view.turn.T + view.eye for view in views])
    points = points[np.abs(points).max(axis=1) < 0.4] @ Rotation.from_euler("z", 1).as_matrix() + shift
    scene = segment(Frame.from_cloud(points))
    assert degrees_between(scene.up, (0, 0, 1)) < 0.5
    tops = [each.box.centre[2] + each.box.size[2] / 2 - shift[2] for each in scene.objects]
    assert sorted(tops) == pytest.approx([0.05, 0.1, 0.14], abs=0.008)


@pytest.mark.parametrize("seed", range(12))
def test_sparse_and_noisy_frames_give_a_scene_or_a_message(seed):
    rng, view = np.random.default_rng(seed), look(THREE, noise=[0.001, 0.02, 0.3][seed % 3])
    depth = view.depth * (rng.random(view.depth.shape) < [0.9, 0.3, 0.01, 0.0003][seed % 4])
    for make in (lambda: Frame.from_depth(depth, view.camera), lambda: Frame.from_cloud(view.cloud[depth > 0])):
        try:
            scene = segment(make())
        except VoxproofError as error:
            assert "plane" in str(error)
        else:
            assert sum(len(each.cloud.points) for each in scene.objects) == np.count_nonzero(scene.mask)

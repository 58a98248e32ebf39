import numpy as np
import pytest
from shapes import chair_surface

from voxproof.demo.furniture import box
from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Cloud, Mesh
from voxproof.geometry.organised import is_batch
from voxproof.geometry.points import make_cloud, require_shape
from voxproof.geometry.strays import without_specks, without_strays

CHAIR = chair_surface(1000)
LATTICE = np.indices((4, 4, 4)).reshape(3, -1).T
CUBE = box((0, 1), (0, 1), (0, 1))
ZEROS = {
    "one vertex": (np.vstack([CHAIR, [0, 0, 0]]), 0),
    "a lattice": (LATTICE, 0),
    "a lattice with repeats": (np.tile(LATTICE, (3, 1)), 0),
    "the corners of faces": (np.tile(CUBE.vertices, (3, 1)), 0),
    "two pixels": (np.vstack([[0, 0, 0], CHAIR, [0, -0.0, 0]]), 2),
    "padding": (np.pad(CHAIR, ((0, 1048), (0, 0))), 1048),
    "padding after repeats": (np.pad(np.tile(CHAIR, (2, 1)), ((0, 48), (0, 0))), 48),
    "whole millimetres": (np.pad(CHAIR * 1000, ((9, 0), (0, 0))).astype(np.int16), 9),
}


@pytest.mark.parametrize("name", ZEROS)
def test_zeros_are_dropped_only_where_they_are_no_points(name):
    array, dropped = ZEROS[name]
    cloud = make_cloud(array)
    assert (cloud.dropped, len(cloud.points)) == (dropped, len(array) - dropped)


def depth_image(height, width):
    across, down = np.meshgrid(np.linspace(-1, 1, width), np.linspace(-0.4, 0.4, height))
    depth = 2 + across**2 + np.random.default_rng(0).normal(0, 0.003, across.shape)
    return np.stack([across * depth, down * depth, depth * (across + down < 0.5)], axis=-1) * (across < 0.7)[..., None]


@pytest.mark.parametrize("shape", [(32, 1024), (128, 128), (480, 640), (1000, 100)])
def test_images_and_batches_of_one_shape_are_told_apart(shape):
    image, rng = depth_image(*shape), np.random.default_rng(0)
    assert len(make_cloud(image).points) == image.any(axis=-1).sum()
    batch = CHAIR[rng.integers(len(CHAIR), size=shape)]
    padded = batch * (np.arange(shape[1]) < rng.integers(10, shape[1], (shape[0], 1)))[..., None]
    copies = batch[:1] + rng.normal(0, 0.001, batch.shape)
    assert is_batch(batch) and is_batch(padded) and is_batch(copies)


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (CHAIR[:1], "too few points: 1"),
        (CHAIR[[0] * 500], "one point, repeated"),
        (CHAIR[[0, 1, 2] * 100], "3 points, repeated"),
        ((CHAIR[:, :1] * [1, 0.7, -0.3] + 5e6).round(3), "on a line"),
    ],
)
def test_points_with_no_shape_are_refused(points, cause):
    with pytest.raises(VoxproofError, match=cause):
        require_shape(points)


def test_flat_thin_far_and_padded_clouds_have_a_shape():
    for points in (CHAIR * [1, 1, 0], CHAIR * [0.02, 0.02, 1], CHAIR + 5e6, CHAIR[[0] * 100 + list(range(20))]):
        require_shape(points)


def test_turning_a_far_float32_cloud_keeps_its_detail():
    points = (CHAIR + np.array([0, 1e6, 0])).astype(np.float32)
    heights = Cloud(points, up=(0, 0.6, 0.8)).upright().points[:, 2]
    np.testing.assert_allclose(heights, points.astype(np.float64) @ [0, 0.6, 0.8], rtol=0, atol=1e-6)


def joined(*meshes):
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
    faces = np.vstack([mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)]).astype(np.int32)
    return Mesh(np.vstack([mesh.vertices for mesh in meshes]), faces)


def speck(x, y, z, side=0.001):
    return box((x, x + side), (y, y + side), (z, z + side))


@pytest.mark.parametrize("places", [[(2.5, 0, 0)], [(0, -1e6, 0)], [(20, 0, 0), (-20, 0, 0), (0, 500, 500)] * 5])
def test_far_specks_go_even_if_they_have_most_of_the_faces(places):
    mesh = joined(CUBE, *(speck(*place) for place in places))
    np.testing.assert_array_equal(without_specks(mesh).faces, CUBE.faces)


@pytest.mark.parametrize(
    "parts",
    [
        [speck(1.5, 0, 0)],
        [speck(20, 0, 0, side=0.5)],
        [box((0, 1e-4), (0, 1e-4), (1, 30)), speck(0, 0, 30)],
        [speck(x, 0, 0) for x in range(1, 30)],
    ],
    ids=["near", "large", "aerial", "chain"],
)
def test_other_parts_stay(parts):
    mesh = joined(CUBE, *parts)
    assert without_specks(mesh) is mesh


@pytest.mark.parametrize("count", [1, 7, 40])
def test_a_few_far_points_go_wherever_they_are_in_the_file(count):
    rng = np.random.default_rng(count)
    strays = rng.choice([-1, 1], (count, 3)) * rng.uniform(10, 500, (count, 3))
    cloud = without_strays(Cloud(np.insert(CHAIR, rng.integers(len(CHAIR), size=count), strays, axis=0), 2))
    np.testing.assert_array_equal(cloud.points, CHAIR)
    assert cloud.dropped == count + 2


def test_noise_a_second_object_and_a_trail_of_points_stay():
    trail = np.linspace([0, 0, 1], [0, 0, 30], 30)
    for points in (CHAIR + np.random.default_rng(0).normal(size=CHAIR.shape), [CHAIR, CHAIR[:70] + 50], [CHAIR, trail]):
        cloud = Cloud(np.vstack(points))
        assert without_strays(cloud) is cloud

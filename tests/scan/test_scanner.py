import numpy as np
import pytest
import trimesh
from pcl_reference import requires_pcl, run_pcl
from scipy.spatial import KDTree

from voxproof.demo.furniture import box, join
from voxproof.errors import VoxproofError
from voxproof.geometry.bounds import bounds
from voxproof.geometry.voxel_filter import voxel_filter
from voxproof.io import Mesh, find_files, read_mesh
from voxproof.scan.cameras import sphere_cameras, tessellated_sphere
from voxproof.scan.raycast import nearness_image
from voxproof.scan.scanner import PRESETS, Scan, scan_mesh, scan_views, stage, surface_hits

CUBE = box((-1, 1), (-1, 1), (-1, 1))


def soup(seed, count=30):
    """Triangles that cross one another at random."""
    vertices = np.random.default_rng(seed).normal(size=(3 * count, 3)) * (5, 3, 1) + (40, -7, 2)
    return Mesh(vertices, np.arange(3 * count, dtype=np.int32).reshape(-1, 3))


def first_hits(mesh, camera):
    """Every ray against every triangle, by solving eye + t·ray = a + u·(b - a) + v·(c - a)."""
    a, b, c = mesh.vertices[mesh.faces].transpose(1, 0, 2)
    rays = camera.rays()[:, None]
    system = np.stack(np.broadcast_arrays(rays, a - b, a - c), axis=-1)
    t, u, v = np.linalg.solve(system, (a - camera.eye)[None, ..., None])[..., 0].transpose(2, 0, 1)
    return np.where((u >= 0) & (v >= 0) & (u + v <= 1), t, np.inf).min(axis=1)


def test_cameras_stand_on_a_subdivided_icosahedron():
    def spacings(points):
        return np.sort((points @ points.T).ravel())

    assert np.allclose(spacings(tessellated_sphere()), spacings(trimesh.creation.icosphere(1).vertices))
    for camera in sphere_cameras():
        assert np.allclose(camera.rotation @ -camera.eye, (0, 0, 1))
        assert np.isclose(np.linalg.det(camera.rotation), 1)
        assert np.isclose(np.degrees(2 * np.arctan(128 / camera.focal)), 57)


@pytest.mark.parametrize("seed", range(3))
def test_the_z_buffer_finds_each_rays_first_hit(seed):
    mesh = stage(soup(seed)).mesh
    for camera in sphere_cameras(32)[seed::7]:
        expected = 1 / first_hits(mesh, camera)
        assert np.count_nonzero(expected) > 5
        assert np.allclose(nearness_image(mesh, camera).ravel(), expected, rtol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_every_point_lies_on_the_surface(seed):
    mesh = soup(seed)
    points = surface_hits(stage(mesh), 32)
    triangles = mesh.vertices[mesh.faces]
    closest = [trimesh.triangles.closest_point(np.repeat([each], len(points), 0), points) for each in triangles]
    assert len(points) > 500
    assert np.linalg.norm(closest - points, axis=2).min(axis=0).max() < 1e-8


def test_a_hidden_interior_yields_no_point():
    points = surface_hits(stage(join([CUBE, box((-0.9, 0.9), (-0.9, 0.9), (-0.9, 0.9))])))
    assert np.allclose(np.abs(points).max(axis=1), 1, atol=1e-9)
    assert all((np.abs(points[:, axis] - side) < 1e-9).sum() > 10_000 for axis in range(3) for side in (-1, 1))


def test_no_ray_slips_between_the_triangles_of_a_fine_mesh():
    sphere = trimesh.creation.icosphere(5)
    mesh = stage(Mesh(np.array(sphere.vertices), np.array(sphere.faces, np.int32))).mesh
    for camera in sphere_cameras()[::5]:
        image = nearness_image(mesh, camera)
        assert (image[100:156, 100:156] > 1).all()


def test_winding_and_unused_vertices_change_nothing():
    mesh = soup(0)
    altered = Mesh(
        np.vstack([mesh.vertices, [[1e7, 0, 0]]]), np.vstack([mesh.faces[:, ::-1], [[90, 90, 0]]]).astype("i4")
    )
    assert np.allclose(scan_mesh(altered, Scan(resolution=64)), scan_mesh(mesh, Scan(resolution=64)), atol=1e-9)


def test_metres_and_millimetres_give_the_same_cloud(meshes):
    for mesh in [CUBE, *map(read_mesh, find_files(meshes)[::17])]:
        metres, millimetres = (scan_mesh(Mesh(mesh.vertices * scale, mesh.faces)) for scale in (0.0254, 25.4))
        assert metres.shape == millimetres.shape
        assert np.allclose(metres * 1000, millimetres, atol=1e-6)


def test_the_papers_leaf_is_in_file_units():
    assert len(scan_mesh(Mesh((CUBE.vertices + 1.1) * 0.3, CUBE.faces), PRESETS["paper"])) == 1
    assert len(scan_mesh(Mesh(CUBE.vertices * 3.4, CUBE.faces), PRESETS["paper"])) == 10**3 - 8**3


def test_views_are_in_the_cameras_frame():
    for camera, view in zip(sphere_cameras(32), scan_views(CUBE, 32), strict=True):
        # The camera stands two longest sides from the centre.
        assert np.allclose(np.abs(view @ camera.rotation + 4 * camera.eye).max(axis=1), 1)


def test_a_mesh_without_area_is_refused():
    with pytest.raises(VoxproofError, match="no surface"):
        scan_mesh(Mesh(np.array([[0.0, 0, 0], [1, 1, 1], [2, 2, 2]]), np.array([[0, 1, 2]], np.int32)))


@pytest.mark.parametrize("count", [1, 63, 64, 65, 1000])
def test_bounds_agree_with_numpy(count):
    points = np.random.default_rng(count).normal(size=(count, 3)).astype(np.float32)
    assert np.array_equal(bounds(points), (points.min(axis=0), points.max(axis=0)))


@pytest.mark.parametrize("leaf", [1e-9, 0.3, 100])
def test_the_voxel_filter_agrees_with_brute_force(leaf):
    points = np.random.default_rng(0).normal(size=(2000, 3))
    cells = {}
    for point in points:
        cells.setdefault(tuple(np.floor(point / leaf)), []).append(point)
    assert np.allclose(voxel_filter(points, leaf), [np.mean(members, axis=0) for members in cells.values()])


@requires_pcl
def test_the_voxel_filter_agrees_with_pcl(tmp_path):
    points = (np.random.default_rng(1).normal(size=(5000, 3)) * 3).astype(np.float32)
    np.save(tmp_path / "in.npy", points)
    code = """
grid = pcl.PointCloud(np.load("in.npy")).make_voxel_grid_filter()
grid.set_leaf_size(0.7, 0.7, 0.7)
np.save("out.npy", grid.filter().to_array())
"""
    run_pcl(code, tmp_path)
    ours, theirs = voxel_filter(points, 0.7), np.load(tmp_path / "out.npy")
    assert len(ours) == len(theirs) < 4000
    assert KDTree(theirs).query(ours)[0].max() < 1e-5


def test_the_voxel_filter_keeps_its_cells_as_its_table_grows():
    points = np.random.default_rng(0).uniform(-20, 20, (150_000, 3))
    _, first, cells, counts = np.unique(
        np.floor(points) @ (1, 100, 10_000), return_index=True, return_inverse=True, return_counts=True
    )
    expected = np.transpose([np.bincount(cells, axis) / counts for axis in points.T])[np.argsort(first)]
    assert np.allclose(voxel_filter(points, 1), expected)

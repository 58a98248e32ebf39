"""Conversion and loading act on what a file says, and mend what release 0.2.0 made of it."""

import numpy as np
import pytest
import trimesh
from pcl_reference import requires_pcl, run_pcl_tool
from scipy.spatial.transform import Rotation
from shapes import chair_surface

from voxproof.demo.furniture import box
from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Hints
from voxproof.io import Cloud, Mesh, read, write_cloud, write_mesh
from voxproof.io.derive import read_stamp
from voxproof.scan.convert import convert
from voxproof.scan.loading import load_cloud, load_points
from voxproof.scan.resize import resize
from voxproof.scan.scanner import PRESETS, Scan, scan_mesh

QUICK = Scan(resolution=32)
BOX = box((0, 1), (0, 2), (0, 3))
CHAIR = chair_surface(500)
SPECKED = Mesh(np.vstack([BOX.vertices, np.eye(3) / 1000 + 9]), np.vstack([BOX.faces, [8, 9, 10]]).astype(np.int32))


def exported(path):
    trimesh.Trimesh(BOX.vertices, BOX.faces, process=False).export(path)
    return path


def posed(path):
    turn, eye = Rotation.from_euler("xz", [-110, 40], degrees=True), np.array([1, -2, 0.5])
    write_cloud(path, turn.inv().apply(CHAIR - eye), viewpoint=[*eye, *turn.as_quat(scalar_first=True)])
    return path


def in_world(cloud):
    return Rotation.from_quat(cloud.viewpoint[3:], scalar_first=True).apply(cloud.points) + cloud.viewpoint[:3]


@pytest.mark.parametrize(("up", "sides"), [(None, [1, 3, 2]), ("z", [1, 2, 3]), ("-1,0,0", [3, 2, 1])])
def test_gltf_has_y_up_unless_the_user_says_otherwise(tmp_path, up, sides):
    convert(exported(tmp_path / "a.glb"), tmp_path / "a.pcd", QUICK, up=up, ply=tmp_path / "a.ply")
    loaded = load_cloud(tmp_path / "a.glb", Hints(up=up)).points
    for points in (load_points(tmp_path / "a.pcd"), read(tmp_path / "a.ply").vertices, loaded):
        np.testing.assert_allclose(np.ptp(points, axis=0), sides, atol=1e-5)


def test_a_viewpoint_turns_a_cloud_upright_unless_the_user_says_otherwise(tmp_path):
    convert(source := posed(tmp_path / "a.pcd"), tmp_path / "b.pcd")
    for path in (source, tmp_path / "b.pcd"):
        np.testing.assert_allclose(load_points(path) + np.array([1, -2, 0.5]), CHAIR, atol=1e-5)
    np.testing.assert_allclose(in_world(read(tmp_path / "b.pcd")), CHAIR, atol=1e-5)
    np.testing.assert_array_equal(load_cloud(source, Hints(up="z")).points, read(source).points)


@pytest.mark.parametrize(("name", "low", "high"), [("a.stl", [0, 0, 0], [1, 2, 3]), ("a.glb", [0, -3, 0], [1, 0, 2])])
def test_views_line_up_on_the_upright_model(tmp_path, name, low, high):
    convert(exported(tmp_path / name), tmp_path / "views", QUICK, views=True)
    points = np.vstack([in_world(read(tmp_path / f"views/a.view{number:02}.pcd")) for number in range(42)])
    assert np.maximum(low - points, points - high).max(axis=1) == pytest.approx(0, abs=1e-5)


@requires_pcl
def test_pcl_means_the_same_by_a_viewpoint_and_ignores_our_comments(tmp_path):
    write_cloud(tmp_path / "a.pcd", read(posed(tmp_path / "a.pcd")).given(Hints(units="mm")))
    run_pcl_tool("pcl_transform_from_viewpoint", "a.pcd", "b.pcd", cwd=tmp_path)
    np.testing.assert_allclose(read(tmp_path / "b.pcd").points, CHAIR, atol=1e-5)


def test_stated_units_survive_conversion_and_serve_resizing(tmp_path):
    (tmp_path / "in").mkdir()
    write_mesh(source := tmp_path / "in/a.off", BOX.given(Hints(units="cm")))
    convert(source, tmp_path / "a.pcd", QUICK, ply=tmp_path / "a.ply")
    assert [load_cloud(path).units for path in (source, tmp_path / "a.pcd", tmp_path / "a.ply")] == ["cm"] * 3
    write_mesh(tmp_path / "in/b.off", BOX)
    assert "b.off: does not state its units" in resize(tmp_path / "in", tmp_path / "out").failures[0]
    cloud = read(tmp_path / "out/a.pcd")
    assert (cloud.units, cloud.points[:, 2].max()) == ("m", pytest.approx(0.03))


def test_a_speck_is_reported_and_changes_nothing_but_the_papers_clouds(tmp_path, cli):
    write_mesh(tmp_path / "a.off", SPECKED)
    assert "a.off: left out 1 stray triangle" in cli("convert", tmp_path / "a.off", tmp_path / "a.pcd").err
    np.testing.assert_array_equal(read(tmp_path / "a.pcd").points, scan_mesh(BOX).astype(np.float32))
    assert not np.array_equal(scan_mesh(SPECKED, PRESETS["paper"]), scan_mesh(BOX, PRESETS["paper"]))


def test_far_points_are_left_out_of_other_programs_files_only(tmp_path, cli):
    points = np.vstack([CHAIR, [0, 0, 900]])
    np.savetxt(tmp_path / "a.xyz", points)
    write_cloud(tmp_path / "ours.pcd", points)
    assert "a.xyz: left out 1 stray point" in cli("convert", tmp_path / "a.xyz", tmp_path / "a.pcd").err
    assert [len(load_points(tmp_path / name)) for name in ("a.xyz", "a.pcd", "ours.pcd")] == [500, 500, 501]


def miscounted(path):
    content = exported(path).read_bytes()
    path.write_bytes(content[:80] + b"\2\0\0\0" + content[84:])


MISREAD = {
    "a.glb": exported,
    "a.stl": miscounted,
    "a.pcd": posed,
    "a.off": lambda path: write_mesh(path, SPECKED),
    "a.csv": lambda path: np.savetxt(path, np.column_stack([np.arange(500), CHAIR]), delimiter=","),
}


@pytest.mark.parametrize(("name", "views"), [*((name, False) for name in MISREAD), ("a.off", True)])
def test_a_wrong_output_with_the_right_stamp_is_made_again_once(tmp_path, name, views):
    MISREAD[name](source := tmp_path / name)
    convert(source, tmp_path / "out", QUICK, views=views)
    output = max((tmp_path / "out").glob("*.pcd"))
    right, stamp = output.read_bytes(), "\n# voxproof source {} settings {}\nVERSION".format(*read_stamp(output))
    write_cloud(output, Cloud(CHAIR[:40]))
    output.write_bytes(output.read_bytes().replace(b"\nVERSION", stamp.encode(), 1))
    assert [convert(source, tmp_path / "out", QUICK, views=views).made for _ in range(2)] == [1, 0]
    assert output.read_bytes() == right


def test_a_leaf_too_small_to_count_in_is_refused(cli, tmp_path):
    assert "under the limit" in cli("convert", tmp_path, tmp_path / "out", "--leaf", "1e-30").err
    with pytest.raises(VoxproofError, match="too small for a mesh this large"):
        scan_mesh(Mesh(BOX.vertices * 1e12, BOX.faces), Scan(leaf=1e-9))

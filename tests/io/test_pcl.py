"""PCL reads our files, and we read PCL's."""

import numpy as np
from pcl_reference import requires_pcl, run_pcl, run_pcl_tool

from voxproof.io import Mesh, read_cloud, read_mesh, write_cloud, write_mesh

pytestmark = requires_pcl
POINTS = np.random.default_rng(0).normal(size=(500, 3)).astype(np.float32)


def test_clouds_pass_through_python_pcl(tmp_path):
    write_cloud(tmp_path / "ours.pcd", POINTS, viewpoint=[1, 2, 3, 1, 0, 0, 0])
    code = """
cloud = pcl.load("ours.pcd")
np.save("seen.npy", cloud.to_array())
for suffix in ("pcd", "ply"):
    pcl.save(cloud, "text." + suffix)
    pcl.save(cloud, "binary." + suffix, binary=True)
"""
    run_pcl(code, tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "seen.npy"), POINTS)
    for name in ("text.pcd", "binary.pcd", "text.ply", "binary.ply"):
        np.testing.assert_allclose(read_cloud(tmp_path / name).points, POINTS, rtol=1e-6)


def test_survey_clouds_pass_through_pcl_compression(tmp_path):
    survey = POINTS.astype(np.float64) + 5e6
    write_cloud(tmp_path / "ours.pcd", survey)
    run_pcl_tool("pcl_convert_pcd_ascii_binary", "ours.pcd", "theirs.pcd", "2", cwd=tmp_path)
    assert b"DATA binary_compressed" in (tmp_path / "theirs.pcd").read_bytes()
    np.testing.assert_array_equal(read_cloud(tmp_path / "theirs.pcd").points, survey)


def test_meshes_pass_through_pcl(tmp_path):
    mesh = Mesh(POINTS[:30].astype(np.float64), np.arange(30, dtype=np.int32).reshape(-1, 3)[:, ::-1])
    write_mesh(tmp_path / "ours.ply", mesh)
    for name, encoding in (("a.ply", "binary"), ("b.ply", "ascii"), ("c.obj", "ascii"), ("d.stl", "binary")):
        run_pcl_tool("pcl_converter", "-f", encoding, "ours.ply", name, cwd=tmp_path)
        copy = read_mesh(tmp_path / name)
        np.testing.assert_allclose(copy.vertices[copy.faces], mesh.vertices[mesh.faces], rtol=1e-4)

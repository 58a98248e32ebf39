import random
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pcl_reference import requires_pcl, run_pcl, run_pcl_tool
from support import VOXPROOF, interrupt, tree_bytes

from voxproof.demo.furniture import box
from voxproof.errors import VoxproofError
from voxproof.io import Mesh, index, read_cloud, read_mesh, write_cloud, write_mesh
from voxproof.io.link import link_clouds
from voxproof.scan.convert import convert
from voxproof.scan.loading import load_points
from voxproof.scan.scanner import Scan

QUICK = Scan(resolution=32)
TOOLS = Path(__file__).parents[2] / "tools"


@pytest.fixture
def chairs(meshes, tmp_path):
    return Path(shutil.copytree(meshes / "chair" / "train", tmp_path / "chairs"))


@pytest.fixture(scope="module")
def undisturbed(meshes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    convert(meshes, folder, workers=1)
    return tree_bytes(folder)


def test_only_a_changed_source_is_converted_again(chairs, tmp_path):
    assert convert(chairs, tmp_path / "out", QUICK).made == 4
    write_mesh(chairs / "synthetic_chair_000.off", box((0, 1), (0, 2), (0, 3)))
    again = convert(chairs, tmp_path / "out", QUICK)
    assert (again.made, again.current) == (1, 3)
    assert np.allclose(read_cloud(tmp_path / "out" / "synthetic_chair_000.pcd").points.max(axis=0), (1, 2, 3))


def test_other_settings_and_other_peoples_files_are_kept_unless_forced(chairs, tmp_path):
    convert(chairs, tmp_path / "out", QUICK)
    (tmp_path / "out" / "synthetic_chair_000.pcd").write_text("mine")
    before = tree_bytes(tmp_path / "out")
    failures = convert(chairs, tmp_path / "out", QUICK.replace(leaf=5.0)).failures
    assert ["other settings" in line for line in failures] == [False, True, True, True]
    assert tree_bytes(tmp_path / "out") == before
    assert convert(chairs, tmp_path / "out", QUICK.replace(leaf=5.0), force=True).made == 4


def test_an_input_is_never_replaced(clouds, tmp_path):
    cloud = Path(shutil.copy(next(clouds.rglob("*.pcd")), tmp_path))
    assert "would replace it" in convert(cloud, cloud, force=True).failures[0]
    with pytest.raises(VoxproofError, match="is within"):
        convert(tmp_path, tmp_path / "inner")


def test_a_bad_file_gets_one_line_and_the_rest_finish(chairs, tmp_path, cli):
    (chairs / "cut.off").write_text("OFF\n3 1 0\n0 0 0\n")
    status, _, errors = cli("convert", chairs, tmp_path / "out", "--ply", tmp_path / "ply")
    assert status == 1
    assert errors.count("cut.off") == 1
    assert len(tree_bytes(tmp_path / "out")) == len(tree_bytes(tmp_path / "ply")) == 4


def test_two_files_with_one_stem_both_survive(chairs, tmp_path):
    write_mesh(chairs / "synthetic_chair_000.ply", box((0, 1), (0, 1), (0, 1)))
    convert(chairs, tmp_path / "out", QUICK)
    assert {"synthetic_chair_000.off.pcd", "synthetic_chair_000.ply.pcd"} < set(tree_bytes(tmp_path / "out"))


def test_views_of_one_model_stay_in_one_split(meshes, tmp_path):
    for name in ("chair", "table"):
        shutil.copytree(meshes / name / "train", tmp_path / "in" / name)
    convert(tmp_path / "in", tmp_path / "out", QUICK, views=True)
    assert convert(tmp_path / "in", tmp_path / "out", QUICK, views=True).current == 8
    views, models = index(tmp_path / "out"), index(tmp_path / "in")
    assert len(views.split("all")) == 8 * 42
    assert {item.key.rpartition(".")[0] for item in views.test} == {item.key for item in models.test}


def test_survey_coordinates_keep_their_detail(tmp_path):
    near, offset = box((0, 0.5), (0, 0.4), (0, 0.9)), np.array([500_000, 5_000_000, 120])
    write_mesh(tmp_path / "far.off", Mesh(near.vertices + offset, near.faces))
    convert(tmp_path / "far.off", tmp_path / "far.pcd", QUICK)
    points = read_cloud(tmp_path / "far.pcd").points - offset
    assert np.allclose(points.max(axis=0), (0.5, 0.4, 0.9), atol=1e-6)
    assert len(np.unique(points[:, 1])) > 100


def test_a_changed_mesh_gets_no_stale_cloud(tmp_path):
    for height in (3, 4):
        write_mesh(tmp_path / "box.off", box((0, 1), (0, 2), (0, height)))
        assert np.isclose(load_points(tmp_path / "box.off")[:, 2].max(), height)


def test_the_link_moves_but_replaces_no_folder(tmp_path):
    for name in ("a", "b"):
        (tmp_path / name).mkdir()
        link_clouds(tmp_path / name, tmp_path / "data" / "clouds")
        assert (tmp_path / "data" / "clouds").resolve() == tmp_path / name
    with pytest.raises(VoxproofError, match="not a link"):
        link_clouds(tmp_path / "a", tmp_path / "b")


def test_the_tool_scripts_go_from_off_to_grids(chairs, tmp_path):
    steps = [
        ("off_to_ply", chairs, "ply"),
        ("ply_to_pcd", "ply", "pcd", "--preset", "paper"),
        ("add_occlusion", "50", "pcd", "occluded"),
        ("add_noise", "1%", "occluded", "noisy"),
        ("pcd_to_grids", "noisy", "grids.npy"),
    ]
    for name, *arguments in steps:
        subprocess.run([sys.executable, TOOLS / f"{name}.py", *arguments], cwd=tmp_path, check=True)
    mesh = read_mesh(chairs / "synthetic_chair_000.off")
    assert np.array_equal(read_mesh(tmp_path / "ply" / "synthetic_chair_000.ply").faces, mesh.faces)
    whole, half, noisy = (
        read_cloud(tmp_path / n / "synthetic_chair_000.pcd").points for n in ("pcd", "occluded", "noisy")
    )
    assert len(half) == len(whole) - len(whole) // 2
    assert np.array_equal(half[:, :2], noisy[:, :2]) and not np.array_equal(half, noisy)
    assert np.load(tmp_path / "grids.npy").shape == (4, 32, 32, 32)


@requires_pcl
def test_pcl_reads_stamped_files(chairs, tmp_path):
    convert(chairs / "synthetic_chair_000.off", tmp_path / "a.pcd", QUICK, ply=tmp_path / "a.ply")
    run_pcl('np.save("a.npy", pcl.load("a.pcd").to_array())', tmp_path)
    assert np.array_equal(np.load(tmp_path / "a.npy"), read_cloud(tmp_path / "a.pcd").points)
    run_pcl_tool("pcl_ply2pcd", "a.ply", "vertices.pcd", cwd=tmp_path)
    assert np.allclose(read_cloud(tmp_path / "vertices.pcd").points, read_mesh(tmp_path / "a.ply").vertices, atol=1e-4)


def test_killed_conversions_end_in_the_same_bytes(meshes, undisturbed, tmp_path):
    rng, command = random.Random(0), [*VOXPROOF, "convert", meshes, tmp_path]
    for count, how in ((1, signal.SIGKILL), (12, signal.SIGINT), (25, signal.SIGKILL)):

        def ready(count=count):
            return len(list(tmp_path.rglob("[!.]*.pcd"))) >= count

        status, errors = interrupt(command, ready, rng.uniform(0, 0.03), how)
        assert "Traceback" not in errors
        assert status != 0 or count > 1
        assert tree_bytes(tmp_path).items() <= undisturbed.items()
    convert(meshes, tmp_path)
    assert tree_bytes(tmp_path) == undisturbed
    assert not list(tmp_path.rglob(".partial*"))


def test_a_full_disk_leaves_whole_files_and_one_line(meshes, undisturbed, tmp_path):
    limit = max(map(len, undisturbed.values())) - 1
    stopped = subprocess.run(
        [*VOXPROOF, "-q", "convert", meshes, tmp_path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        capture_output=True,
        text=True,
    )
    assert stopped.returncode == 1
    assert len(stopped.stderr.splitlines()) == 1 and ".pcd" in stopped.stderr
    assert tree_bytes(tmp_path).items() < undisturbed.items()
    convert(meshes, tmp_path)
    assert tree_bytes(tmp_path) == undisturbed


def test_a_moved_source_leaves_no_old_cloud_and_a_deleted_one_keeps_its_own(chairs, tmp_path, cli):
    convert(chairs, tmp_path / "out")
    (chairs / "test").mkdir()
    (chairs / "synthetic_chair_000.off").rename(chairs / "test" / "moved.off")
    (chairs / "synthetic_chair_001.off").unlink()
    assert "1 outputs of other sources" in cli("convert", chairs, tmp_path / "out").err
    assert set(tree_bytes(tmp_path / "out")) == {"test/moved.pcd", *(f"synthetic_chair_00{n}.pcd" for n in (1, 2, 3))}


def test_up_turns_the_output_and_counts_as_a_setting(cli, tmp_path):
    write_cloud(tmp_path / "scan.pcd", np.array([[1, 2, 3], [4, 5, 6]], np.float32))
    assert cli("convert", tmp_path / "scan.pcd", tmp_path / "out.pcd", "--up", "y").status == 0
    assert read_cloud(tmp_path / "out.pcd").points.tolist() == [[1, -3, 2], [4, -6, 5]]
    assert "other settings" in cli("convert", tmp_path / "scan.pcd", tmp_path / "out.pcd").err

import json

import numpy as np
import pytest

from voxproof.corrupt import parse_kind
from voxproof.errors import VoxproofError
from voxproof.io import index
from voxproof.io.packed import MODELNET40
from voxproof.study.evaluation import benchmark
from voxproof.study.suites import MODELNET40_C

RELEASED = """uniform gaussian background impulse upsampling distortion_rbf distortion_rbf_inv density density_inc shear
    rotation cutout distortion occlusion lidar""".split()  # noqa: SIM905


def tallness(points):
    sides = np.ptp(points, axis=0)
    return min(int(10 * sides[2] / sides.sum()), 9)


@pytest.fixture
def released(tmp_path):
    """Each cloud's x in PointNet's frame is its label, but for ten of the 40 clouds under lidar."""
    folder = tmp_path / "modelnet40_c"
    folder.mkdir()
    np.save(folder / "label.npy", np.arange(40, dtype=np.uint8)[:, None])
    for name in ("original", *(f"{kind}_{level}" for kind in RELEASED for level in range(1, 6))):
        clouds = np.ones((40, 4, 3))
        clouds[..., 0] = np.arange(40)[:, None].clip(10 * name.startswith("lidar"))
        np.save(folder / f"data_{name}.npy", clouds)
    (tmp_path / "mine.py").write_text("def predict(points):\n    return int(points[0, 0])\n")
    return folder


def test_the_released_files_give_the_error_rate_beside_the_published_ones(released, cli):
    command = ("benchmark", f"{released.parent / 'mine.py'}:predict", "--data", released, "--frame", "file")
    first, *rows = json.loads(cli(*command, "--json").out)
    found = first["modelnet40_c"]
    assert (first["accuracy"], len(rows), found["corruptions"]) == (1, 75, 15)
    assert found["by_corruption"] == dict.fromkeys(RELEASED, 0) | {"lidar": 0.25}
    assert (found["error_rate"], found["published"]["DGCNN"]) == (pytest.approx(0.25 / 15), 0.259)
    assert "over all 15 corruptions: 0.017" in (out := cli(*command).out) and "Published: PointNet 0.283" in out
    assert (index(released).classes, len(index(released).test)) == (MODELNET40, 40)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("data_shear_3.npy", None, "data_shear_3.npy is missing"),
        ("data_lidar_1.npy", None, "data_lidar_1.npy is missing"),
        ("data_original.npy", None, "data_original.npy is missing"),
        ("label.npy", None, "label.npy"),
        ("label.npy", np.zeros(3), "3 labels for 40 clouds"),
        ("data_uniform_1.npy", np.ones((40, 3)), "must be numbers of shape"),
        ("data_uniform_1.npy", np.array([{}]), "not a NumPy array of numbers"),
    ],
)
def test_a_damaged_folder_is_refused(released, name, content, cause):
    (released / name).unlink() if content is None else np.save(released / name, content)
    with pytest.raises(VoxproofError, match=cause):
        benchmark(lambda points: 0, released)


@pytest.mark.parametrize(("data", "count"), [("meshes", 15), ("clouds", 13)])
def test_written_files_score_as_the_sweep_does(data, count, request, tmp_path, cli):
    source = request.getfixturevalue(data)
    status, _, err = cli("modelnet40-c", source, tmp_path / "c")
    assert status == 0 and ("cast on meshes" in err) == (count == 13)
    names = {f"data_{kind}_{level}.npy" for kind in RELEASED[:count] for level in range(1, 6)}
    assert {path.name for path in (tmp_path / "c").iterdir()} == names | {
        *("data_original.npy", "label.npy", "shape_names.txt")
    }
    assert [np.load(tmp_path / "c" / name).shape for name in ("data_original.npy", "label.npy")] == [
        (10, 1024, 3),
        (10, 1),
    ]
    from_files, swept = benchmark(tallness, tmp_path / "c"), benchmark(tallness, source, MODELNET40_C.sweep, draws=1)
    assert from_files.rows[1:] == swept.rows[1:] and len({row.correct for row in swept.rows}) > 1
    found = MODELNET40_C.figures(swept)
    assert found["corruptions"] == count and "published" not in found
    assert found["error_rate"] == pytest.approx(1 - np.mean([row.accuracy for row in swept.rows[1:]]))
    assert ("13 of the 15" in MODELNET40_C.describe(found)) == (count == 13)


def test_only_mesh_kinds_on_clouds_are_refused(clouds):
    with pytest.raises(VoxproofError, match="mn40c-lidar can only be cast on meshes"):
        benchmark(tallness, clouds, parse_kind("mn40c-lidar=1"))


def test_all_runs_every_kind_that_is_a_test(meshes, tmp_path, cli):
    (tmp_path / "mine.py").write_text("def predict(points):\n    return 0\n")
    out = cli(
        "benchmark", f"{tmp_path / 'mine.py'}:predict", "--data", meshes, "--corruption=all", "--draws=1", "--json"
    )
    kinds = {row["kind"] for row in json.loads(out.out)}
    assert kinds >= {"occlusion", "noise-z", "relative-noise-xyz", "yaw", "view", "room-view", "jitter", "mn40c-lidar"}
    assert not kinds & {"primitive", "topple", "mixed-noise", "no-hints"}

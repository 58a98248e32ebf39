import h5py
import numpy as np
import pytest

from voxproof.corrupt import Corruption
from voxproof.corrupt.modelnet_c import standard_cloud
from voxproof.errors import VoxproofError
from voxproof.io import index, read_cloud, write_cloud
from voxproof.study import modelnet_c
from voxproof.study.evaluation import benchmark
from voxproof.study.suites import MODELNET_C, SuiteFolder

CLOUD = standard_cloud(np.random.default_rng(0).normal(size=(1024, 3)), np.random.default_rng(0))
COUNTS = {
    "dropout_global": [768, 640, 512, 384, 256],
    "dropout_local": [924, 824, 724, 624, 524],
    "add_global": [1034, 1044, 1054, 1064, 1074],
    "add_local": [1124, 1224, 1324, 1424, 1524],
    "scale": [1024] * 5,
}


def damaged(kind, level, draw=0):
    return Corruption(kind=kind, level=level).apply(CLOUD, draw=draw)


def tallness(points):
    sides = np.ptp(points, axis=0)
    return min(int(10 * sides[2] / sides.sum()), 9)


@pytest.mark.parametrize("kind", COUNTS)
def test_point_counts_and_the_unit_sphere(kind):
    clouds = [damaged(kind, level) for level in range(5)]
    assert list(map(len, clouds)) == COUNTS[kind]
    assert max(np.linalg.norm(cloud, axis=1).max() for cloud in clouds) <= 1 + 1e-6


def test_jitter_and_rotation_have_their_published_sizes():
    assert [(damaged("jitter", level) - CLOUD).std() for level in (0, 4)] == pytest.approx([0.01, 0.05], rel=0.05)
    turns = [np.linalg.lstsq(CLOUD, damaged("rotate", 4, draw), rcond=None)[0] for draw in range(50)]
    assert 27 < max(abs(np.degrees(np.arcsin(turn[0, 2]))) for turn in turns) <= 30


def test_written_files_have_the_layout_and_score_as_the_sweep_does(clouds, tmp_path):
    MODELNET_C.write(clouds, tmp_path / "c")
    assert len(list((tmp_path / "c").glob("*_[0-4].h5"))) == 35
    with h5py.File(tmp_path / "c" / "clean.h5") as file:
        assert (file["data"].shape, file["label"].shape) == ((10, 1024, 3), (10, 1))
        stored = np.ptp(file["data"][1], axis=0)
    bed = np.ptp(read_cloud(index(clouds).test[1].path).points, axis=0)
    assert stored / stored.max() == pytest.approx(bed[[0, 2, 1]] / bed.max(), abs=0.05)
    from_files, swept = benchmark(tallness, tmp_path / "c"), benchmark(tallness, clouds, modelnet_c.SWEEP, draws=1)
    assert from_files.rows[1:] == swept.rows[1:]
    assert len({row.correct for row in swept.rows}) > 1
    assert modelnet_c.corruption_errors(swept) == {}
    with pytest.raises(VoxproofError, match="holds only"):
        benchmark(tallness, tmp_path / "c", [Corruption(kind="occlusion", level=10)])


def test_mce_on_the_official_layout(tmp_path):
    for corruption in (None, *modelnet_c.SWEEP):
        with h5py.File(tmp_path / modelnet_c.file_name(corruption), "w") as file:
            file["data"], file["label"] = np.ones((40, 4, 3), np.float32), np.arange(40)[:, None]
    errors = modelnet_c.corruption_errors(benchmark(lambda points: "chair", tmp_path))
    assert errors["jitter"] == pytest.approx(0.975 / 0.316)
    assert errors["mCE"] == pytest.approx(
        np.mean([0.975 / e for e in (0.094, 0.316, 0.215, 0.248, 0.207, 0.295, 0.275)])
    )


@pytest.mark.parametrize(("signs", "names"), [((-1, 1, 1), None), ((1, 1, -1), "chair\n")], ids=["official", "0.2.0"])
def test_files_are_read_into_the_meshes_frame(tmp_path, signs, names):
    with h5py.File(tmp_path / "clean.h5", "w") as file:
        file["data"], file["label"] = [CLOUD[:, [0, 2, 1]] * signs], [[0 if names else 8]]
    if names:
        (tmp_path / "shape_names.txt").write_text(names)
    (item,) = SuiteFolder.at(tmp_path).read(None, ["bed", "chair"])
    assert np.allclose(item.cloud.points, CLOUD)
    assert item.label == 1


def test_files_are_written_in_pointnets_frame(tmp_path):
    (tmp_path / "in/a/test").mkdir(parents=True)
    write_cloud(tmp_path / "in/a/test/1.pcd", np.random.default_rng(0).exponential(size=(1024, 3)) * (1, 2, 3))
    MODELNET_C.write(tmp_path / "in", tmp_path / "c")
    with h5py.File(tmp_path / "c/clean.h5") as file:
        stored = file["data"][0]
    cloud = SuiteFolder.at(tmp_path / "c").read(None, ["a"])[0].cloud.points
    assert np.array_equal(stored, cloud[:, [0, 2, 1]] * (-1, 1, 1))
    assert ((cloud - cloud.mean(axis=0)) ** 3).mean(axis=0).min() > 0  # The long tails still point up each axis.

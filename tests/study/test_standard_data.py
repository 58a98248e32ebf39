"""The layouts that researchers download, from `train` to `evaluate`."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from shapes import box_surface

from voxproof import Grid, TorchDataset, evaluate, recipe, train
from voxproof.errors import VoxproofError
from voxproof.io.packed import MODELNET40, SCANOBJECTNN

FIELD = Path(__file__).parents[3] / "shared/data/field/ply_data_test0.h5"


def stored(count, seed):
    """Tall beds and flat chairs by turns, with y up, and in the corner of space that only that frame has."""
    sides = [(1, 3, 1), (3, 1, 3)] * (count // 2)
    return np.float32([box_surface(each, 200, seed + n) + np.array((-10, 20, 30)) for n, each in enumerate(sides)])


def write_hdf5(folder, names, classes):
    for name, count, seed in zip(names, (24, 6), (0, 100), strict=True):
        with h5py.File(folder / name, "w") as file:
            file["data"] = stored(count, seed)
            file["label"] = np.uint8([[classes.index("bed")], [classes.index("chair")]] * (count // 2))


def pointnet(folder):
    write_hdf5(folder, ("ply_data_train0.h5", "ply_data_test0.h5"), MODELNET40)
    (folder / "shape_names.txt").write_text("\n".join(MODELNET40))
    (folder / "test_files.txt").write_text("data/modelnet40_ply_hdf5_2048/ply_data_test0.h5\n")
    (folder / "ply_data_test_0_id2file.json").write_text("[]")
    return folder


def scanobjectnn(folder):
    write_hdf5(folder, ("training_objectdataset.h5", "test_objectdataset.h5"), SCANOBJECTNN)
    return folder / "test_objectdataset.h5"


def resampled(folder):
    for split, count, first in (("train", 24, 0), ("test", 6, 100)):
        names = [f"{('bed', 'chair')[n % 2]}_{first + n:04}" for n in range(count)]
        (folder / f"modelnet40_{split}.txt").write_text("\n".join(names))
        for name, points in zip(names, stored(count, first), strict=True):
            (path := folder / name.partition("_")[0] / f"{name}.txt").parent.mkdir(exist_ok=True)
            np.savetxt(path, np.c_[points, np.tile((0, 1, 0), (200, 1))], "%.6f", ",")
    return folder


@pytest.fixture(params=[pointnet, scanobjectnn, resampled])
def data(request, tmp_path):
    (tmp_path / "data").mkdir()
    return request.param(tmp_path / "data")


def test_a_net_learns_them(data, tmp_path):
    run = train(
        recipe("voxnet").fed(batch_size=8, encoding=Grid(grid="fixed", size=12)),
        data,
        tmp_path / "run",
        iterations=60,
        lr=0.005,
    )
    result = evaluate(run, data, ())
    assert (result.accuracy, len(result.labels)) == (1, 6)


def test_torch_gets_them_with_z_up(data):
    dataset = TorchDataset(data, "test", lambda points, rng: np.ptp(points, axis=0))
    assert sorted((dataset.classes[label], int(sides[2].round())) for sides, label in dataset) == [
        *[("bed", 3)] * 3,
        *[("chair", 1)] * 3,
    ]


@pytest.mark.parametrize(
    ("frame", "middle"), [(None, (10, 30, 20)), ("file", (-10, 20, 30)), ("pointnet", (-10, 20, 30))]
)
def test_a_function_chooses_its_frame(data, frame, middle):
    seen = []
    evaluate(lambda points: seen.append(points.mean(axis=0)) or "bed", data, (), frame=frame)
    assert len(seen) == 6 and np.allclose(seen, middle, atol=2)


@pytest.mark.parametrize(
    ("model", "frame", "cause"),
    [
        (len, "file", "--frame pointnet"),
        (len, "y", "one of file, pointnet"),
        ("robust", "pointnet", "your own function"),
    ],
)
def test_a_frame_that_means_nothing_is_refused(clouds, model, frame, cause):
    with pytest.raises(VoxproofError, match=cause):
        evaluate(model, clouds, frame=frame)


@pytest.mark.skipif(not FIELD.exists(), reason="needs the shared data")
def test_a_file_as_users_have_it():
    seen = []
    assert evaluate(lambda points: seen.append(points) or 8, FIELD, (), frame="file").accuracy == 1
    with h5py.File(FIELD) as file:
        assert np.array_equal(seen, file["data"])
    result, dataset = evaluate("robust", FIELD, ()), TorchDataset(FIELD, "test")
    assert (
        [result.classes[label] for label in result.labels] == [dataset.classes[n] for _, n in dataset] == ["chair"] * 2
    )

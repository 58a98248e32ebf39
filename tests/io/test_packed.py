from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest

from voxproof.errors import VoxproofError
from voxproof.io import index, index_unlabelled, packed
from voxproof.scan.loading import load_cloud

CLOUDS = np.random.default_rng(0).normal(size=(30, 16, 3)).astype(np.float32)
STORED = np.stack([-CLOUDS[..., 0], CLOUDS[..., 2], CLOUDS[..., 1]], axis=-1)


def write(path, data=STORED, label=8, **more):
    with h5py.File(path, "w") as file:
        file.create_dataset("data", data=data, compression="gzip")
        file["label"] = np.broadcast_to(label, len(data))[:, None]
        file.update(more)
    return path


def points(items):
    return np.array([load_cloud(item).points for item in items])


def test_pointnets_folder_comes_out_in_the_meshes_frame(tmp_path):
    write(tmp_path / "ply_data_train0.h5", STORED[:12], 0)
    write(tmp_path / "ply_data_train1.h5", STORED[12:18], 39)
    test = write(tmp_path / "ply_data_test0.h5", STORED[18:], 8, normal=STORED[18:])
    (tmp_path / "train_files.txt").write_text("data/modelnet40_ply_hdf5_2048/ply_data_train0.h5\n")
    dataset = index(tmp_path)
    assert (len(dataset.classes), dataset.own_test, len(dataset.keys)) == (40, True, 30)
    assert {(item.label, item.class_name) for item in dataset.train} == {(0, "airplane"), (39, "xbox")}
    assert np.array_equal(points(dataset.test), CLOUDS[18:])
    assert np.array_equal(points(dataset.test) @ packed.file_frame(test).T, STORED[18:])
    assert index(test).test == dataset.test
    assert {item.label for item in index(test, ["bed", "Chair"]).test} == {1}
    assert {item.label for item in index_unlabelled(tmp_path).split("all")} == {-1}


def test_a_file_of_scanobjectnn_stands_for_its_pair(tmp_path):
    for variant in ("objectdataset", "objectdataset_augmentedrot_scale75"):
        write(tmp_path / f"training_{variant}.h5", STORED[:20], 10)
        write(tmp_path / f"test_{variant}.h5", STORED[20:], 4)
    dataset = index(tmp_path / "training_objectdataset.h5")
    assert (len(dataset.classes), len(dataset.keys), dataset.train[0].class_name) == (15, 30, "bed")
    assert {(item.path.name, item.class_name) for item in dataset.test} == {("test_objectdataset.h5", "chair")}
    with pytest.raises(VoxproofError, match="several variants"):
        index(tmp_path)


def test_classes_of_other_files_are_numbers_unless_they_are_named(tmp_path):
    path = write(tmp_path / "mine.h5", label=[0, 2, 10] * 10)
    assert index(path).classes == ("0", "2", "10")
    assert index(path).test
    (tmp_path / "shape_names.txt").write_text("\r\n".join("kjihgfedcba"))
    assert {item.class_name for item in index(path).train} == {"k", "i", "a"}


@pytest.mark.parametrize(
    "arrays",
    [
        {"label": ["cup", "bolt"] * 15},
        {"label": [1, 0] * 15, "classes": ["bolt", "cup"]},
    ],
)
def test_an_npz_has_z_up(tmp_path, arrays):
    np.savez(tmp_path / "parts.npz", data=np.dstack([CLOUDS, CLOUDS]), **arrays)
    items = sorted(index(tmp_path / "parts.npz").split("all"), key=lambda item: item.row)
    assert [(item.label, item.class_name) for item in items] == [(1, "cup"), (0, "bolt")] * 15
    assert np.array_equal(points(items), CLOUDS)


def test_the_resampled_layout_follows_its_lists(tmp_path):
    for name, cloud in zip(("night_stand_0001", "night_stand_0002", "cup_0001"), STORED, strict=False):
        (tmp_path / name[:-5]).mkdir(exist_ok=True)
        np.savetxt(tmp_path / name[:-5] / f"{name}.txt", np.hstack([cloud, cloud]), delimiter=",")
    for size, more in ((10, ""), (40, "cup_0001\n")):
        (tmp_path / f"modelnet{size}_train.txt").write_text(f"night_stand_0001\n{more}")
        (tmp_path / f"modelnet{size}_test.txt").write_text("night_stand_0002\n")
    dataset = index(tmp_path)
    assert (dataset.classes, dataset.test[0].key) == (("cup", "night_stand"), "night_stand/night_stand_0002")
    assert np.array_equal(points(dataset.test), CLOUDS[1:2])
    assert index(tmp_path / "modelnet10_train.txt").classes == ("night_stand",)


def test_rows_can_be_read_by_threads_and_follow_the_file(tmp_path):
    path, rows = write(tmp_path / "a.h5"), np.random.default_rng(0).integers(30, size=300)
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(lambda row: packed.read_row(path, row).points, rows)), CLOUDS[rows])
    packed.read_row(path, 3).points[:] = 0
    assert np.array_equal(packed.read_row(path, 3).points, CLOUDS[3])
    write(path, STORED[5:])
    assert np.array_equal(packed.read_row(path, 3).points, CLOUDS[8])


def test_a_packed_file_beside_class_folders_is_not_the_data_set(tmp_path):
    write(tmp_path / "train.h5")
    (tmp_path / "a").mkdir()
    (tmp_path / "a/1.pcd").touch()
    assert index(tmp_path).keys == {"a/1"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"label": 40}, "outside its 40 classes"),
        ({"label": -1}, "a whole number"),
        ({"label": 0.5}, "a whole number"),
        ({"data": np.ones((2, 4, 4, 4))}, "must be numbers of shape"),
        ({"voxproof_format": 3}, "upgrade it"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, arguments, cause):
    with pytest.raises(VoxproofError, match=f"ply_data_test0.h5: .*{cause}"):
        index(write(tmp_path / "ply_data_test0.h5", **arguments))

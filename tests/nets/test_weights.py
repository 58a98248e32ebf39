"""Weight files. tests/engines/test_torch_net.py passes them to and from real Caffe."""

import subprocess
import sys

import h5py
import numpy as np
import pytest

from voxproof.errors import VoxproofError
from voxproof.nets import schema
from voxproof.nets.weights import read_weights, write_weights

NAMES = ["w.caffemodel", "w.caffemodel.h5"]
_RANDOM = np.random.default_rng(0)
WEIGHTS = {
    "conv1": [_RANDOM.random((4, 1, 2, 3, 5), np.float32), _RANDOM.random(4, np.float32)],
    "conv1/scale é": [np.array(2, np.float32)],
}


@pytest.mark.parametrize("name", NAMES)
def test_round_trip(tmp_path, name):
    write_weights(tmp_path / name, WEIGHTS)
    back = read_weights(tmp_path / name)
    assert back.keys() == WEIGHTS.keys()
    for layer, blobs in WEIGHTS.items():
        for ours, read in zip(blobs, back[layer], strict=True):
            np.testing.assert_array_equal(read, ours, strict=True)


def test_old_shapes_and_doubles(tmp_path):
    blob = {"num": 1, "channels": 1, "height": 2, "width": 3, "double_data": range(6)}
    (tmp_path / NAMES[0]).write_bytes(schema.NetParameter(layer=[{"name": "ip", "blobs": [blob]}]).SerializeToString())
    expected = np.arange(6, dtype=np.float32).reshape(1, 1, 2, 3)
    np.testing.assert_array_equal(read_weights(tmp_path / NAMES[0])["ip"][0], expected, strict=True)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("damage", ["missing", "empty", "cut", "text"])
def test_a_damaged_file_gets_one_line(tmp_path, name, damage):
    path = tmp_path / name
    if damage != "missing":
        write_weights(path, WEIGHTS)
        path.write_bytes({"empty": b"", "cut": path.read_bytes()[:-20], "text": b"<html>Not found</html>"}[damage])
    with pytest.raises(VoxproofError) as error:
        read_weights(path)
    assert str(error.value).startswith(f"{path}: ")
    assert "\n" not in str(error.value)


def test_a_shape_that_claims_too_much(tmp_path):
    blob = {"shape": {"dim": [10**6, 10**6]}, "data": [1.0]}
    (tmp_path / NAMES[0]).write_bytes(schema.NetParameter(layer=[{"name": "ip", "blobs": [blob]}]).SerializeToString())
    with pytest.raises(VoxproofError, match="but 1 values"):
        read_weights(tmp_path / NAMES[0])


def _virtual(file, key, other):
    layout = h5py.VirtualLayout((4,), "f4")
    layout[:] = h5py.VirtualSource(other, "data/conv1/1", (4,))
    file.create_virtual_dataset(key, layout)


@pytest.mark.parametrize(
    ("add", "message"),
    [
        (lambda file, key, other: file.update({key: h5py.ExternalLink(other, "data/conv1/1")}), "is a link"),
        (lambda file, key, other: file.create_dataset(key, (4,), "f4", external=[(other, 0, 16)]), "another file"),
        (_virtual, "another file"),
        (lambda file, key, other: file.create_dataset(key, (10**6, 10**6), "f4", chunks=True), "claims more data"),
        (lambda file, key, other: file.create_dataset(key, data=np.bytes_("text")), "not a layer's blob"),
    ],
)
def test_hdf5_must_hold_its_own_numbers(tmp_path, add, message):
    path, other = tmp_path / NAMES[1], tmp_path / "other.caffemodel.h5"
    for each in (path, other):
        write_weights(each, WEIGHTS)
    with h5py.File(path, "a") as file:
        add(file, "data/conv1/2", str(other))
    with pytest.raises(VoxproofError, match=message):
        read_weights(path)


@pytest.mark.parametrize("names", [["a//b"], ["a", "a/0"]])
def test_names_that_hdf5_cannot_hold(tmp_path, names):
    with pytest.raises(VoxproofError, match="cannot hold a layer named"):
        write_weights(tmp_path / NAMES[1], dict.fromkeys(names, WEIGHTS["conv1"]))


def test_weights_too_large_for_protobuf(tmp_path):
    with pytest.raises(VoxproofError, match=r"write a \.caffemodel\.h5"):
        write_weights(tmp_path / NAMES[0], {"ip": [np.broadcast_to(np.float32(0), (2**29,))]})


def test_torch_is_not_needed():
    code = "import sys, voxproof.nets.weights; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

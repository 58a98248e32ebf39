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


def _field(number, payload):
    """A length-delimited protobuf field, written without our schema."""
    key, length = (bytes([n] if n < 128 else [n & 127 | 128, n >> 7]) for n in (number << 3 | 2, len(payload)))
    return key + length + payload


def nvcaffe_file(path, raw, kind):
    """One layer with a 2 x 3 blob, whose numbers are in raw_data (12) and their type in raw_data_type (10)."""
    blob = _field(7, _field(1, bytes([2, 3]))) + (b"" if kind is None else bytes([10 << 3, kind])) + _field(12, raw)
    path.write_bytes(_field(100, _field(1, b"ip") + _field(2, b"InnerProduct") + _field(7, blob)))
    return path


@pytest.mark.parametrize(("kind", "dtype"), [(0, "<f8"), (1, "<f4"), (2, "<f2")])
def test_nvcaffes_raw_data(tmp_path, kind, dtype):
    numbers = np.arange(-2, 4, dtype=np.float32).reshape(2, 3) / 4
    (read,) = read_weights(nvcaffe_file(tmp_path / NAMES[0], numbers.astype(dtype).tobytes(), kind))["ip"]
    np.testing.assert_array_equal(read, numbers, strict=True)
    assert read.flags.writeable


@pytest.mark.parametrize(
    ("length", "kind", "message"),
    [(24, 3, "no known"), (48, None, "no known"), (23, 1, "middle of a number"), (24, 2, "but 12 values")],
)
def test_raw_data_that_does_not_fit(tmp_path, length, kind, message):
    with pytest.raises(VoxproofError, match=message):
        read_weights(nvcaffe_file(tmp_path / NAMES[0], bytes(length), kind))


@pytest.mark.parametrize("name", NAMES)
def test_with_a_net_batch_norm_holds_averages_and_layers_have_types(tmp_path, name):
    net = schema.NetParameter(layer=[{"name": "bn", "type": "BatchNorm"}, {"name": "other", "type": "LSTM"}])
    sums = [np.float32([4, -8]), np.float32([2, 12]), np.float32([4])]
    write_weights(tmp_path / name, {"bn": sums, "other": sums}, net)
    np.testing.assert_equal(read_weights(tmp_path / name), {"bn": [[1, -2], [0.5, 3], [1]], "other": sums})
    if not name.endswith(".h5"):
        stored = schema.NetParameter.FromString((tmp_path / name).read_bytes())
        assert [layer.type for layer in stored.layer] == ["BatchNorm", "LSTM"]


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

"""Caffe's weight files, `.caffemodel` and `.caffemodel.h5`, as arrays by layer name."""

from collections.abc import Mapping, Sequence
from math import prod
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError

from voxproof.errors import VoxproofError
from voxproof.io.atomic import atomic, write_bytes
from voxproof.io.hdf5 import create_hdf5, open_hdf5
from voxproof.nets import schema

type Weights = dict[str, list[np.ndarray]]

_PROTOBUF_LIMIT = 2**31 - 2**20  # bytes in one message, less room for names and shapes
_MOST_BLOBS = 64
_RAW_TYPES = {0: "<f8", 1: "<f4", 2: "<f2"}  # NVCaffe's DOUBLE, FLOAT and FLOAT16


def read_weights(path: Path) -> Weights:
    """The float32 blobs of every layer that has any, in the shapes that the file gives.

    Caffe's HDF5 files hold a shared blob under its first layer only. Where that leaves a gap before a later blob
    of the same layer, the gap is an empty array.
    """
    weights = _read_hdf5(path) if path.suffix == ".h5" else _read_protobuf(path)
    if not weights:
        raise VoxproofError(f"{path}: holds no weights")
    return weights


def _as_averages(blobs: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
    """BatchNorm's two sums and their count, as two averages and a count of 1."""
    if len(blobs) != 3 or blobs[2].size != 1 or not (count := blobs[2].flat[0]):
        return blobs
    return [blobs[0] * (1 / count), blobs[1] * (1 / count), np.ones_like(blobs[2])]


def write_weights(path: Path, weights: Mapping[str, Sequence[np.ndarray]], net: schema.Message = None) -> None:
    """Write each layer's blobs, as HDF5 if the name ends in `.h5` and else as protobuf.

    Give the NetParameter as `net` wherever NVCaffe may read the file. NVCaffe takes BatchNorm's blobs for averages,
    where BVLC Caffe keeps sums and a count. With `net` they are written as averages with a count of 1, which mean the
    same to both, and a protobuf file also states each layer's type.

        write_weights(Path("model.caffemodel"), read_weights(Path("snapshot.caffemodel.h5")), net)
    """
    types = {layer.name: layer.type for layer in net.layer} if net is not None else {}
    weights = {name: _as_averages(each) if types.get(name) == "BatchNorm" else each for name, each in weights.items()}
    if path.suffix == ".h5":
        arrays = {f"data/{name}/{i}": blob for name, blobs in weights.items() for i, blob in enumerate(blobs)}
        for name in weights:
            if {"", "."} & set(name.split("/")) or any(f"data/{name}/".startswith(f"{key}/") for key in arrays):
                raise VoxproofError(f"{path}: HDF5 cannot hold a layer named {name!r}")
        write_hdf5(path, {key: np.asarray(blob, np.float32) for key, blob in arrays.items() if blob.size})
        return
    if 4 * sum(blob.size for blobs in weights.values() for blob in blobs) > _PROTOBUF_LIMIT:
        raise VoxproofError(f"{path}: these weights exceed protobuf's 2 GB; write a .caffemodel.h5 file")
    message = schema.NetParameter()
    for name, blobs in weights.items():
        layer = message.layer.add(name=name, type=types.get(name))
        for blob in blobs:
            stored = layer.blobs.add(shape={"dim": blob.shape})
            for chunk in np.array_split(blob.ravel(), blob.size // 2**20 + 1):
                stored.data.extend(chunk.tolist())
    write_bytes(path, message.SerializeToString())


def write_hdf5(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """Write each array under its key, where "/" makes groups."""
    with atomic(path) as partial, create_hdf5(partial) as file:
        for key, array in arrays.items():
            file.create_dataset(key, data=array)


def _read_hdf5(path: Path) -> Weights:
    weights: Weights = {}
    with open_hdf5(path) as datasets:
        for key, dataset in datasets.items():
            if not key.startswith("data/"):
                continue
            name, _, index = key.removeprefix("data/").rpartition("/")
            if not (name and index.isdecimal() and int(index) < _MOST_BLOBS and dataset.dtype.kind == "f"):
                raise VoxproofError(f"{path}: {key!r} is not a layer's blob")
            blobs = weights.setdefault(name, [])
            blobs.extend([np.empty(0, np.float32)] * (int(index) + 1 - len(blobs)))
            blobs[int(index)] = np.asarray(dataset, np.float32)
    return weights


def _read_protobuf(path: Path) -> Weights:
    try:
        net = schema.NetParameter.FromString(path.read_bytes())
    except OSError as error:
        raise VoxproofError(f"{path}: {error.strerror}") from error
    except DecodeError as error:
        raise VoxproofError(f"{path}: damaged, or not a .caffemodel file") from error
    return {layer.name: [_array(path, layer.name, blob) for blob in layer.blobs] for layer in net.layer if layer.blobs}


def _raw_values(path: Path, name: str, blob: schema.Message) -> np.ndarray:
    """The numbers of a blob as NVCaffe stores them."""
    if not blob.HasField("raw_data"):
        return np.empty(0)
    if not blob.HasField("raw_data_type") or blob.raw_data_type not in _RAW_TYPES:
        raise VoxproofError(f"{path}: a blob of layer {name!r} holds raw data of no known floating-point type")
    kind, raw = np.dtype(_RAW_TYPES[blob.raw_data_type]), blob.raw_data
    if len(raw) % kind.itemsize:
        raise VoxproofError(f"{path}: a blob of layer {name!r} ends in the middle of a number")
    return np.frombuffer(raw, kind)


def _array(path: Path, name: str, blob: schema.Message) -> np.ndarray:
    legacy = (blob.num, blob.channels, blob.height, blob.width)
    shape = legacy if any(legacy) else tuple(blob.shape.dim)
    values = blob.double_data or blob.data or _raw_values(path, name, blob)
    if prod(shape) != len(values) or any(size < 0 for size in shape):
        raise VoxproofError(f"{path}: a blob of layer {name!r} has shape {shape} but {len(values)} values")
    return np.array(values, np.float32).reshape(shape)

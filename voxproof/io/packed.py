"""Files that hold many clouds: PointNet's and ScanObjectNN's HDF5 files, ModelNet40-C's, and `.npz` files.

Published files have y up. Every cloud that comes out of here is in the meshes' frame, with z up.
"""

import os
import re
import threading
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxproof import limits
from voxproof.errors import VoxproofError, errors_about
from voxproof.geometry.cloud import Cloud
from voxproof.geometry.points import make_cloud
from voxproof.geometry.up import UP_AXES
from voxproof.io import npy
from voxproof.io.files import read_cloud
from voxproof.io.hdf5 import open_hdf5
from voxproof.settings import require

HDF5_SUFFIXES = (".h5", ".hdf5")
CLASS_NAMES = "shape_names.txt"
MODELNET40_C_CLEAN, MODELNET40_C_LABELS = "data_original.npy", "label.npy"
FORMAT_KEY, FORMAT = "voxproof_format", 2
"""The data set in which an HDF5 file of ours gives its version. Files of version 1 have none."""

POINTNET_FRAME = np.array([[-1.0, 0, 0], [0, 0, 1], [0, 1, 0]])
"""PointNet's files, and the benchmarks that are made of them, hold (-x, z, y) of the mesh's (x, y, z)."""
MODELNET40 = tuple(
    """airplane bathtub bed bench bookshelf bottle bowl car chair cone cup curtain desk door dresser flower_pot
    glass_box guitar keyboard lamp laptop mantel monitor night_stand person piano plant radio range_hood sink sofa
    stairs stool table tent toilet tv_stand vase wardrobe xbox""".split()  # noqa: SIM905
)
SCANOBJECTNN = tuple(
    "bag bin box cabinet chair desk display door shelf table bed pillow sink sofa toilet".split()  # noqa: SIM905
)
_MAX_COLUMNS = 16
_loaded: dict[Path, tuple[tuple[int, ...], NDArray[Any]]] = {}
_loading = threading.Lock()


def is_packed(path: Path) -> bool:
    """Whether a file is of a kind that holds many labelled clouds."""
    if path.suffix.lower() != ".npz":
        return path.suffix.lower() in HDF5_SUFFIXES or is_modelnet40_c(path)
    try:
        with zipfile.ZipFile(path) as archive:
            return {"data.npy", "label.npy"} <= set(archive.namelist())
    except OSError, zipfile.BadZipFile:
        return False


def is_modelnet_c(path: Path) -> bool:
    """Whether a file is one of a folder in ModelNet-C's layout."""
    return bool(re.fullmatch(r"(?:clean|[a-z_]+_[0-4])\.h5", path.name)) and path.with_name("clean.h5").is_file()


def is_modelnet40_c(path: Path) -> bool:
    """Whether a file is one of a folder in ModelNet40-C's layout, whose labels are in a file of their own."""
    named = re.fullmatch(r"data_(?:original|[a-z_]+_[1-5])\.npy", path.name)
    return bool(named) and path.with_name(MODELNET40_C_CLEAN).is_file()


def file_frame(path: str | os.PathLike[str]) -> NDArray[np.float64]:
    """The rotation (3, 3) from the meshes' frame to a file's own, which is the one that published checkpoints expect.

    Args:
        path: The `path` of an `Item` that has a `row`.

    Example:
        `as_stored = read_row(path, 0).points @ file_frame(path).T`
    """
    path = Path(path)
    if path.suffix.lower() == ".npz":
        return np.eye(3)
    if is_modelnet_c(path) and path.with_name(CLASS_NAMES).is_file():
        with _opened(path) as arrays:
            if FORMAT_KEY not in arrays:  # Version 1 holds (x, z, -y).
                return UP_AXES["y"].T.copy()
    return POINTNET_FRAME.copy()


def read_row(path: str | os.PathLike[str], row: int) -> Cloud:
    """One cloud of a file, with z up. Any thread may call this.

    The published files are compressed in large blocks, so the first call reads all their coordinates, and keeps them.

    Args:
        path: An HDF5 or `.npz` file; or a `.txt` file of `modelnet40_normal_resampled`, which has only row 0.
        row: The cloud's place in the file.

    Example:
        `read_row("modelnet40_ply_hdf5_2048/ply_data_test0.h5", 7).points`
    """
    path = Path(path)
    if path.suffix.lower() == ".txt":
        clouds = _turned(read_cloud(path).points[None], file_frame(path))
    else:
        with errors_about(path):
            status = path.stat()
        place, stamp = path.absolute(), (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        with _loading:
            if place not in _loaded or _loaded[place][0] != stamp:
                _loaded[place] = stamp, _coordinates(path)
            clouds = _loaded[place][1]
    with errors_about(f"{path}:{row}"):
        require(0 <= row < len(clouds), f"the file has only {len(clouds)} clouds")
        return make_cloud(clouds[row].copy())


def read_all(path: str | os.PathLike[str]) -> list[Cloud]:
    """Every cloud of an HDF5 or `.npz` file, in order and with z up. Unlike `read_row`, this keeps nothing.

    Example:
        `clouds, (classes, labels) = read_all(path), read_labels(path)`
    """
    clouds = []
    for row, points in enumerate(_coordinates(Path(path))):
        with errors_about(f"{path}:{row}"):
            clouds.append(make_cloud(points))
    return clouds


def read_labels(path: str | os.PathLike[str]) -> tuple[tuple[str, ...], NDArray[np.int64]]:
    """A file's class names in its own order, and each cloud's place among them, (N,).

    The names come from the file, from `shape_names.txt` beside it, or from the published set that it is named after.
    Where there are none, the classes are named by their numbers.

    Example:
        `classes, labels = read_labels("ply_data_test0.h5")`
    """
    path = Path(path)
    with _opened(path) as arrays:
        labels, count = np.asarray(arrays["label"]).ravel(), len(arrays["data"])
        stated = np.asarray(arrays["classes"]).ravel().tolist() if "classes" in arrays else ()
    with errors_about(path):
        require(len(labels) == count, f"has {len(labels)} labels for {count} clouds, and needs one for each")
        if labels.dtype.kind in "USO":
            names, labels = np.unique(labels, return_inverse=True)
            return tuple(map(_text, names.tolist())), labels
        whole = labels.dtype.kind in "fiub" and (np.isfinite(labels) & (labels >= 0)).all() and not (labels % 1).any()
        require(whole, "a label must be a name, or a whole number from 0 up")
        if not (classes := tuple(map(_text, stated)) or published_classes(path)):
            numbers, labels = np.unique(labels.astype(np.int64), return_inverse=True)
            return tuple(map(str, numbers)), labels
        require(labels.max() < len(classes), f"has a label outside its {len(classes)} classes")
        return classes, labels.astype(np.int64)


def published_classes(path: Path) -> tuple[str, ...]:
    """The class names that go with a file by its name or its folder. There may be none."""
    if "objectdataset" in path.name:  # Projects keep these files beside ModelNet's names.
        return SCANOBJECTNN
    if (names := path.with_name(CLASS_NAMES)).is_file():
        return read_names(names)
    named = path.name.startswith("ply_data_") or "modelnet40" in path.name.lower()
    return MODELNET40 if named or is_modelnet_c(path) or is_modelnet40_c(path) else ()


def read_names(path: Path) -> tuple[str, ...]:
    """The names in a file that has one a line."""
    with errors_about(path):
        return tuple(filter(None, map(str.strip, path.read_text("utf-8-sig", errors="replace").splitlines())))


def _text(name: object) -> str:
    return name.decode(errors="replace") if isinstance(name, bytes) else str(name)


def _turned(clouds: NDArray[Any], frame: NDArray[np.float64]) -> NDArray[Any]:
    """Every frame only swaps and negates axes. Done so, no bit of a coordinate changes."""
    axes = np.abs(frame).argmax(axis=0)
    turned = clouds.take(axes, axis=-1).astype(np.result_type(clouds, np.float32), copy=False)
    turned *= frame[axes, range(3)].astype(turned.dtype)
    return turned


def _coordinates(path: Path) -> NDArray[Any]:
    with _opened(path) as arrays:
        clouds = arrays["data"][:, :, :3]
    return _turned(clouds, file_frame(path))


@contextmanager
def _opened(path: Path) -> Iterator[Mapping[str, Any]]:
    with {".npz": _open_npz, ".npy": _open_npy}.get(path.suffix.lower(), open_hdf5)(path) as arrays:
        with errors_about(path):
            version = int(arrays[FORMAT_KEY][()]) if FORMAT_KEY in arrays else 1
            require(version <= FORMAT, f"has format {version}, and this voxproof reads up to {FORMAT}: upgrade it")
            require({"data", "label"} <= set(arrays), "needs the arrays `data` and `label`")
            shape, kind = arrays["data"].shape, arrays["data"].dtype.kind
            require(
                len(shape) == 3 and all(shape) and 3 <= shape[2] <= _MAX_COLUMNS and kind in "fiu",
                f"`data` must be numbers of shape (clouds, points, 3), not {shape}",
            )
            limits.check_limit(shape[0] * shape[1], limits.MAX_POINTS, "points")
        yield arrays


@contextmanager
def _open_npy(path: Path) -> Iterator[Mapping[str, Any]]:
    arrays = {}
    for name, each in (("data", path), ("label", path.with_name(MODELNET40_C_LABELS))):
        with errors_about(each):
            arrays[name] = np.asarray(npy.mapped(each))
    yield arrays


@contextmanager
def _open_npz(path: Path) -> Iterator[Mapping[str, Any]]:
    with errors_about(path):
        try:
            with np.load(path) as archive:
                size = sum(member.file_size for member in archive.zip.infolist())
                limits.check_limit(size, limits.MAX_ARCHIVE_BYTES, "bytes")
                arrays = {name: archive[name] for name in ("data", "label", "classes") if name in archive}
        except (ValueError, EOFError, TypeError, zipfile.BadZipFile, zlib.error) as error:
            raise VoxproofError(f"damaged, or holds Python objects, which are never unpickled ({error})") from None
    yield arrays

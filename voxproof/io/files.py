"""Read and write geometry, choosing the format by the file's suffix."""

from collections.abc import Sequence
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from voxproof.errors import VoxproofError, errors_about
from voxproof.geometry.cloud import Cloud, Mesh
from voxproof.geometry.points import as_points
from voxproof.io import pcd, ply
from voxproof.io.atomic import write_bytes

# Suffix to module. Modules load on first use, so that a format costs nothing until a file needs it.
_MESH_READERS = {".off": "off", ".stl": "stl", ".obj": "obj", ".glb": "glb"}
_READERS = {**_MESH_READERS, ".ply": "ply", ".pcd": "pcd", ".xyz": "table", ".csv": "table", ".npy": "npy"}
SUFFIXES = tuple(_READERS)
AMBIGUOUS_SUFFIXES = (".txt", ".csv", ".bin", ".npz", ".asc")
"""Suffixes of clouds that notes, lists, signatures and other data often have too, such as a glTF file's buffer."""


def read(path: str | PathLike[str]) -> Mesh | Cloud:
    """The mesh or cloud in a file. Any fault raises `VoxproofError`, naming the file and the cause."""
    path = Path(path)
    with errors_about(path), np.errstate(invalid="ignore"):  # Widening a signalling NaN would warn.
        return import_module(f"voxproof.io.{_READERS[_suffix(path)]}").read(path)


def read_mesh(path: str | PathLike[str]) -> Mesh:
    geometry = read(path)
    if not isinstance(geometry, Mesh):
        raise VoxproofError(f"{path}: holds a point cloud, but a mesh is needed")
    return geometry


def read_cloud(path: str | PathLike[str]) -> Cloud:
    geometry = read(path)
    if not isinstance(geometry, Cloud):
        raise VoxproofError(f"{path}: holds a mesh, but a point cloud is needed; make one with `voxproof convert`")
    return geometry


def holds_mesh(path: str | PathLike[str]) -> bool:
    """Whether `read` would give a mesh. Only a PLY file is opened, and only its header is read."""
    path = Path(path)
    with errors_about(path):
        return ply.holds_mesh(path) if _suffix(path) == ".ply" else _suffix(path) in _MESH_READERS


def write_cloud(
    path: str | PathLike[str], points: Any, *, viewpoint: Sequence[float] | np.ndarray | None = None
) -> None:
    """Write what `as_points` accepts as a binary PCD file. `viewpoint` is the sensor's x y z, then qw qx qy qz."""
    path = Path(path)
    with errors_about(path):
        if path.suffix.lower() != ".pcd":
            raise VoxproofError("a cloud is written as .pcd")
        pose = np.asarray((0, 0, 0, 1, 0, 0, 0) if viewpoint is None else viewpoint, np.float64)
        if pose.shape != (7,) or not np.isfinite(pose).all():
            raise VoxproofError("a viewpoint is seven finite numbers: x y z qw qx qy qz")
        write_bytes(path, *pcd.encode(as_points(points), pose.tolist()))


def write_mesh(path: str | PathLike[str], mesh: Mesh) -> None:
    """Write a binary PLY or a text OFF file."""
    path = Path(path)
    with errors_about(path):
        suffix = path.suffix.lower()
        if suffix not in (".ply", ".off"):
            raise VoxproofError("a mesh is written as .ply or .off")
        if not np.isfinite(mesh.vertices).all():
            raise VoxproofError("a vertex holds NaN or infinity")
        write_bytes(path, import_module(f"voxproof.io.{_READERS[suffix]}").encode(mesh))


def _suffix(path: Path) -> str:
    suffix = path.suffix.lower()
    if suffix not in _READERS:
        raise VoxproofError(f"not a kind of file that can be read; those end in {', '.join(SUFFIXES)}")
    return suffix

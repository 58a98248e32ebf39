"""Read and write geometry, choosing the format by the file's suffix."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from voxproof.errors import VoxproofError, errors_about
from voxproof.geometry.cloud import Cloud, Mesh
from voxproof.geometry.points import make_cloud
from voxproof.io import pcd
from voxproof.io.atomic import write_bytes

STEP_SUFFIXES = (".step", ".stp")
# Suffix to module. Modules load on first use, so that a format costs nothing until a file needs it. Each has `read`.
# One whose files may hold either kind also has `holds_mesh`, which gives None where a glance cannot tell.
_MESH_READERS = {".stl": "stl", ".3mf": "threemf", **dict.fromkeys(STEP_SUFFIXES, "step")}
_EITHER_READERS = {".off": "off", ".obj": "obj", ".ply": "ply", ".glb": "gltf", ".gltf": "gltf", ".npz": "npz"}
_CLOUD_READERS = {".pcd": "pcd", ".npy": "npy", ".bin": "kitti", ".las": "las", ".laz": "las", ".e57": "e57"}
_CLOUD_READERS |= dict.fromkeys((".xyz", ".csv", ".txt", ".pts", ".asc"), "table")
_READERS = _EITHER_READERS | _MESH_READERS | _CLOUD_READERS
SUFFIXES = tuple(_READERS)
AMBIGUOUS_SUFFIXES = (".txt", ".csv", ".bin", ".npz", ".asc")
"""Suffixes of clouds that notes, lists, signatures and other data often have too, such as a glTF file's buffer."""


def read(path: str | PathLike[str]) -> Mesh | Cloud:
    """The mesh or cloud in the file at `path`, in the file's own coordinates.

    Its `units`, `up` and `viewpoint` are set where the file states them. Any fault raises `VoxproofError`, which names
    the file and the cause.

    Example:
        `read("chair.glb").upright().vertices`
    """
    path = Path(path)
    with errors_about(path), np.errstate(invalid="ignore"):  # Widening a signalling NaN would warn.
        return _format(path).read(path)


def read_mesh(path: str | PathLike[str]) -> Mesh:
    """As `read`, but a cloud is refused."""
    geometry = read(path)
    if not isinstance(geometry, Mesh):
        raise VoxproofError(f"{path}: holds a point cloud, but a mesh is needed")
    return geometry


def read_cloud(path: str | PathLike[str]) -> Cloud:
    """As `read`, but a mesh is refused."""
    geometry = read(path)
    if not isinstance(geometry, Cloud):
        raise VoxproofError(f"{path}: holds a mesh, but a point cloud is needed; make one with `voxproof convert`")
    return geometry


def holds_mesh(path: str | PathLike[str]) -> bool:
    """Whether a file is a mesh, by its suffix or its header. It is read in full only where those cannot tell."""
    path = Path(path)
    with errors_about(path):
        answer = _format(path).holds_mesh(path) if _suffix(path) in _EITHER_READERS else _suffix(path) in _MESH_READERS
    return isinstance(read(path), Mesh) if answer is None else answer


def companions(path: Path) -> list[Path]:
    """The other files that hold part of a file's geometry: the buffers of a .gltf. A change to one changes it."""
    if path.suffix.lower() != ".gltf":
        return []
    with errors_about(path):
        return _format(path).companions(path)


def write_cloud(
    path: str | PathLike[str], points: Any, *, viewpoint: Sequence[float] | np.ndarray | None = None
) -> None:
    """Write a binary PCD file.

    Args:
        path: It must end in .pcd.
        points: What `make_cloud` takes, such as an (N, 3) array. A `Cloud` keeps its viewpoint, units, up and floor.
        viewpoint: The sensor's x y z, then qw qx qy qz. It replaces that of a `Cloud`.

    Example:
        `write_cloud("scan.pcd", read("scan.e57"))`
    """
    path = Path(path)
    with errors_about(path):
        if path.suffix.lower() != ".pcd":
            raise VoxproofError("a cloud is written as .pcd")
        cloud = make_cloud(points)
        write_bytes(
            path, *pcd.encode(cloud if viewpoint is None else replace(cloud, viewpoint=pcd.as_viewpoint(viewpoint)))
        )


def write_mesh(path: str | PathLike[str], mesh: Mesh) -> None:
    """Write a binary PLY or a text OFF file. Known units and up go in its comments."""
    path = Path(path)
    with errors_about(path):
        suffix = path.suffix.lower()
        if suffix not in (".ply", ".off"):
            raise VoxproofError("a mesh is written as .ply or .off")
        if not np.isfinite(mesh.vertices).all():
            raise VoxproofError("a vertex holds NaN or infinity")
        write_bytes(path, _format(path).encode(mesh))


def _format(path: Path) -> Any:
    return import_module(f"voxproof.io.{_READERS[_suffix(path)]}")


def _suffix(path: Path) -> str:
    suffix = path.suffix.lower()
    if suffix not in _READERS:
        raise VoxproofError(f"not a kind of file that can be read; those end in {', '.join(SUFFIXES)}")
    return suffix

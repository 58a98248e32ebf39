"""Archives of NumPy arrays. The cloud is found by its name, or as the only array that could be one."""

from pathlib import Path

import numpy as np

from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Cloud, Mesh
from voxproof.geometry.points import make_cloud
from voxproof.io.libraries import check_archive, damage_as_message
from voxproof.io.npy import array_cloud, has_point_shape
from voxproof.io.polygons import make_geometry

_POINT_NAMES = ["points", "xyz", "pointcloud", "point_cloud", "cloud", "pc", "pcd", "pts", "pos", "positions"]
_POINT_NAMES += ["coord", "coords", "vertices", "verts", "data"]
_FACE_NAMES = ("faces", "triangles")
_NOT_POINTS = ("normal", "color", "colour", "rgb", "feat", "pose", "intrinsic", "extrinsic")


def holds_mesh(path: Path) -> bool | None:
    with damage_as_message("an NPZ"), path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        return None if any(name.lower() in _FACE_NAMES for name in archive) else False


def read(path: Path) -> Mesh | Cloud:
    with damage_as_message("an NPZ"), path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        check_archive(path)
        names = {name.lower(): name for name in archive}
        named = next((names[name] for name in _POINT_NAMES if name in names), None)
        faces = next((archive[names[name]] for name in _FACE_NAMES if name in names), None)
        if named and faces is not None:
            vertices = archive[names.get("vertices", names.get("verts", named))]
            if vertices.shape[1:] != (3,) or faces.ndim != 2:
                raise VoxproofError(f"a mesh must be (V, 3) and (F, 3), not {vertices.shape} and {faces.shape}")
            return make_geometry(vertices, np.full(len(faces), faces.shape[1]), faces.ravel())
        if named:
            return array_cloud(archive[named])
        if {"x", "y", "z"} <= names.keys():
            return make_cloud(np.stack([archive[names[axis]].ravel() for axis in "xyz"], axis=1))
        arrays = (archive[name] for lower, name in names.items() if not any(word in lower for word in _NOT_POINTS))
        fitting = [array for array in arrays if has_point_shape(array) or array.dtype.names]
        if len(fitting) != 1:
            raise VoxproofError(f"cannot tell which array is the cloud; name it 'points': {list(archive)[:8]}")
        return array_cloud(fitting[0])

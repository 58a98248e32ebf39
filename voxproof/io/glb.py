"""Binary glTF, through trimesh: every mesh of the scene, in its place, as one mesh."""

import io
import json
import struct
from pathlib import Path

import numpy as np
import trimesh

from voxproof import limits
from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Mesh
from voxproof.io.polygons import make_mesh

_HEADER = struct.Struct("<4sIII4s")


def read(path: Path) -> Mesh:
    content = path.read_bytes()
    try:
        _check_header(content)
        # Given bytes and no path, trimesh cannot follow the file's references to other files.
        scene = trimesh.load_scene(io.BytesIO(content), "glb", process=False, skip_materials=True)
        placed = [
            (scene.geometry[name], matrix) for matrix, name in map(scene.graph.get, sorted(scene.graph.nodes_geometry))
        ]
        parts = [(part, matrix) for part, matrix in placed if isinstance(part, trimesh.Trimesh)]
        if not parts:
            raise VoxproofError("no faces")
        limits.check_limit(sum(len(part.faces) for part, _ in parts), limits.MAX_FACES, "faces")
        limits.check_limit(sum(len(part.vertices) for part, _ in parts), limits.MAX_POINTS, "vertices")
        vertices, faces = trimesh.util.append_faces(
            [trimesh.transform_points(part.vertices, matrix) for part, matrix in parts],
            [part.faces for part, _ in parts],
        )
    except VoxproofError, MemoryError:
        raise
    except Exception as error:  # trimesh has no exception of its own for a bad file.
        raise VoxproofError(f"damaged GLB file ({type(error).__name__}: {error})") from error
    return make_mesh(vertices, np.full(len(faces), 3), faces.ravel())


def _check_header(content: bytes) -> None:
    if len(content) < _HEADER.size or not content.startswith(b"glTF"):
        raise VoxproofError("not a GLB file, or a truncated one")
    _, _, total_bytes, json_bytes, _ = _HEADER.unpack_from(content)
    limits.check_held(total_bytes, len(content), "bytes")
    description = json.loads(content[_HEADER.size : _HEADER.size + json_bytes])
    # trimesh would read compressed geometry as zeros.
    for extension in description.get("extensionsRequired", ()):
        if extension.endswith("_compression"):
            raise VoxproofError(f"{extension} is not supported; export the model without compression")
    for accessor in description.get("accessors", ()):
        limits.check_held(accessor["count"], len(content), "values")

"""The 3D Manufacturing Format, through trimesh: every object of the build, in its place, as one mesh."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh

from voxproof import limits
from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Cloud, Mesh
from voxproof.io.libraries import check_archive, damage_as_message
from voxproof.io.polygons import make_geometry

_UNITS = {
    "micron": ("mm", 0.001),
    "millimeter": ("mm", 1),
    "centimeter": ("cm", 1),
    "meter": ("m", 1),
    "inch": ("in", 1),
    "foot": ("ft", 1),
}


def read(path: Path) -> Mesh | Cloud:
    with damage_as_message("a 3MF"), path.open("rb") as file:
        check_archive(path)
        scene = trimesh.load_scene(file, "3mf", process=False)
        placed = map(scene.graph.get, sorted(scene.graph.nodes_geometry))
        parts = [(scene.geometry[name], matrix) for matrix, name in placed if name in scene.geometry]
        if not parts:
            raise VoxproofError("no faces")
        limits.check_limit(sum(len(part.faces) for part, _ in parts), limits.MAX_FACES, "faces")
        limits.check_limit(sum(len(part.vertices) for part, _ in parts), limits.MAX_POINTS, "vertices")
        vertices, faces = trimesh.util.append_faces(
            [trimesh.transform_points(part.vertices, matrix) for part, matrix in parts],
            [part.faces for part, _ in parts],
        )
        units, factor = _UNITS.get(parts[0][0].metadata["units"].lower().removesuffix("s"), (None, 1))
    return replace(make_geometry(vertices * factor, np.full(len(faces), 3), faces.ravel()), units=units)

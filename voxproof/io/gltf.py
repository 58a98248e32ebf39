"""glTF 2, as .gltf or .glb: everything in the scene, in its place, as one mesh or cloud.

trimesh misreads quantised and sparse vertices, and leaves out fans and instances, so the scene is walked here.
"""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from voxproof import limits
from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Cloud, Mesh
from voxproof.geometry.up import quaternion_matrix
from voxproof.io.gltf_buffers import Document
from voxproof.io.polygons import make_geometry, strip_triangles

type _Entry = dict[str, Any]

_POINTS, _TRIANGLES, _STRIP, _FAN = 0, 4, 5, 6
_POSE = ("translation", "rotation", "scale")


def read(path: Path) -> Mesh | Cloud:
    return replace(decode(path.read_bytes(), path.parent), up="y")


def holds_mesh(path: Path) -> bool | None:
    with _damage_as_message():
        meshes = Document.outline(path).tree.get("meshes", ())
        modes = {primitive.get("mode", _TRIANGLES) for mesh in meshes for primitive in mesh["primitives"]}
    return None if _POINTS in modes else True


def companions(path: Path) -> list[Path]:
    with _damage_as_message():
        return Document.outline(path).buffer_files()


def decode(content: bytes, folder: Path) -> Mesh | Cloud:
    """The geometry of a file's `content`, with no word on which way is up. Lines have no surface, and are left out."""
    with _damage_as_message(), np.errstate(all="ignore"):
        document = Document(content, folder)
        placed = _placed_nodes(document)
        parts = [
            (primitive, node, _instances(document, node, placed[number]))
            for number in _shown(document, placed)
            if "mesh" in (node := document.entry("nodes", number))
            for primitive in document.entry("meshes", node["mesh"])["primitives"]
            if "POSITION" in primitive["attributes"]
            and primitive.get("mode", _TRIANGLES) in (_POINTS, _TRIANGLES, _STRIP, _FAN)
        ]
        if not parts:
            raise VoxproofError("no faces or points")
        _check_size(document, parts)
        vertices, faces, count = [], [], 0
        for primitive, node, matrices in parts:
            own = _positions(document, primitive, node)
            triangles = _triangles(document, primitive, len(own))
            if "skin" in node and "JOINTS_0" in primitive["attributes"]:
                own, matrices = _skinned(document, primitive, node, own, placed), np.eye(4)[None]
            if primitive.get("mode") == _POINTS and "indices" in primitive:
                own = own[document.array(primitive["indices"]).ravel()]
            vertices.append((own @ matrices[:, :3, :3].mT + matrices[:, None, :3, 3]).reshape(-1, 3))
            faces.append((triangles + count + len(own) * np.arange(len(matrices))[:, None, None]).ravel())
            count += len(vertices[-1])
    corners = np.concatenate(faces)
    return make_geometry(np.concatenate(vertices), np.full(len(corners) // 3, 3), corners)


@contextmanager
def _damage_as_message() -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError, struct.error) as error:
        raise VoxproofError(f"not a glTF file, or a damaged one ({type(error).__name__}: {error})") from error


def _matrix(translation: Any = (0, 0, 0), rotation: Any = (0, 0, 0, 1), scale: Any = (1, 1, 1)) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = quaternion_matrix([rotation[3], *rotation[:3]]) * scale, translation
    return matrix


def _descend(document: Document, roots: list[int]) -> dict[int, np.ndarray]:
    """The roots and all nodes under them, each with its matrix to the world."""
    placed: dict[int, np.ndarray] = {}
    waiting = [(root, np.eye(4)) for root in reversed(roots)]
    while waiting:
        number, parent = waiting.pop()
        if number in placed:
            raise ValueError(f"node {number} has two parents")
        node = document.entry("nodes", number)
        pose = {key: node[key] for key in _POSE if key in node}
        placed[number] = parent @ (np.reshape(node["matrix"], (4, 4)).T if "matrix" in node else _matrix(**pose))
        waiting += [(child, placed[number]) for child in reversed(node.get("children", ()))]
    return placed


def _placed_nodes(document: Document) -> dict[int, np.ndarray]:
    nodes = document.tree.get("nodes", ())
    children = {child for node in nodes for child in node.get("children", ())}
    return _descend(document, [number for number in range(len(nodes)) if number not in children])


def _shown(document: Document, placed: dict[int, np.ndarray]) -> list[int]:
    """The nodes of the default scene, or all of them if there is no scene."""
    if not document.tree.get("scenes"):
        return list(placed)
    return list(_descend(document, document.entry("scenes", document.tree.get("scene", 0)).get("nodes", [])))


def _instances(document: Document, node: _Entry, world: np.ndarray) -> np.ndarray:
    """(copies, 4, 4): where the node's mesh is drawn."""
    attributes = node.get("extensions", {}).get("EXT_mesh_gpu_instancing", {}).get("attributes", {})
    poses = {key: document.array(attributes[key.upper()]) for key in _POSE if key.upper() in attributes}
    if not poses:
        return world[None]
    return world @ [_matrix(**dict(zip(poses, pose, strict=True))) for pose in zip(*poses.values(), strict=True)]


def _check_size(document: Document, parts: list[tuple[_Entry, _Entry, np.ndarray]]) -> None:
    """A small file can draw one mesh very many times."""
    vertices = faces = 0
    for primitive, _, matrices in parts:
        position, mode = primitive["attributes"]["POSITION"], primitive.get("mode", _TRIANGLES)
        corners = document.entry("accessors", primitive.get("indices", position))["count"]
        vertices += len(matrices) * document.entry("accessors", position)["count"]
        faces += len(matrices) * {_POINTS: 0, _TRIANGLES: corners // 3}.get(mode, corners)
    limits.check_limit(vertices, limits.MAX_POINTS, "vertices")
    limits.check_limit(faces, limits.MAX_FACES, "faces")


def _positions(document: Document, primitive: _Entry, node: _Entry) -> np.ndarray:
    """The vertices, with morph targets at their default weights."""
    positions = document.array(primitive["attributes"]["POSITION"]).astype(np.float64)
    weights = node.get("weights", document.entry("meshes", node["mesh"]).get("weights", ()))
    for weight, target in zip(weights, primitive.get("targets", ()), strict=False):
        if weight and "POSITION" in target:
            positions += weight * document.array(target["POSITION"]).astype(np.float64)
    return positions


def _triangles(document: Document, primitive: _Entry, vertices: int) -> np.ndarray:
    mode = primitive.get("mode", _TRIANGLES)
    if mode == _POINTS:
        return np.empty((0, 3), np.int64)
    order = document.array(primitive["indices"]).ravel().astype(int) if "indices" in primitive else np.arange(vertices)
    if len(missing := order[(order < 0) | (order >= vertices)]):
        raise VoxproofError(f"a face uses vertex {missing[0]}, but its mesh has {vertices:,}, numbered from 0")
    if mode == _FAN:
        return np.stack(np.broadcast_arrays(order[:1], order[1:-1], order[2:]), axis=1)
    return strip_triangles(order) if mode == _STRIP else order.reshape(-1, 3)


def _skinned(
    document: Document, primitive: _Entry, node: _Entry, positions: np.ndarray, placed: dict[int, np.ndarray]
) -> np.ndarray:
    """Vertices in the world. A skinned mesh follows its joints, and not its own node."""
    skin, attributes = document.entry("skins", node["skin"]), primitive["attributes"]
    joints = np.array([placed[joint] for joint in skin["joints"]])
    if "inverseBindMatrices" in skin:
        joints = joints @ document.array(skin["inverseBindMatrices"]).reshape(-1, 4, 4)[: len(joints)].mT
    blend, group = np.zeros((len(positions), 3, 4)), 0
    while f"JOINTS_{group}" in attributes:
        numbers, weights = (document.array(attributes[f"{name}_{group}"]) for name in ("JOINTS", "WEIGHTS"))
        blend += np.einsum("vk,vkij->vij", weights, joints[numbers, :3])
        group += 1
    return np.matvec(blend[:, :, :3], positions) + blend[:, :, 3]

"""The Stanford polygon format: a mesh if it has faces, else a cloud.

plyfile decodes binary bodies. Text goes through our tokeniser, which is far faster and keeps every digit of a "float".
"""

import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numpy as np

from voxproof import limits
from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Cloud, Mesh
from voxproof.geometry.points import make_cloud
from voxproof.io.header import header_lines, whole_number

_CORNER_LISTS = ("vertex_indices", "vertex_index")
type _Polygons = tuple[np.ndarray, np.ndarray]
"""How many corners each polygon has, and their vertex numbers end to end."""


@dataclass(frozen=True)
class _Element:
    count: int
    is_list: dict[str, bool] = field(default_factory=dict)


@dataclass(frozen=True)
class _Header:
    is_text: bool
    elements: dict[str, _Element]
    corner_list: str | None
    """The property of `face` that holds its corners; None in a cloud."""


def holds_mesh(path: Path) -> bool:
    with path.open("rb") as file:
        return _read_header(file).corner_list is not None


def read(path: Path) -> Mesh | Cloud:
    with path.open("rb") as file:
        header = _read_header(file)
        vertices, polygons = (_decode_text if header.is_text else _decode_binary)(file, header)
    if polygons is None:
        return make_cloud(vertices)
    from voxproof.io.polygons import make_mesh

    return make_mesh(vertices, *polygons)


def encode(mesh: Mesh) -> bytes:
    # An unused vertex far from the object must not make float32 look precise enough.
    used = np.zeros(len(mesh.vertices), bool)
    used[mesh.faces] = True
    size = make_cloud(mesh.vertices[used]).points.itemsize
    # plyfile would write the faces one at a time.
    faces = np.empty(len(mesh.faces), [("size", "u1"), ("corners", "<i4", 3)])
    faces["size"], faces["corners"] = 3, mesh.faces
    header = (
        f"ply\nformat binary_little_endian 1.0\nelement vertex {len(mesh.vertices)}\n"
        + "".join(f"property {'float' if size == 4 else 'double'} {axis}\n" for axis in "xyz")
        + f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    return b"".join([header.encode(), mesh.vertices.astype(f"<f{size}").tobytes(), faces.tobytes()])


def _read_header(file: BinaryIO) -> _Header:
    lines = header_lines(file)
    if next(lines, None) != ["ply"]:
        raise VoxproofError("not a PLY file: the first line must be 'ply'")
    encoding = None
    elements: dict[str, _Element] = {}
    for words in lines:
        match words:
            case ["end_header"]:
                break
            case ["comment" | "obj_info", *_]:
                pass
            case ["format", "ascii" | "binary_little_endian" | "binary_big_endian", _]:
                encoding = words[1]
            case ["element", name, count] if name not in elements:
                element = elements[name] = _Element(whole_number(count, f"the count of element {name!r}"))
            case ["property", "list", _, _, name] | ["property", _, name] if elements:
                element.is_list[name] = words[1] == "list"
            case _:
                raise VoxproofError(f"cannot understand the header line {' '.join(words)[:60]!r}")
    else:
        raise VoxproofError("truncated: there is no end_header line")
    if encoding is None:
        raise VoxproofError("the header has no format line")
    vertex, face = (elements.get(name, _Element(0)) for name in ("vertex", "face"))
    if missing := [axis for axis in "xyz" if vertex.is_list.get(axis, True)]:
        raise VoxproofError(f"no {', '.join(missing)} in the vertex element")
    corner_list = next((name for name in _CORNER_LISTS if face.is_list.get(name)), None)
    if face.count and corner_list is None:
        raise VoxproofError("no vertex_indices list in the face element")
    limits.check_limit(vertex.count, limits.MAX_POINTS, "vertices")
    limits.check_limit(face.count, limits.MAX_FACES, "faces")
    return _Header(encoding == "ascii", elements, corner_list if face.count else None)


def _decode_text(file: BinaryIO, header: _Header) -> tuple[np.ndarray, _Polygons | None]:
    from voxproof.io.text import parse_rows

    start = file.tell()
    file.seek(0)
    rest = parse_rows(file.read(), start)
    axes, polygons = {}, None
    for name, element in header.elements.items():
        if not element.is_list:
            continue
        limits.check_held(element.count, len(rest), f"lines of {name!r}")
        rows, rest = rest[: element.count], rest[element.count :]
        positions = rows.starts
        for key, is_list in element.is_list.items():
            rows.require(positions < rows.bounds[1:], f"too few values for a {name!r}")
            if is_list:
                lengths = rows.list_lengths(positions)
                if name == "face" and key == header.corner_list:
                    polygons = lengths, rows.lists(positions, lengths)
                positions = positions + lengths
            elif name == "vertex" and key in ("x", "y", "z"):
                axes[key] = rows.values[positions]
            positions = positions + 1
        rows.require(positions == rows.bounds[1:], f"too many values for a {name!r}")
    rest.require(rest.widths == 0, "more lines than the header announces")
    return np.stack([axes[axis] for axis in "xyz"], axis=1), polygons


def _decode_binary(file: BinaryIO, header: _Header) -> tuple[np.ndarray, _Polygons | None]:
    from plyfile import PlyData, PlyElementParseError, PlyParseError

    start = file.tell()
    least_bytes = sum(element.count * max(len(element.is_list), 1) for element in header.elements.values())
    limits.check_held(least_bytes, file.seek(0, io.SEEK_END) - start, "values")

    def parse(list_lengths: dict[str, dict[str, int]]) -> PlyData:
        file.seek(0)
        return PlyData.read(file, known_list_len=list_lengths)

    try:
        try:
            # plyfile maps a file of triangles at once, but must otherwise go face by face.
            data = parse({"face": {header.corner_list: 3, "texcoord": 6}} if header.corner_list else {})
        except PlyElementParseError:
            data = parse({})
    except (PlyParseError, ValueError) as error:
        raise VoxproofError(f"truncated or damaged: {error}") from error
    vertices = np.stack([np.asarray(data["vertex"][axis]) for axis in "xyz"], axis=1)
    if header.corner_list is None:
        return vertices, None
    corners = np.asarray(data["face"][header.corner_list])
    if corners.ndim == 2:
        return vertices, (np.full(len(corners), 3), corners.ravel())
    return vertices, (np.array([len(polygon) for polygon in corners]), np.concatenate(corners))

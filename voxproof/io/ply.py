"""The Stanford polygon format: a mesh if it has faces or triangle strips, else a cloud.

plyfile decodes binary bodies. Text goes through our tokeniser, which is far faster and keeps every digit of a "float".
"""

import io
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numpy as np

from voxproof import limits
from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Cloud, Hints, Mesh
from voxproof.geometry.points import make_cloud
from voxproof.geometry.precision import narrowest
from voxproof.io.header import commented_hints, header_lines, hint_comments, whole_number
from voxproof.io.polygons import make_geometry, mesh_by_counts, strip_triangles

MIN_SPLAT_OPACITY = 0.1
_CORNER_LISTS = ("vertex_indices", "vertex_index")
_SPLAT_PROPERTIES = {"f_dc_0", "scale_0", "rot_0"}
type _Lists = tuple[np.ndarray, np.ndarray]
"""How many corners each polygon or strip has, and their vertex numbers end to end."""
type _Body = tuple[dict[str, np.ndarray], dict[str, _Lists]]
"""The wanted properties of the vertices, and the corners of each element that has any."""


@dataclass(frozen=True)
class _Element:
    count: int
    is_list: dict[str, bool] = field(default_factory=dict)


@dataclass(frozen=True)
class _Header:
    is_text: bool
    elements: dict[str, _Element]
    corner_lists: dict[str, str]
    """For `face` and `tristrips`, where the file has any, the property that holds their corners."""
    wanted: tuple[str, ...]
    hints: Hints
    bare: str
    """The header without its comments and free text."""


def holds_mesh(path: Path) -> bool | None:
    with path.open("rb") as file:
        header = _read_header(file)
    faces = sum(header.elements[name].count for name in header.corner_lists)
    return mesh_by_counts(header.elements["vertex"].count, faces)


def has_strips(path: Path) -> bool:
    with path.open("rb") as file:
        return "tristrips" in _read_header(file).corner_lists


def read(path: Path) -> Mesh | Cloud:
    with path.open("rb") as file:
        header = _read_header(file)
        properties, lists = (_decode_text if header.is_text else _decode_binary)(file, header)
    vertices = np.stack([properties[axis] for axis in "xyz"], axis=1)
    if not lists:
        if "opacity" in properties:
            vertices = _opaque_splats(vertices, properties["opacity"])
        return make_cloud(vertices).given(header.hints)
    if "tristrips" in lists:
        lengths, corners = lists["tristrips"]
        triangles = strip_triangles(np.insert(corners.astype(np.float64), np.cumsum(lengths), -1))
        lists["tristrips"] = np.full(len(triangles), 3), triangles.ravel()
    sizes, corners = (np.concatenate(parts) if parts[1:] else parts[0] for parts in zip(*lists.values(), strict=True))
    return make_geometry(vertices, sizes, corners).given(header.hints)


def encode(mesh: Mesh) -> bytes:
    # An unused vertex far from the object must not make float32 look precise enough.
    used = np.zeros(len(mesh.vertices), bool)
    used[mesh.faces] = True
    size = narrowest(mesh.vertices[used]).itemsize
    # plyfile would write the faces one at a time.
    faces = np.empty(len(mesh.faces), [("size", "u1"), ("corners", "<i4", 3)])
    faces["size"], faces["corners"] = 3, mesh.faces
    header = (
        f"ply\nformat binary_little_endian 1.0\n{hint_comments(mesh, 'comment')}element vertex {len(mesh.vertices)}\n"
        + "".join(f"property {'float' if size == 4 else 'double'} {axis}\n" for axis in "xyz")
        + f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    return b"".join([header.encode(), mesh.vertices.astype(f"<f{size}").tobytes(), faces.tobytes()])


def _opaque_splats(centres: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    """The centres, with NaN for each splat that can hardly be seen. Most files hold the opacity's logit."""
    is_logit = ((opacity < 0) | (opacity > 1)).any() or not opacity.any()
    seen = opacity >= (np.log(MIN_SPLAT_OPACITY / (1 - MIN_SPLAT_OPACITY)) - 1e-6 if is_logit else MIN_SPLAT_OPACITY)
    if len(seen) and not seen.any():
        raise VoxproofError(f"no points: all {len(seen):,} splats are transparent")
    return np.where(seen[:, None], centres, np.nan)


def _read_header(file: BinaryIO) -> _Header:
    lines = header_lines(file)
    if next(lines, None) != ["ply"]:
        raise VoxproofError("not a PLY file: the first line must be 'ply'")
    encoding, bare, comments = None, ["ply"], []
    elements: dict[str, _Element] = {}
    for words in lines:
        match words:
            case ["end_header"]:
                break
            case ["format", "ascii" | "binary_little_endian" | "binary_big_endian", _]:
                encoding = words[1]
            case ["element", name, count] if name not in elements:
                element = elements[name] = _Element(whole_number(count, f"the count of element {name!r}"))
            case ["property", "list", _, _, name] | ["property", _, name] if elements:
                element.is_list[name] = words[1] == "list"
            case ["format" | "element" | "property", *_]:
                raise VoxproofError(f"cannot understand the header line {' '.join(words)[:60]!r}")
            case _:  # Old exporters sign their files without the word "comment".
                comments.append(words)
                continue
        bare.append(" ".join(words))
    else:
        raise VoxproofError("truncated: there is no end_header line")
    if encoding is None:
        raise VoxproofError("the header has no format line")
    vertex = elements.get("vertex", _Element(0))
    if missing := [axis for axis in "xyz" if vertex.is_list.get(axis, True)]:
        raise VoxproofError(f"no {', '.join(missing)} in the vertex element")
    limits.check_limit(vertex.count, limits.MAX_POINTS, "vertices")
    are_splats = not vertex.is_list.get("opacity", True) and _SPLAT_PROPERTIES & vertex.is_list.keys()
    return _Header(
        is_text=encoding == "ascii",
        elements=elements,
        corner_lists=_corner_lists(elements),
        wanted=(*"xyz", "opacity") if are_splats else (*"xyz",),
        hints=commented_hints(comments),
        bare="\n".join([*bare, "end_header\n"]),
    )


def _corner_lists(elements: dict[str, _Element]) -> dict[str, str]:
    found = {}
    for name in ("face", "tristrips"):
        if (element := elements.get(name)) and element.count:
            limits.check_limit(element.count, limits.MAX_FACES, "faces")
            found[name] = next((key for key in _CORNER_LISTS if element.is_list.get(key)), "")
            if not found[name]:
                raise VoxproofError(f"no vertex_indices list in the {name} element")
    return found


def _decode_text(file: BinaryIO, header: _Header) -> _Body:
    from voxproof.io.text import parse_rows

    start = file.tell()
    file.seek(0)
    rest = parse_rows(file.read(), start)
    properties, lists = {}, {}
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
                if key == header.corner_lists.get(name):
                    lists[name] = lengths, rows.lists(positions, lengths)
                positions = positions + lengths
            elif name == "vertex" and key in header.wanted:
                properties[key] = rows.values[positions]
            positions = positions + 1
        rows.require(positions == rows.bounds[1:], f"too many values for a {name!r}")
    rest.require(rest.widths == 0, "more lines than the header announces")
    return properties, lists


def _decode_binary(file: BinaryIO, header: _Header) -> _Body:
    start = file.tell()
    least_bytes = sum(element.count * max(len(element.is_list), 1) for element in header.elements.values())
    limits.check_held(least_bytes, file.seek(0, io.SEEK_END) - start, "values")
    file.seek(0)
    lines = file.read(start).splitlines()
    kept = b"".join(line + b"\n" for line in lines if not (line.startswith(b"comment ") and line.isascii()))
    if kept == header.bare.encode():
        return _through_plyfile(file, header)
    # plyfile refuses free text and accents, and is quick only on a real file.
    with tempfile.TemporaryFile() as copy:
        copy.write(header.bare.encode())
        shutil.copyfileobj(file, copy)
        return _through_plyfile(copy, header)


def _through_plyfile(file: BinaryIO, header: _Header) -> _Body:
    from plyfile import PlyData, PlyElementParseError, PlyParseError

    def parse(list_lengths: dict[str, dict[str, int]]) -> PlyData:
        file.seek(0)
        return PlyData.read(file, known_list_len=list_lengths)

    try:
        try:
            # plyfile maps a file of triangles at once, but must otherwise go face by face.
            data = parse({"face": {key: 3, "texcoord": 6}} if (key := header.corner_lists.get("face")) else {})
        except PlyElementParseError:
            data = parse({})
    except (PlyParseError, ValueError) as error:
        raise VoxproofError(f"truncated or damaged: {error}") from error
    lists = {}
    for name, key in header.corner_lists.items():
        corners = np.asarray(data[name][key])
        if corners.ndim == 2:
            lists[name] = np.full(len(corners), 3), corners.ravel()
        else:
            lists[name] = np.array([len(polygon) for polygon in corners]), np.concatenate(corners)
    return {key: np.asarray(data["vertex"][key]) for key in header.wanted}, lists

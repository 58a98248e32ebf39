"""Geomview's Object File Format, as text."""

import re
from pathlib import Path

import numpy as np

from voxproof import limits
from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Cloud, Mesh
from voxproof.io.header import commented_hints, hint_comments
from voxproof.io.polygons import make_geometry, mesh_by_counts
from voxproof.io.text import parse_rows

# The keyword is optional, and ModelNet40 glues the counts to it.
_KEYWORD = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:\s|#[^\r\n]*)*+(?:(?i:(?:ST)?C?N?)(?P<dimension>4?n?)(?i:OFF(?P<binary>[ \t]+BINARY)?))?"
)
_COUNTS = re.compile(_KEYWORD.pattern + rb"(?:\s|#[^\r\n]*)*+(?P<vertices>\d+)[ \t]+(?P<faces>\d+)\s")
_HEAD_BYTES = 1024


def holds_mesh(path: Path) -> bool | None:
    with path.open("rb") as file:
        counts = _COUNTS.match(file.read(_HEAD_BYTES))
    return mesh_by_counts(int(counts["vertices"]), int(counts["faces"])) if counts else None


def read(path: Path) -> Mesh | Cloud:
    text = path.read_bytes()
    keyword = _KEYWORD.match(text)
    assert keyword, "every part of the pattern is optional"
    if keyword["dimension"] or keyword["binary"]:
        raise VoxproofError("only three-dimensional text OFF is supported, not 4OFF, nOFF or binary OFF")
    rows = parse_rows(text, keyword.end())
    counts = rows.values[: rows.bounds[1]].tolist() if len(rows) else []
    if len(counts) not in (2, 3) or not all(count >= 0 and count.is_integer() for count in counts):
        raise VoxproofError("the header must give the numbers of vertices, faces and edges")
    vertex_count, face_count = int(counts[0]), int(counts[1])
    limits.check_held(vertex_count + face_count, len(rows) - 1, "lines of vertices and faces")

    vertices, faces = rows[1 : 1 + vertex_count], rows[1 + vertex_count : 1 + vertex_count + face_count]
    vertices.require(vertices.widths >= 3, "a vertex needs x, y and z")
    vertices.require(vertices.widths == vertices.widths[:1], "not a vertex like the first; check the header's counts")
    sizes = faces.list_lengths(faces.starts)
    # Some writers list the edges last, two numbers each. Anything longer is a face that the header left out.
    rest = rows[1 + vertex_count + face_count :]
    rest.require(rest.widths < 4, f"more than the header's {vertex_count:,} vertices and {face_count:,} faces")
    hints = commented_hints(line.split() for line in text[: rows.line_ends[0]].decode(errors="replace").splitlines())
    return make_geometry(vertices.columns([0, 1, 2]), sizes, faces.lists(faces.starts, sizes)).given(hints)


def encode(mesh: Mesh) -> bytes:
    header = f"OFF\n{hint_comments(mesh, '#')}{len(mesh.vertices)} {len(mesh.faces)} 0\n"
    vertices = "%r %r %r\n" * len(mesh.vertices) % tuple(np.ravel(mesh.vertices).tolist())
    faces = "3 %d %d %d\n" * len(mesh.faces) % tuple(np.ravel(mesh.faces).tolist())
    return (header + vertices + faces).encode()

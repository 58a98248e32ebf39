"""Wavefront OBJ: the `v` and `f` lines of all objects and groups. trimesh's reader would fill concave faces."""

import os
import re
from pathlib import Path

import numpy as np

from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Cloud, Mesh
from voxproof.io.keywords import keyword_lines
from voxproof.io.polygons import make_geometry
from voxproof.io.text import parse_rows

_MARKS = {b"v ": b"0 ", b"v\t": b"0 ", b"f ": b"1 ", b"f\t": b"1 "}
# Only these lines go on after a backslash. At the end of a comment or a name, it closes a Windows path.
_CONTINUED = re.compile(rb"(?m)^[ \t]*[vf][ \t](?:[^#\r\n\\]*\\[ \t]*\r?\n)+")
_TAIL_BYTES = 4096


def holds_mesh(path: Path) -> bool | None:
    """Most meshes end with their faces. Any other file must be read."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
        tail = file.read()
    return True if b"\nf " in tail and b"\nv " not in tail else None


def read(path: Path) -> Mesh | Cloud:
    text = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    if b"\\" in text:
        text = _CONTINUED.sub(lambda lines: b" ".join(lines[0].replace(b"\\", b" ").splitlines()), text)
    # Make every line numbers or nothing: a vertex then starts with 0, and a face with 1.
    rows = parse_rows(keyword_lines(text, _MARKS, slashes=True), 0)
    rows.require(rows.widths > 3, "a vertex needs x, y and z, and a face three corners")
    is_vertex = rows.values[rows.starts] == 0
    vertices = rows.columns([1, 2, 3])[is_vertex]
    sizes = rows.widths[~is_vertex] - 1
    corners = rows.lists(rows.starts[~is_vertex], sizes)

    # A negative number counts back from the latest vertex.
    vertices_so_far = np.repeat(np.cumsum(is_vertex)[~is_vertex], sizes)
    indices = np.where(corners < 0, vertices_so_far + corners, corners - 1)
    if len(missing := corners[(indices < 0) | (indices >= len(vertices))]):
        raise VoxproofError(f"a face uses vertex {missing[0]:.12g}, but there are {len(vertices):,}, numbered from 1")
    return make_geometry(vertices, sizes, indices)

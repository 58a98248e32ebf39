"""STL, binary or text. Every triangle has its own three vertices."""

import re
from pathlib import Path

import numpy as np

from voxproof import limits
from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Mesh
from voxproof.io.keywords import keyword_lines
from voxproof.io.polygons import make_mesh
from voxproof.io.text import parse_rows

_HEADER_BYTES = 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_SOLID = re.compile(rb"(?:\xef\xbb\xbf)?\s*solid", re.IGNORECASE)


def read(path: Path) -> Mesh:
    content = path.read_bytes()
    # Binary files may begin with "solid" too, but their first facets always hold a zero byte.
    is_text = _SOLID.match(content) and b"\0" not in content[:1024]
    vertices = _decode_text(content) if is_text else _decode_binary(content)
    return make_mesh(vertices, np.full(len(vertices) // 3, 3), np.arange(len(vertices)))


def _decode_text(content: bytes) -> np.ndarray:
    text = content.lower()
    if text.rfind(b"endsolid") <= text.rfind(b"endfacet"):
        raise VoxproofError("truncated: there is no endsolid line")
    rows = parse_rows(keyword_lines(text, {b"vertex": b"      "}), 0)
    rows.require(rows.widths == 3, "a vertex needs x, y and z")
    facets = text.count(b"endfacet")
    if len(rows) != 3 * facets:
        raise VoxproofError(f"{len(rows):,} vertices in {facets:,} facets, but each facet must have three")
    return rows.values.reshape(-1, 3)


def _decode_binary(content: bytes) -> np.ndarray:
    if len(content) < _HEADER_BYTES:
        raise VoxproofError("not an STL file, or a truncated one")
    claimed = int.from_bytes(content[_HEADER_BYTES - 4 : _HEADER_BYTES], "little")
    limits.check_held(claimed, (len(content) - _HEADER_BYTES) // _FACET.itemsize, "faces")
    return np.frombuffer(content, _FACET, claimed, _HEADER_BYTES)["corners"].reshape(-1, 3)

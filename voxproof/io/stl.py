"""STL, binary or text. Every triangle has its own three vertices."""

import re
from pathlib import Path

import numpy as np

from voxproof import limits
from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Cloud, Mesh
from voxproof.io.keywords import keyword_lines
from voxproof.io.polygons import make_geometry
from voxproof.io.text import parse_rows

_HEADER_BYTES = 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_SOLID = re.compile(rb"(?:\xef\xbb\xbf)?\s*solid", re.IGNORECASE)


def read(path: Path) -> Mesh | Cloud:
    content = path.read_bytes()
    vertices = _decode_text(content) if _is_text(content) else _decode_binary(content)
    return make_geometry(vertices, np.full(len(vertices) // 3, 3), np.arange(len(vertices)))


def is_miscounted(path: Path) -> bool:
    """Whether a binary file's length is not what its count of faces makes it."""
    with path.open("rb") as file:
        head = file.read(1024)
    return not _is_text(head) and path.stat().st_size != _HEADER_BYTES + _count(head) * _FACET.itemsize


def _is_text(content: bytes) -> bool:
    # Binary files may begin with "solid" too, but their first facets always hold a zero byte.
    return bool(_SOLID.match(content)) and b"\0" not in content[:1024]


def _count(content: bytes) -> int:
    return int.from_bytes(content[_HEADER_BYTES - 4 : _HEADER_BYTES], "little")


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
    """Programs that stream their faces leave the count at 0, or at a guess, so the file's length has a say too."""
    if len(content) < _HEADER_BYTES:
        raise VoxproofError("not an STL file, or a truncated one")
    held, spare_bytes = divmod(len(content) - _HEADER_BYTES, _FACET.itemsize)
    claimed, facets = _count(content), np.frombuffer(content, _FACET, held, _HEADER_BYTES)
    if claimed < held:
        extra = facets[claimed:]
        if not _are_triangles(extra["corners"]) or (spare_bytes and not _have_normals(extra)):
            facets = facets[:claimed]  # The rest is padding, or a note.
    elif claimed > held and (spare_bytes or not held or not _is_closed(facets["corners"])):
        limits.check_held(claimed, held, "faces")
    return facets["corners"].reshape(-1, 3)


def _are_triangles(corners: np.ndarray) -> bool:
    """Padding repeats one value, and letters read as enormous numbers."""
    return bool((np.abs(corners) < 1e15).all() and (corners != corners[:, :1]).any())


def _have_normals(facets: np.ndarray) -> bool:
    lengths = np.linalg.norm(facets["normal"].astype(np.float64), axis=1)
    return bool(np.mean((lengths == 0) | (np.abs(lengths - 1) < 0.01)) > 0.9)


def _is_closed(corners: np.ndarray) -> bool:
    """Whether every edge has a partner, as it would not if the file had been cut short."""
    _, numbers = np.unique(corners.reshape(-1, 3), axis=0, return_inverse=True)
    start = numbers.reshape(-1, 3)
    end = np.roll(start, 1, axis=1)
    _, uses = np.unique(np.minimum(start, end) * start.size + np.maximum(start, end), return_counts=True)
    return bool((uses % 2 == 0).all())

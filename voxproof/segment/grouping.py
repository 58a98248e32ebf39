"""Putting pieces together into objects, and dropping those that are none."""

from dataclasses import dataclass

import numpy as np

from voxproof.jit import fast_kernel
from voxproof.segment.gravity import spaced
from voxproof.segment.pieces import contacts
from voxproof.segment.support import COMPASS, Support
from voxproof.segment.surface import Floats, Graph, Numbers

# In samples, of which a VGA image has one for every four pixels on a table, and every sixteen in a room.
SMALLEST = {"table": 35, "room": 120}
_CRUMB = 8
_MOST_PIECES = 1000
FRAGMENT = 0.08
INSIDE = 0.8
FLUSH = 0.7


@dataclass
class _Pieces:
    """`low` and `high` (P, 9) are each piece's extent along `COMPASS` and up. Piece 0 is what belongs to none."""

    graph: Graph
    numbers: Numbers
    along: Floats
    sizes: np.ndarray
    low: Floats
    high: Floats

    def some(self, piece: int, count: int = 64) -> np.ndarray:
        return spaced(np.flatnonzero(self.numbers == piece), count)


def group(graph: Graph, numbers: Numbers, support: Support) -> Numbers:
    """From each sample's piece to its object. Objects count from 1, the largest first, and 0 is none."""
    numbers = _by_size(numbers, _CRUMB)
    if not numbers.any():
        return numbers
    along = graph.points @ np.column_stack([support.turn[:2].T @ COMPASS, support.up])
    pieces = _measure(graph, numbers, along)
    owners = _owners(pieces, support)
    pieces = _measure(graph, owners[numbers], along)
    return _by_size(pieces.numbers * _are_objects(pieces, support)[pieces.numbers], SMALLEST[support.scene])


def _by_size(numbers: Numbers, least: int) -> Numbers:
    sizes = np.bincount(numbers, minlength=1)
    sizes[0] = 0
    order = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes >= least), _MOST_PIECES)]
    renamed = np.zeros(len(sizes), np.int32)
    renamed[order] = np.arange(1, len(order) + 1)
    return renamed[numbers]


def _measure(graph: Graph, numbers: Numbers, along: Floats) -> _Pieces:
    sizes = np.bincount(numbers)
    low, high = (np.full((len(sizes), along.shape[1]), start, np.float32) for start in (1e9, -1e9))
    _extents(along, numbers, low, high)
    return _Pieces(graph, numbers, along, sizes, low, high)


@fast_kernel
def _extents(along: Floats, numbers: Numbers, low: Floats, high: Floats) -> None:
    for i in range(len(along)):
        for k in range(along.shape[1]):
            low[numbers[i], k] = min(low[numbers[i], k], along[i, k])
            high[numbers[i], k] = max(high[numbers[i], k], along[i, k])


@fast_kernel
def _count_inside(along: Floats, numbers: Numbers, low: Floats, high: Floats, step: int) -> np.ndarray:
    """The share of each piece's samples that is within each of the extents."""
    inside, tried = np.zeros((numbers.max() + 1, len(low))), np.zeros((numbers.max() + 1, 1))
    for i in range(0, len(along), step):
        tried[numbers[i], 0] += 1
        for other in range(len(low)):
            for k in range(low.shape[1]):
                if not low[other, k] <= along[i, k] <= high[other, k]:
                    break
            else:
                inside[numbers[i], other] += 1
    return inside / np.maximum(tried, 1)


def _owners(pieces: _Pieces, support: Support) -> Numbers:
    """The piece that each piece is a part of, which may be itself. Pieces come in order of size."""
    sizes, table = pieces.sizes, support.scene == "table"
    touching, hiding = contacts(pieces.graph, pieces.numbers)
    margin = 1.5 * float(pieces.graph.spacing.mean())
    low, high = pieces.low - margin, pieces.high + margin
    if not table:
        low[:, -1] = -1e9  # A leg belongs to the seat above it.
    inside = _count_inside(pieces.along, pieces.numbers, low, high, 3)
    owners = np.arange(len(sizes), dtype=np.int32)
    for piece in range(2, len(sizes)):
        larger = slice(1, piece)
        other = 1 + int(np.argmax(touching[piece, larger]))
        if table and touching[piece, other] and sizes[piece] < max(FRAGMENT * sizes[other], SMALLEST["table"]):
            if not _stands_on(pieces, piece, other, margin):
                owners[piece] = owners[other]
                continue
        # The inside of a cup, or what shows of a chair beyond its own seat.
        other = 1 + int(np.argmax(inside[piece, larger]))
        if inside[piece, other] > INSIDE and (table or sizes[piece] < SMALLEST["room"]):
            if not table or _lines(pieces, piece, other, margin):
                owners[piece] = owners[other]
                continue
        if table and sizes[piece] >= SMALLEST["table"] / 2:
            covers = 1 + np.flatnonzero(hiding[1:, piece] > 5)
            for other in 1 + np.flatnonzero((hiding[covers, larger] > 5).any(axis=0)):
                if touching[piece, other] < 10 and _continues(pieces, piece, other, margin):
                    owners[piece] = owners[other]
                    break
    return owners


def _stands_on(pieces: _Pieces, piece: int, other: int, margin: float) -> bool:
    """Whether a small piece is a thing of its own, on top of a large one."""
    on_top = pieces.low[piece, -1] > pieces.high[other, -1] - 3 * margin
    return bool(on_top and pieces.sizes[piece] > 3 * SMALLEST["table"])


def _lines(pieces: _Pieces, piece: int, other: int, margin: float) -> bool:
    return True


def _continues(pieces: _Pieces, piece: int, other: int, margin: float) -> bool:
    """Whether two pieces, with something in front between them, are faces that run on behind it."""
    if abs(pieces.high[piece, -1] - pieces.high[other, -1]) > 3 * margin:
        return False
    mine, theirs = pieces.some(piece), pieces.some(other)
    points, normals = pieces.graph.points, pieces.graph.normals
    steps, means = points[mine, None] - points[theirs], normals[mine, None] + normals[theirs]
    alike = normals[mine] @ normals[theirs].T > 0.95
    flush = alike & (np.abs(np.vecdot(steps, means)) < margin + 0.06 * np.linalg.norm(steps, axis=2))
    shares = [np.mean(flush.sum(axis) > 0.35 * np.maximum(alike.sum(axis), 3)) for axis in (0, 1)]
    return bool(min(shares) > FLUSH - 0.3 and max(shares) > FLUSH)


def _are_objects(pieces: _Pieces, support: Support) -> np.ndarray:
    """An object rises clear of the plane's own noise, and on a table it is over the table."""
    tops, tall = pieces.high[:, -1], pieces.high[:, -1] - pieces.low[:, -1]
    clearance = np.bincount(pieces.numbers, support.clearance(pieces.graph.points)) / np.maximum(pieces.sizes, 1)
    keep = tall > 0.15 if support.floor is None else tops - support.floor > 1.6 * clearance
    if support.scene == "table":
        low, high = support.outline[:1] - 0.04, support.outline[1:] + 0.04
        return keep & (_count_inside(pieces.along, pieces.numbers, low, high, 3)[:, 0] > 0.3)
    if support.floor is not None:
        keep &= (pieces.low[:, -1] < support.floor + 1.2) & (tops > support.floor + 0.15)
    return keep

"""Putting pieces together into objects, and dropping those that are none."""

import numpy as np

from voxproof.jit import fast_kernel
from voxproof.segment.gravity import spaced
from voxproof.segment.pieces import contacts
from voxproof.segment.support import COMPASS, Support
from voxproof.segment.surface import Floats, Graph, Numbers

# In samples, of which a VGA image has one for every four pixels on a table, and every sixteen in a room.
SMALLEST = {"table": 35, "room": 120}
_CRUMB = 8
# On a table, a smaller piece that is next to a much larger one is more often its handle, cap or rim than an object.
_PART = 150
_MOST_PIECES = 1000
_MOST_PAIRS = 200
# Metres. Two pieces that are further apart are not the ends of one object.
_WIDEST_COVER = 0.15


class _Pieces:
    """`low` and `high` (P, 9) are each piece's extent along `COMPASS` and up. Piece 0 is what belongs to none."""

    def __init__(self, graph: Graph, numbers: Numbers, turn: Floats) -> None:
        self.graph, self.turn, self.surface = graph, turn, (graph.points, graph.normals)
        self.along = graph.points @ np.column_stack([turn[:2].T @ COMPASS, turn[2]])
        self.margin = 1.5 * float(graph.spacing.mean())
        self.renumber(numbers)

    def renumber(self, numbers: Numbers) -> None:
        self.numbers = _by_size(numbers, _CRUMB)
        self.sizes = np.bincount(self.numbers)
        self.low, self.high = (np.full((len(self.sizes), 9), start, np.float32) for start in (1e9, -1e9))
        _extents(self.along, self.numbers, self.low, self.high)
        self._some: dict[int, np.ndarray] = {}
        self._faces: dict[int, tuple[Floats, Floats]] = {}

    def gaps(self) -> Floats:
        """How far apart each two pieces' extents are, (P, P). It is negative where they overlap."""
        gaps = (self.low[:, None] - self.high).max(axis=2)
        return np.maximum(gaps, gaps.T)

    def faces(self, piece: int) -> tuple[Floats, Floats]:
        """Some of a piece's points and normals, each averaged with those that face the same way to be less noisy."""
        if piece not in self._faces:
            points, normals = (each[self.some(piece)] for each in self.surface)
            alike = (normals @ normals.T > 0.95) + np.eye(len(points), dtype=np.float32)
            normals = alike @ normals
            lengths = np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-6)
            self._faces[piece] = alike @ points / alike.sum(axis=1, keepdims=True), normals / lengths
        return self._faces[piece]

    def is_blob(self, piece: int) -> bool:
        """Whether a piece bulges every way, as no box, can or cup does."""
        points, normals = (each[self.some(piece)] for each in self.surface)
        flat, slopes = (normals @ normals.T > 0.97).mean(axis=1).max(), np.abs(normals @ self.turn[2])
        regular = np.mean((slopes < 0.25) | (slopes > 0.95))
        return bool(flat < 0.3 and regular < 0.6 and np.vdot(points - points.mean(axis=0), normals) > 0)

    def some(self, piece: int) -> np.ndarray:
        if piece not in self._some:
            self._some[piece] = spaced(np.flatnonzero(self.numbers == piece), 48)
        return self._some[piece]


def group(graph: Graph, numbers: Numbers, support: Support) -> Numbers:
    """From each sample's piece to its object. Objects count from 1, the largest first, and 0 is none."""
    pieces = _Pieces(graph, numbers, support.turn)
    if support.scene == "table":
        pieces.renumber(_rejoined(pieces)[pieces.numbers])
    pieces.renumber(_absorbed(pieces, support)[pieces.numbers])
    return _by_size(pieces.numbers * _are_objects(pieces, support)[pieces.numbers], SMALLEST[support.scene])


def _by_size(numbers: Numbers, least: int) -> Numbers:
    sizes = np.bincount(numbers, minlength=1)
    sizes[0] = 0
    order = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes >= least), _MOST_PIECES)]
    renamed = np.zeros(len(sizes), np.int32)
    renamed[order] = np.arange(1, len(order) + 1)
    return renamed[numbers]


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


def _rejoined(pieces: _Pieces) -> Numbers:
    """Join the inside of a vessel to its outside, and the two ends of an object whose middle is hidden.

    Either way both pieces are equally tall. Returns the piece that each now belongs to.
    """
    touching, tops = contacts(pieces.graph, pieces.numbers), pieces.high[:, -1]
    gaps = pieces.gaps()
    large = pieces.sizes >= SMALLEST["table"] / 2
    large[0] = False
    likely = (np.abs(tops[:, None] - tops) < 3 * pieces.margin) & (gaps < _WIDEST_COVER) & large[:, None] & large
    owners = np.arange(len(tops), dtype=np.int32)
    pairs = np.argwhere(np.triu(likely, 1))[:_MOST_PAIRS]
    hollows = {piece: _hollow(pieces, piece) for piece in np.unique(pairs).tolist()}
    for a, b in pairs.tolist():
        vessel = _surrounds(pieces, a, hollows[b]) or _surrounds(pieces, b, hollows[a])
        if vessel or (touching[a, b] < 10 and _flush(pieces, a, b) and _hidden_between(pieces, a, b)):
            owners[owners == max(owners[a], owners[b])] = min(owners[a], owners[b])
    return owners


def _hollow(pieces: _Pieces, piece: int) -> tuple[Floats, float] | None:
    """The level position and the radius of the upright axis that a concave piece curves round."""
    points, normals = (each[pieces.some(piece)] @ pieces.turn[:2].T for each in pieces.surface)
    steps, turns = points - points.mean(axis=0), normals - normals.mean(axis=0)
    bend = np.vdot(steps, turns)
    if bend >= -0.6 * np.linalg.norm(steps) * np.linalg.norm(turns) or np.mean(turns**2) < 0.04:
        return None
    centre = points.mean(axis=0) - normals.mean(axis=0) * np.vdot(steps, steps) / bend
    return centre, float(np.linalg.norm(points - centre, axis=1).max())


def _surrounds(pieces: _Pieces, piece: int, hollow: tuple[Floats, float] | None) -> bool:
    """Whether a piece lies round another's hollow."""
    if hollow is None:
        return False
    centre, radius = hollow
    others = np.linalg.norm(pieces.graph.points[pieces.some(piece)] @ pieces.turn[:2].T - centre, axis=1)
    return bool(np.mean(others < 1.25 * radius + 2 * pieces.margin) > 0.8)


def _flush(pieces: _Pieces, a: int, b: int) -> bool:
    """Whether two pieces share a face, and would make a convex solid together."""
    (points, normals), (others, other_normals) = pieces.faces(a), pieces.faces(b)
    alike = normals @ other_normals.T > 0.98
    if not alike.any():
        return False
    # How far each piece's points stand out from the planes of the other's faces.
    ahead = normals @ others.T - np.vecdot(normals, points)[:, None]
    other_ahead = points @ other_normals.T - np.vecdot(other_normals, others)
    slack = 0.7 * pieces.margin + 0.03 * np.linalg.norm(points.mean(axis=0) - others.mean(axis=0))
    flush = alike & (np.abs(ahead - other_ahead) < 2 * slack)
    convex = max(np.mean(ahead > 2 * slack), np.mean(other_ahead > 3 * slack)) < 0.1
    shared = (flush.any(axis=0).mean() + flush.any(axis=1).mean()) / 2
    return bool(convex and shared > 0.5 and flush.sum() > 0.75 * alike.sum())


def _hidden_between(pieces: _Pieces, a: int, b: int) -> bool:
    """Whether some third piece hides the way from the middle of one piece to that of another."""
    points, numbers = pieces.graph.points[::5], pieces.numbers[::5]
    start, end = (pieces.graph.points[pieces.some(piece)].mean(axis=0) for piece in (a, b))
    way = np.linspace(start, end, 12)
    ranges, way_ranges = np.sqrt(np.vecdot(points, points)), np.sqrt(np.vecdot(way, way))
    cosines = (way / way_ranges[:, None]) @ points.T / ranges
    met = cosines.argmax(axis=1)
    seen = cosines.max(axis=1) > np.cos(3 * pieces.margin / way_ranges)
    own = (numbers[met] == a) | (numbers[met] == b)
    covered = seen & ~own & (ranges[met] < way_ranges)
    return bool(covered.any() and np.mean(covered | (seen & own)) > 0.9)


def _absorbed(pieces: _Pieces, support: Support) -> Numbers:
    """Join each piece to a larger one that it lies within, or is a part of. Pieces come in order of size."""
    sizes, table = pieces.sizes, support.scene == "table"
    low, high = pieces.low - pieces.margin, pieces.high + pieces.margin
    if not table:
        low[:, -1] = -1e9  # A leg belongs to the seat above it.
    inside, gaps = _count_inside(pieces.along, pieces.numbers, low, high, 3), pieces.gaps()
    touching = contacts(pieces.graph, pieces.numbers)
    owners = np.arange(len(sizes), dtype=np.int32)
    for piece in range(2, len(sizes)):
        around = 1 + int(np.argmax(inside[piece, 1:piece]))
        beside = 1 + int(np.argmax(touching[piece, 1:piece] - gaps[piece, 1:piece]))
        if inside[piece, around] > 0.8 and sizes[piece] < 0.5 * sizes[around]:
            owners[piece] = owners[around]
        elif table and gaps[piece, beside] < 3 * pieces.margin:
            floor = support.floor or 0
            if _is_part(pieces, piece, beside, touching[piece, beside] > 0, floor + 3 * support.noise):
                owners[piece] = owners[beside]
    return owners


def _is_part(pieces: _Pieces, piece: int, other: int, touches: bool, ground: float) -> bool:
    """Whether a piece is a rim, a handle or a head of the larger one beside it. `ground` is just above the plane."""
    size, bottom = pieces.sizes[piece], pieces.low[piece, -1]
    share = size / pieces.sizes[other]
    if touches and size < (_PART if share < 0.5 else 2 * SMALLEST["table"]):
        return True
    if size < _PART and share < 0.12 and bottom > ground:
        return True
    # Things are not stacked on a bulge. One blob that is held aloft by another is a part of it.
    bottoms, tops = pieces.low[[piece, other], -1], pieces.high[[piece, other], -1]
    aloft = bottoms.max() > (bottoms + tops).min() / 2
    return bool(touches and aloft and pieces.is_blob(piece) and pieces.is_blob(other))


def _are_objects(pieces: _Pieces, support: Support) -> np.ndarray:
    """An object rises clear of the plane's own noise, and on a table it is over the table."""
    tops, tall = pieces.high[:, -1], pieces.high[:, -1] - pieces.low[:, -1]
    clearance = np.bincount(pieces.numbers, support.clearance(pieces.graph.points)) / np.maximum(pieces.sizes, 1)
    keep = tall > 0.15 if support.floor is None else tops - support.floor > 1.6 * clearance
    if support.scene == "table":
        low, high = support.outline[:1] - 0.04, support.outline[1:] + 0.04
        # Sensors leave specks in mid-air beside an object's outline.
        keep &= (pieces.sizes > 2 * SMALLEST["table"]) | (tops - tall < (support.floor or 0) + 4 * clearance)
        return keep & (_count_inside(pieces.along, pieces.numbers, low, high, 3)[:, 0] > 0.3)
    if support.floor is not None:
        keep &= (pieces.low[:, -1] < support.floor + 1.2) & (tops > support.floor + 0.15)
    return keep

"""PCL's VoxelGrid filter, without its limit on the number of cells.

Cells are found by hashing. A slot holds a cell's number plus one; a cell's row holds its indices, sums and count.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from voxproof.geometry.cloud import Points
from voxproof.jit import kernel

type Array = NDArray[np.float64]
type Slots = NDArray[np.uint32]
# Points at a time. The table needs room only for the cells so far and this many more, which keeps it in the cache.
_CHUNK = 8192


@kernel
def _first_slot(a: float, b: float, c: float, slots: int) -> np.uint64:
    mixed = np.int64(a) * 0x1E3779B97F4A7C15 + np.int64(b) * 0x42B2AE3D27D4EB4F + np.int64(c) * 0x165667B19E3779F9
    return (np.uint64(mixed) >> np.uint64(32)) * np.uint64(slots) >> np.uint64(32)


@kernel
def _next_slot(slot: np.uint64, slots: int) -> np.uint64:
    return (slot + np.uint64(1)) & np.uint64(slots - 1)


@kernel
def _enter(cells: Array, slots: Slots) -> None:
    for cell in range(len(cells)):
        slot = _first_slot(cells[cell, 0], cells[cell, 1], cells[cell, 2], len(slots))
        while slots[slot]:
            slot = _next_slot(slot, len(slots))
        slots[slot] = cell + 1


@kernel
def _add(points: Points, leaf: float, origin: Array, cells: Array, slots: Slots, count: int) -> int:
    """Returns the new number of cells."""
    # A loop of its own is vectorised, and leaves the next one's unpredictable branches less to wait for.
    flat, indices, firsts = points.reshape(-1), np.empty((3, len(points))), np.empty(len(points), np.uint32)
    x0, y0, z0 = origin[0], origin[1], origin[2]
    for i in range(len(points)):
        a, b, c = (
            np.floor((flat[3 * i] - x0) / leaf),
            np.floor((flat[3 * i + 1] - y0) / leaf),
            np.floor((flat[3 * i + 2] - z0) / leaf),
        )
        indices[0, i], indices[1, i], indices[2, i], firsts[i] = a, b, c, _first_slot(a, b, c, len(slots))
    for i in range(len(points)):
        a, b, c, slot = indices[0, i], indices[1, i], indices[2, i], np.uint64(firsts[i])
        while True:
            if not slots[slot]:
                cell, count = np.uint32(count), count + 1
                slots[slot] = count
                cells[cell, 0], cells[cell, 1], cells[cell, 2] = a, b, c
                cells[cell, 3] = cells[cell, 4] = cells[cell, 5] = cells[cell, 6] = 0
                break
            cell = np.uint32(slots[slot] - 1)
            if (cells[cell, 0] == a) & (cells[cell, 1] == b) & (cells[cell, 2] == c):
                break
            slot = _next_slot(slot, len(slots))
        cells[cell, 3] += flat[3 * i] - x0
        cells[cell, 4] += flat[3 * i + 1] - y0
        cells[cell, 5] += flat[3 * i + 2] - z0
        cells[cell, 6] += 1
    return count


@kernel
def _centroids(cells: Array, origin: Array) -> Array:
    centroids = np.empty((len(cells), 3))
    for cell in range(len(cells)):
        for axis in range(3):
            centroids[cell, axis] = origin[axis] + cells[cell, 3 + axis] / cells[cell, 6]
    return centroids


def merge_filtered(clouds: Iterable[Points], leaf: float, origin: Array | None = None) -> Array:
    """`voxel_filter` of several clouds together, which never holds more than one of them."""
    origin = np.zeros(3) if origin is None else origin
    cells, slots, count = np.empty((0, 7)), np.empty(0, np.uint32), 0
    for points in (cloud[start : start + _CHUNK] for cloud in clouds for start in range(0, len(cloud), _CHUNK)):
        if count + len(points) > len(cells):
            room = 2 << (count + len(points)).bit_length()
            filled, cells, slots = cells[:count], np.empty((room, 7)), np.zeros(2 * room, np.uint32)
            cells[:count] = filled
            _enter(filled, slots)
        count = _add(np.ascontiguousarray(points), float(leaf), origin, cells, slots, count)
    return _centroids(cells[:count], origin)


def voxel_filter(points: Points, leaf: float, origin: Array | None = None) -> Array:
    """The centroid of the points in each cube of side `leaf`, in the order met. One cube has a corner at `origin`."""
    return merge_filtered([points], leaf, origin)

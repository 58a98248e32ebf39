"""PCL's VoxelGrid filter, without its limit on the number of cells."""

import math

import numba
import numpy as np
from numpy.typing import NDArray

from voxproof.io.geometry import Points


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _centroids(points: Points, leaf: float, origin: NDArray[np.float64]) -> NDArray[np.float64]:
    bits = int(math.log2(len(points))) + 2
    # Open addressing. A slot holds a cell's number plus one; a cell's row holds its indices, sums and count.
    slots = np.zeros(1 << bits, np.uint32)
    cells = np.empty((len(points), 7))
    count = 0
    for i in range(len(points)):
        x, y, z = points[i, 0] - origin[0], points[i, 1] - origin[1], points[i, 2] - origin[2]
        a, b, c = np.floor(x / leaf), np.floor(y / leaf), np.floor(z / leaf)
        mixed = (
            (np.int64(a) * 0x1E3779B97F4A7C15) + (np.int64(b) * 0x42B2AE3D27D4EB4F) + np.int64(c) * 0x165667B19E3779F9
        )
        slot = np.int64(np.uint64(mixed) >> np.uint64(64 - bits))
        while True:
            cell = int(np.int64(slots[slot])) - 1
            if cell < 0:
                cell, count = count, count + 1
                slots[slot] = count
                cells[cell, 0], cells[cell, 1], cells[cell, 2] = a, b, c
                cells[cell, 3] = cells[cell, 4] = cells[cell, 5] = cells[cell, 6] = 0
                break
            if cells[cell, 0] == a and cells[cell, 1] == b and cells[cell, 2] == c:
                break
            slot = (slot + 1) & (len(slots) - 1)
        cells[cell, 3] += x
        cells[cell, 4] += y
        cells[cell, 5] += z
        cells[cell, 6] += 1
    centroids = np.empty((count, 3))
    for cell in range(count):
        for axis in range(3):
            centroids[cell, axis] = origin[axis] + cells[cell, 3 + axis] / cells[cell, 6]
    return centroids


def voxel_filter(points: Points, leaf: float, origin: NDArray[np.float64] | None = None) -> NDArray[np.float64]:
    """The centroid of the points in each cube of side `leaf`, in the order met. One cube has a corner at `origin`."""
    return _centroids(points, float(leaf), np.zeros(3) if origin is None else origin)

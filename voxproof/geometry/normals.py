"""Surface normals, estimated from the points alone."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxproof.geometry.bounds import bounds
from voxproof.geometry.cloud import Points
from voxproof.jit import fast_kernel

# With √N / 2.5 cells along the longest side, a cell and its neighbours hold about 25 points of a typical object.
POINTS_ACROSS_CELL = 2.5
MOST_CELLS = 64


class Surface(NamedTuple):
    """`normals` have length 1 and either sign. `spacing` is about how far apart the points are."""

    normals: NDArray[np.float32]
    spacing: float


@fast_kernel
def _thinnest(xx: float, yy: float, zz: float, xy: float, xz: float, yz: float) -> tuple[float, float, float]:
    """A covariance matrix's least eigenvector, which is its adjugate's greatest: squaring that leaves only it."""
    ridge = 1e-6 * (xx + yy + zz) + 1e-9
    xx, yy, zz = xx + ridge, yy + ridge, zz + ridge
    a, b, c = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy
    d, e, f = xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz
    trace = a + b + c
    a, b, c, d, e, f = a / trace, b / trace, c / trace, d / trace, e / trace, f / trace
    for _ in range(4):
        a, b, c, d, e, f = (
            a * a + d * d + e * e,
            d * d + b * b + f * f,
            e * e + f * f + c * c,
            a * d + d * b + e * f,
            a * e + d * f + e * c,
            d * e + b * f + f * c,
        )
    x, y, z = (e, f, c) if c >= max(a, b) else (a, d, e) if a >= b else (d, b, f)
    length = math.sqrt(x * x + y * y + z * z)
    return x / length, y / length, z / length


@fast_kernel
def _cell_normals(points: Points, low: np.ndarray, cell: float, across: int) -> tuple[NDArray[np.float32], int]:
    """Each point's normal, and the number of filled cells. Row 0 of `sums` stands for every empty cell."""
    side = across + 3
    rows = np.zeros(side**3, np.int32)
    most = min(len(points), side**3) + 1
    sums, places, own = np.empty((most, 10)), np.empty(most, np.int32), np.empty(len(points), np.int32)
    sums[0], filled = 0, 0
    for i in range(len(points)):
        x, y, z = (points[i, 0] - low[0]) / cell, (points[i, 1] - low[1]) / cell, (points[i, 2] - low[2]) / cell
        place = ((int(z) + 1) * side + int(y) + 1) * side + int(x) + 1
        if not rows[place]:
            filled += 1
            rows[place], places[filled], sums[filled] = filled, place, 0
        row = own[i] = rows[place]
        for term, value in enumerate((1.0, x, y, z, x * x, y * y, z * z, x * y, x * z, y * z)):
            sums[row, term] += value
    cells = np.empty((filled + 1, 3), np.float32)
    for row in range(1, filled + 1):
        n = x = y = z = xx = yy = zz = xy = xz = yz = 0.0
        for line in range(9):
            start = places[row] + ((line // 3 - 1) * side + line % 3 - 1) * side
            for place in range(start - 1, start + 2):
                k = np.uint32(rows[np.uint32(place)])
                n, x, y, z, xx = n + sums[k, 0], x + sums[k, 1], y + sums[k, 2], z + sums[k, 3], xx + sums[k, 4]
                yy, zz, xy, xz, yz = yy + sums[k, 5], zz + sums[k, 6], xy + sums[k, 7], xz + sums[k, 8], yz + sums[k, 9]
        cells[row, 0], cells[row, 1], cells[row, 2] = _thinnest(
            xx - x * x / n, yy - y * y / n, zz - z * z / n, xy - x * y / n, xz - x * z / n, yz - y * z / n
        )
    normals = np.empty((len(points), 3), np.float32)
    for i in range(len(points)):
        for axis in range(3):
            normals[i, axis] = cells[own[i], axis]
    return normals, filled


def estimate_surface(points: Points) -> Surface:
    """A point's normal is that of the plane which best fits the points in its cell of a grid and the 26 round it."""
    low, high = bounds(points)
    across = min(math.ceil(math.sqrt(len(points)) / POINTS_ACROSS_CELL), MOST_CELLS)
    cell = (high - low).max() / across or 1.0
    normals, filled = _cell_normals(points, low, cell, across)
    return Surface(normals, cell * math.sqrt(filled / len(points)))

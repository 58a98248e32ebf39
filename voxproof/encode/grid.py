"""Voxel grids, indexed [z, y, x], with the origin at the cloud's minimum."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxproof.encode.base import Encoding, Tensor
from voxproof.encode.orientation import align
from voxproof.geometry.bounds import bounds
from voxproof.geometry.cloud import Points
from voxproof.io import as_points
from voxproof.jit import kernel, numpy_first
from voxproof.settings import require, require_choice

MAX_SIZE = 512
type Vector = NDArray[np.float64]
# Points at a time, so that their cells never leave the processor's cache.
_CHUNK = 4096


def _plain_counts(points: Points, origin: Vector, leaf: Vector, size: int) -> Tensor:
    counts = np.zeros(size**3, np.int64)
    for start in range(0, len(points), 8 * _CHUNK):
        part = points[start : start + 8 * _CHUNK]
        x, y, z = (((part[:, n] - origin[n]) / leaf[n]).clip(0, size - 1).astype(np.int32) for n in range(3))
        np.add.at(counts, (z * size + y) * size + x, 1)
    return counts.astype(np.float32)


@numpy_first(_plain_counts)
@kernel
def cell_counts(points: Points, origin: Vector, leaf: Vector, size: int) -> Tensor:
    """The points in each cell, as one flat array. A point's cell is floor((p - origin) / leaf), clamped to the grid."""
    flat, counts, cells = points.reshape(-1), np.zeros(size**3, np.int32), np.empty(_CHUNK, np.uint32)
    x0, y0, z0, dx, dy, dz, last = origin[0], origin[1], origin[2], leaf[0], leaf[1], leaf[2], size - 1.0
    for start in range(0, len(flat), 3 * _CHUNK):
        part = flat[start : start + 3 * _CHUNK]
        for i in range(len(part) // 3):
            x = np.floor(max(min((part[3 * i] - x0) / dx, last), 0.0))
            y = np.floor(max(min((part[3 * i + 1] - y0) / dy, last), 0.0))
            z = np.floor(max(min((part[3 * i + 2] - z0) / dz, last), 0.0))
            cells[i] = np.uint32((z * size + y) * size + x)
        for cell in cells[: len(part) // 3]:
            counts[cell] += 1
    return counts.astype(np.float32)


@kernel
def _area(points: Points, origin: Vector, leaf: Vector, size: int) -> Tensor:
    """A flat patch's area is the length of the vector of its three shadows' areas. Each shadow is 4 × 4 bits."""
    shadows = np.zeros((size**3, 3), np.uint16)
    last = 4 * size - 1
    for i in range(len(points)):
        x = min(int(4 * (points[i, 0] - origin[0]) / leaf[0]), last)
        y = min(int(4 * (points[i, 1] - origin[1]) / leaf[1]), last)
        z = min(int(4 * (points[i, 2] - origin[2]) / leaf[2]), last)
        cell = ((z >> 2) * size + (y >> 2)) * size + (x >> 2)
        shadows[cell, 0] |= 1 << (4 * (y & 3) + (z & 3))
        shadows[cell, 1] |= 1 << (4 * (x & 3) + (z & 3))
        shadows[cell, 2] |= 1 << (4 * (x & 3) + (y & 3))
    faces = leaf.min() / leaf
    grid = np.zeros(size**3, np.float32)
    for cell in range(size**3):
        squares = 0.0
        for axis in range(3):
            bits, lit = int(shadows[cell, axis]), 0
            while bits:
                bits, lit = bits & (bits - 1), lit + 1
            squares += (lit * faces[axis]) ** 2
        grid[cell] = np.sqrt(squares)
    return grid / grid.max()


OCCUPANCIES: dict[str, Callable[[Points, Vector, Vector, int], Tensor]] = {
    "binary": lambda *cells: np.minimum(cell_counts(*cells), 1),
    "density": lambda *cells: (counts := cell_counts(*cells)) / counts.max(),
    "area": _area,
}
GRIDS = ("adaptive", "fixed", "oriented")


def require_size(size: int) -> None:
    require(1 <= size <= MAX_SIZE, f"the grid size must be from 1 to {MAX_SIZE}, not {size}")


def cell_step(size: int) -> str:
    return f"A point's cell is floor((p - low) / leaf), at most {size - 1} on each axis. Arrays are indexed [z, y, x]."


class Grid(Encoding, frozen=True, tag="grid"):
    """The paper's grids. `adaptive` has a leaf for each axis; `fixed` has one, from the longest side.

    Args:
        grid: "adaptive", "fixed", or "oriented", which is adaptive after a turn about z to the estimated heading.
        occupancy: What a cell holds: "binary", "density" or "area".
        size: Cells along each side. The one array is (size, size, size), indexed [z, y, x].

    Example:
        `Grid(grid="fixed", occupancy="density", size=48).encode(points)`
    """

    grid: str = "adaptive"
    occupancy: str = "binary"
    size: int = 32

    def __post_init__(self) -> None:
        require_choice("grid", self.grid, GRIDS)
        require_choice("occupancy", self.occupancy, OCCUPANCIES)
        require_size(self.size)

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {"data": (self.size,) * 3}

    def encode(self, points: Points, rng: np.random.Generator | None = None) -> tuple[Tensor, ...]:
        if self.grid == "oriented":
            points = align(points)
        low, high = bounds(points)
        sides = (high - low).tolist()
        # Along an axis with no extent any leaf puts every point in the first cell.
        longest = max(sides) or 1.0
        leaf = np.array([(side if side and self.grid != "fixed" else longest) / self.size for side in sides])
        return (OCCUPANCIES[self.occupancy](points, low, leaf, self.size).reshape((self.size,) * 3),)

    def trace(self, points: Any, metres: Any, floor: Any) -> tuple[Any, ...] | None:
        if self.grid == "oriented" or self.occupancy == "area":
            return None
        offsets = points - points.min(axis=0)
        sides = np.maximum(offsets.max(axis=0) if self.grid == "adaptive" else offsets.max(), 1e-30)
        cells = np.minimum(np.floor(offsets * self.size / sides), self.size - 1).astype(np.int64)
        places = (cells * self.size ** np.arange(3)).sum(axis=1)
        counts = np.bincount(places, 0 * offsets[:, 0] + 1, self.size**3).reshape(*self.shapes["data"])
        return (np.minimum(counts, 1) if self.occupancy == "binary" else counts / counts.max(),)

    def steps(self) -> list[str]:
        side = "the box's longest side" if self.grid == "fixed" else "on each axis the box's side"
        values = {
            "binary": "A cell holds 1 if any point is in it, else 0.",
            "density": "A cell holds its count of points over the greatest count.",
            "area": "A cell holds the surface area in it over the greatest, as voxproof.encode.grid estimates it.",
        }
        return [
            *(["Turn the cloud as voxproof.encode.orientation.align does."] if self.grid == "oriented" else []),
            f"low is the bounding box's least corner, and leaf is {side} / {self.size}.",
            cell_step(self.size),
            values[self.occupancy],
        ]

    def shrunk(self) -> Self:
        return self.replace(size=12)


def voxelize(points: ArrayLike, grid: str = "adaptive", size: int = 32, occupancy: str = "binary") -> Tensor:
    """A cloud as a voxel grid, (size, size, size) and indexed [z, y, x], with values from 0 to 1.

    Args:
        points: An (N, 3) array or a `pcl.PointCloud`.
        grid: "adaptive", "fixed" or "oriented", as in `Grid`.
        size: Cells along each side.
        occupancy: "binary", "density" or "area".

    Example:
        `voxelize(points, size=64, occupancy="density")`
    """
    return Grid(grid=grid, occupancy=occupancy, size=size).encode(as_points(points))[0]

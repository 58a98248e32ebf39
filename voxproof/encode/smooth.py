"""A grid for real scans. Each point is spread over its eight nearest cells, in a box that outliers cannot stretch."""

from itertools import product
from typing import Any

import numpy as np

from voxproof.encode.base import Tensor
from voxproof.encode.sampled import SampledGrid
from voxproof.encode.squaring import SQUARING_STEPS, STRAIGHTENING_STEPS, squared, straightened
from voxproof.encode.surface import spread_places
from voxproof.geometry.bounds import inner_bounds
from voxproof.geometry.cloud import Points
from voxproof.geometry.motion import subsample
from voxproof.jit import kernel, numpy_first
from voxproof.settings import require

TRIM = 0.02
# The logarithm bends at the density of a wall of the grid with 1/32 of the points, so thin parts still show.
GAIN = 32


def _plain_spread(points: Points, low: np.ndarray, leaf: np.ndarray, size: int) -> Tensor:
    side, places = size + 2, (points - (low - leaf / 2)) * (1 / leaf)
    places = places[((places >= 0) & (places < size + 1)).all(axis=1)].T
    cells = places.astype(int)
    x, y, z = (np.stack([1 - share, share], axis=1) for share in (places - cells).astype(np.float32))
    steps = np.array(list(product((0, 1), repeat=3))) @ (side * side, side, 1)
    weights, padded = (y[:, None] * z[:, :, None])[..., None] * x[:, None, None], np.zeros(side**3, np.float32)
    np.add.at(padded, (((cells[2] * side + cells[1]) * side + cells[0])[:, None] + steps).ravel(), weights.ravel())
    return padded.reshape(side, side, side)[1:-1, 1:-1, 1:-1].copy()


@numpy_first(_plain_spread)
@kernel
def spread(points: Points, low: np.ndarray, leaf: np.ndarray, size: int) -> Tensor:
    """Each point's trilinear weights on the cell centres round it, summed. What falls outside the grid is lost."""
    side, (x0, y0, z0), (dx, dy, dz) = size + 2, low - leaf / 2, 1 / leaf
    padded = np.zeros(side**3, np.float32)
    for i in range(len(points)):
        u, v, w = (points[i, 0] - x0) * dx, (points[i, 1] - y0) * dy, (points[i, 2] - z0) * dz
        if min(u, v, w) >= 0 and max(u, v, w) < size + 1:
            x, y, z = int(u), int(v), int(w)
            right, back, up = np.float32(u - x), np.float32(v - y), np.float32(w - z)
            left, front, down = np.float32(1) - right, np.float32(1) - back, np.float32(1) - up
            first = (z * side + y) * side + x
            rows = ((0, front * down), (side, back * down), (side * side, front * up), (side * side + side, back * up))
            for row, area in rows:
                padded[np.uint64(first + row)] += area * left
                padded[np.uint64(first + row + 1)] += area * right
    return padded.reshape(side, side, side)[1:-1, 1:-1, 1:-1].copy()


def log_density(sample: Any, low: Any, sides: Any, size: int, fast: bool) -> Tensor:
    """(1, size, size, size) for the points (N, 3) in a box. Without `fast` it is NumPy that an export can trace."""
    if fast:
        weights = spread(sample, low, sides / size, size)
        weights *= np.float32(GAIN * size**2 / len(sample))
        return np.log1p(weights, out=weights)[None]
    places = (sample - low) * size / sides - 0.5
    cells = np.floor(places)[None] + np.array(list(product((0, 1), repeat=3)), np.float32)[:, None]
    shares = (1 - np.abs(places - cells)) * ((cells > -1) & (cells < size)).astype(np.float32)
    flat = (np.minimum(np.maximum(cells, 0), size - 1).astype(np.int64) * size ** np.arange(3)).sum(axis=2)
    weights = (shares[:, :, 0] * shares[:, :, 1] * shares[:, :, 2]).flattened()
    sums = np.bincount(flat.flattened(), weights, size**3).reshape(1, size, size, size)
    return np.log(1 + sums * (GAIN * size**2) / sample.rows().astype(np.float32))


class Smooth(SampledGrid, frozen=True, tag="smooth"):
    """Log density, and the box's shape. It depends on neither units nor, on average, the number of points.

    Args:
        size: Cells along each side. The arrays are `data`, (1, size, size, size), and `box`, (3,).
        points: How many of the points it draws.
        margin: Added to each side of the box, as a share of the longest.
        square: First turn the cloud so that its faces and edges lie along the axes, which takes out heading and tilt.
        straighten: The same by the least turn, which undoes turns of under 45° and keeps which way an object faces.

    Example:
        `Smooth(size=32).encode(points, numpy.random.default_rng(0))`
    """

    size: int = 24
    points: int = 4096
    margin: float = 0.2
    square: bool = False
    straighten: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.margin > 0, f"margin must be above 0, not {self.margin:g}")
        require(not (self.square and self.straighten), "choose one of square and straighten")

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {"data": (1, self.size, self.size, self.size), "box": (3,)}

    def encode(self, points: Points, rng: np.random.Generator) -> tuple[Tensor, ...]:
        sample = subsample(points, self.points, rng)
        if self.square or self.straighten:
            sample = (squared if self.square else straightened)(sample, rng)
        low, high = inner_bounds(sample, TRIM)
        # The margin also keeps a flat object's thickness, which is all noise, from being spread over the grid.
        sides = high - low + self.margin * ((high - low).max() or 1.0)
        grid = log_density(sample, (low + high - sides) / 2, sides, self.size, fast=True)
        return grid, np.log(sides / sides.max()).astype(np.float32)

    def trace(self, points: Any, metres: Any, floor: Any) -> tuple[Any, ...] | None:
        if self.square or self.straighten:
            return None
        sample = points.at_most(spread_places(self.points))
        count, ordered = sample.rows().astype(np.float32), np.sort(sample, axis=0)
        skipped = np.floor(count * TRIM).astype(np.int64)[None]
        low, high = ordered[skipped], ordered[-1 - skipped]
        sides = high - low + self.margin * np.maximum((high - low).max(), 1e-30)
        grid = log_density(sample, (low + high - sides) / 2, sides, self.size, fast=False)
        return grid, np.log(sides / sides.max())[0]

    def steps(self) -> list[str]:
        return [
            f"Draw {self.points} points without repeats, or take all if there are fewer. Call their number n.",
            *(SQUARING_STEPS if self.square else STRAIGHTENING_STEPS if self.straighten else ()),
            f"On each axis skip the floor({TRIM} n) least and greatest values. The rest span the inner box.",
            f"Widen each side of it, about its middle, by {self.margin:g} of its longest side.",
            f"Cut that box into {self.size} cells on each axis. Arrays are indexed [z, y, x].",
            "A point adds to each cell the product, over the axes, of max(0, 1 - its distance from the cell's centre "
            "in cells).",
            f"With a sum of c in a cell, data[0] is ln(1 + {GAIN * self.size**2} c / n).",
            "box is ln(side / longest side) of the widened box, for x, y and z.",
        ]

"""An adaptive grid without outliers. No recipe uses it, but users' nets and stored runs may."""

import numpy as np

from voxproof.encode.base import Tensor
from voxproof.encode.grid import cell_counts, cell_step
from voxproof.encode.sampled import SampledGrid
from voxproof.geometry.bounds import bounds, inner_bounds
from voxproof.geometry.cloud import Points
from voxproof.geometry.motion import subsample

TRIM = 0.02
FENCE = 0.35
THINNEST = 0.02


def without_outliers(points: Points) -> Points:
    """Drop what lies further outside the box of the middle 96 % than 35 % of that box's longest side."""
    low, high = inner_bounds(points, TRIM)
    margin = FENCE * (high - low).max()
    return points[((low - margin <= points) & (points <= high + margin)).all(axis=1)]


class Fitted(SampledGrid, frozen=True, tag="fitted"):
    """An adaptive grid of a sample of the points, with channels of occupancy and log density, and its box's shape."""

    size: int = 32
    points: int = 8192

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {"data": (2, self.size, self.size, self.size), "box": (3,)}

    def encode(self, points: Points, rng: np.random.Generator) -> tuple[Tensor, ...]:
        sample = without_outliers(subsample(points, self.points, rng))
        low, high = bounds(sample)
        longest = (high - low).max() or 1.0
        # A flat object's thickness is all noise, and must not be spread over the grid.
        sides = np.maximum(high - low, THINNEST * longest)
        counts = cell_counts(sample, (low + high - sides) / 2, sides / self.size, self.size)
        data = np.empty((2, len(counts)), np.float32)
        np.minimum(counts, 1, out=data[0])
        # 1 within the logarithm is the density of one wall of the box, if it held an eighth of the points.
        np.log1p(counts * np.float32(8 * self.size**2 / len(sample)), out=data[1])
        return data.reshape(self.shapes["data"]), np.log(sides / longest).astype(np.float32)

    def steps(self) -> list[str]:
        return [
            f"Draw {self.points} points without repeats, or take all if there are fewer.",
            f"On each axis skip the floor({TRIM} n) least and greatest of the n values. The rest span the inner box.",
            f"Drop each point that is, on any axis, over {FENCE} of the inner box's longest side outside it. m remain.",
            f"Take their bounding box, and widen any side about its middle to at least {THINNEST} of the longest.",
            f"low is that box's least corner, and leaf is its sides / {self.size}.",
            cell_step(self.size),
            f"With c points in a cell, data[0] is min(c, 1), and data[1] is ln(1 + {8 * self.size**2} c / m).",
            "box is ln(side / longest side) for x, y and z.",
        ]

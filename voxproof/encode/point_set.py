"""A fixed number of points in the unit sphere, as PointNet takes them."""

from typing import Any, Self

import numpy as np

from voxproof.encode.base import Encoding, Tensor
from voxproof.encode.surface import spread_places
from voxproof.geometry.cloud import Points
from voxproof.geometry.motion import subsample
from voxproof.geometry.unit_sphere import unit_sphere
from voxproof.settings import require

MAX_POINTS = 65_536


class PointSet(Encoding, frozen=True, tag="points"):
    """A random sample of the points, centred and scaled into the unit sphere. The one array is (3, 1, points).

    Args:
        points: How many. A cloud with too few repeats them, which changes no maximum.

    Example:
        `TorchDataset("clouds", encoding=PointSet(points=1024))`
    """

    points: int = 2048

    def __post_init__(self) -> None:
        require(1 <= self.points <= MAX_POINTS, f"points must be from 1 to {MAX_POINTS:,}, not {self.points}")

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {"data": (3, 1, self.points)}

    @property
    def most_points(self) -> int:
        return self.points

    def encode(self, points: Points, rng: np.random.Generator) -> tuple[Tensor, ...]:
        fitted = np.resize(unit_sphere(subsample(points, self.points, rng)), (self.points, 3))
        return (fitted.T.astype(np.float32, order="C")[:, None, :],)

    def trace(self, points: Any, metres: Any, floor: Any) -> tuple[Any, ...]:
        sample = points.at_most(spread_places(self.points))
        sample = sample - sample.mean(axis=0)
        sample = sample / np.sqrt(np.maximum((sample * sample).sum(axis=1).max(), 1e-30))
        return (sample.at_places(np.arange(self.points) / self.points).T[:, None],)

    def steps(self) -> list[str]:
        return [
            f"Draw {self.points} points without repeats, or take all if there are fewer.",
            "Subtract their mean, and divide by the greatest distance from it.",
            f"Repeat them in order to make {self.points}. The array is indexed [axis, 0, point].",
        ]

    def shrunk(self) -> Self:
        return self.replace(points=32)

"""What the grids that are made from a random sample of the points have in common."""

from typing import Self

from voxproof.encode.base import Encoding
from voxproof.encode.grid import require_size
from voxproof.settings import require


class SampledGrid(Encoding, frozen=True):
    """`size`³ cells, filled from at most `points` of the cloud's points."""

    size: int
    points: int

    def __post_init__(self) -> None:
        require_size(self.size)
        require(self.points >= 1, f"points must be at least 1, not {self.points}")

    @property
    def most_points(self) -> int:
        return self.points

    def shrunk(self) -> Self:
        return self.replace(size=12)

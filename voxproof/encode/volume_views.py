"""A grid and views of the same object, for a net with a branch for each."""

from typing import Self

import numpy as np

from voxproof.encode.base import Encoding, Tensor
from voxproof.encode.smooth import Smooth
from voxproof.encode.views import Views
from voxproof.geometry.cloud import Points
from voxproof.settings import require


class VolumeViews(Encoding, frozen=True, tag="volume-views"):
    """The arrays of `volume`, and then those of `views`. It knows nothing of an object's real size.

    Example:
        `VolumeViews(views=Views(modalities="nd", azimuths=12))`
    """

    volume: Smooth = Smooth(points=8192)
    views: Views = Views(modalities="nd", azimuths=6)

    def __post_init__(self) -> None:
        require(not (self.views.units or self.views.drawn), "views beside a volume take neither `units` nor `drawn`")

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return self.volume.shapes | self.views.shapes

    @property
    def most_points(self) -> int:
        return max(self.volume.points, self.views.points)

    def encode(self, points: Points, rng: np.random.Generator) -> tuple[Tensor, ...]:
        return *self.volume.encode(points, rng), *self.views.encode(points, rng)

    def steps(self) -> list[str]:
        again = f"For {' and '.join(self.views.shapes)}, start again from the whole cloud."
        return [*self.volume.steps(), again, *self.views.steps()]

    def shrunk(self) -> Self:
        return self.replace(volume=self.volume.shrunk(), views=self.views.shrunk())

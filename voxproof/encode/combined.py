"""Several encodings of the same cloud, for a net with a branch for each."""

from typing import Self

import numpy as np

from voxproof.encode.base import Encoding, Tensor
from voxproof.encode.patches import Patches
from voxproof.encode.smooth import Smooth
from voxproof.encode.views import Views
from voxproof.geometry.cloud import Points
from voxproof.geometry.motion import subsample
from voxproof.settings import require


class Combined(Encoding, frozen=True, tag="combined"):
    """The arrays of each of `parts` in turn, with the part's number after their names. It ignores real size.

    Args:
        parts: Smooth grids, patches and views.

    Example:
        `Combined(parts=(Smooth(), Views(modalities="nd", azimuths=6)))`
    """

    parts: tuple[Smooth | Patches | Views, ...] = (Smooth(points=8192), Views(modalities="nd", azimuths=6))

    def __post_init__(self) -> None:
        require(self.parts, "a combined encoding needs at least one part")
        require(not any(part.metric_units for part in self.parts), "the parts of a combined encoding take no `units`")

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {f"{name}{n}": shape for n, part in enumerate(self.parts, 1) for name, shape in part.shapes.items()}

    @property
    def most_points(self) -> int:
        return max(part.most_points for part in self.parts)

    def encode(self, points: Points, rng: np.random.Generator) -> tuple[Tensor, ...]:
        sample = subsample(points, self.most_points, rng)
        return tuple(array for part in self.parts for array in part.encode(sample, rng))

    def for_testing(self) -> Self:
        return self.replace(parts=tuple(part.for_testing() for part in self.parts))

    def steps(self) -> list[str]:
        steps = [f"Draw {self.most_points} points without repeats, or take all if there are fewer."]
        for number, part in enumerate(self.parts, 1):
            steps += [f"For the arrays whose names end in {number}, start from those points.", *part.steps()]
        return steps

    def shrunk(self) -> Self:
        return self.replace(parts=tuple(part.shrunk() for part in self.parts))

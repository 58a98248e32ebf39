"""A suspect for PointNet's published collapse: an input script that never fills the rows of occluded points."""

import numpy as np

from voxproof.corrupt import occlude
from voxproof.encode import PointSet, Tensor
from voxproof.geometry.motion import subsample
from voxproof.io import Points


class UnfilledPointSet(PointSet, frozen=True, tag="unfilled"):
    """Occludes after sampling, and leaves the missing rows as unset memory may be.

    `leftover` is "zeros", as in fresh memory, or "stale": coordinates in file units, as in memory used before.
    """

    occlusion: float = 0
    leftover: str = "zeros"

    def encode(self, points: Points, rng: np.random.Generator) -> tuple[Tensor, ...]:
        sample = subsample(points, self.points, rng)
        kept = occlude(sample, self.occlusion, rng)
        (rows,) = super().encode(kept, rng)
        missing = slice(self.points - (len(sample) - len(kept)), None)
        rows[:, 0, missing] = 0 if self.leftover == "zeros" else sample[len(kept) :].T
        return (rows,)

"""Random changes to training objects."""

import numpy as np

from voxproof.corrupt import add_relative_noise, occlude
from voxproof.corrupt.reshaping import warped
from voxproof.corrupt.view import sensor_view
from voxproof.geometry.bounds import bounds
from voxproof.geometry.cloud import Points
from voxproof.geometry.motion import rotation, subsample, transform
from voxproof.settings import Settings, require


class Augment(Settings, frozen=True, omit_defaults=True):
    """Each number is the most that an object gets. Half the objects are occluded, and half get noise.

    `views` is the share that become a single sensor view, with up to `view_tilt`; a third of those are cluttered.
    With `thin_to`, a quarter of the objects are thinned to as few points as that. Half are bent by up to `warp`
    degrees. Half swap a share of up to `mix` for a piece of another object, and their targets are mixed to match.
    """

    mirror: bool = False
    stretch: float = 0
    yaw: float = 0
    tilt: float = 0
    occlusion: float = 0
    noise: float = 0
    thin_to: int = 0
    views: float = 0
    view_tilt: float = 0
    warp: float = 0
    mix: float = 0

    def __post_init__(self) -> None:
        require(min(self.to_dict().values(), default=0) >= 0, "augment takes no negative numbers")
        require(self.views <= 1, f"augment's views is a share from 0 to 1, not {self.views:g}")
        require(self.mix < 1, f"augment's mix is a share from 0 to under 1, not {self.mix:g}")
        require(self.occlusion < 100, f"augment's occlusion must be under 100, not {self.occlusion:g}")

    def _posed(self, points: Points, rng: np.random.Generator) -> Points:
        if not (self.mirror or self.stretch or self.yaw or self.tilt):
            return points
        scales = (1 + self.stretch) ** rng.uniform(-1, 1, 3)
        if self.mirror and rng.random() < 0.5:
            scales[0] *= -1
        yaw, pitch, roll = rng.uniform(-1, 1, 3) * (self.yaw, self.tilt, self.tilt)
        matrix = rotation(1, roll) @ rotation(0, pitch) @ rotation(2, yaw) * scales
        return transform(points, matrix, bounds(points)[0])

    def apply(self, points: Points, rng: np.random.Generator, most_points: int | None = None) -> Points:
        """`most_points` is how many the encoding will look at, which saves working on the rest."""
        if self == Augment():
            return points
        if self.views and rng.random() < self.views:
            # A view brings its own heading and tilt, and needs the object upright and dense.
            upright = self.replace(yaw=0, tilt=0)._posed(points, rng)
            points = sensor_view(upright, self.view_tilt, rng, clutter=rng.random() < 1 / 3)
        else:
            points = self._posed(subsample(points, 2 * (most_points or len(points)), rng), rng)
            if self.warp and rng.random() < 0.5:
                points = warped(points, self.warp, rng)
            if self.occlusion and rng.random() < 0.5:
                points = occlude(points, rng.uniform(0, self.occlusion), rng)
        if self.thin_to and len(points) > self.thin_to and rng.random() < 0.25:
            points = subsample(points, int(self.thin_to * (len(points) / self.thin_to) ** rng.random()), rng)
        if self.noise and rng.random() < 0.5:
            # Squaring favours mild noise, which is what sensors mostly give.
            percent = self.noise * rng.random() ** 2
            points = add_relative_noise(points, percent, rng, "xyz" if rng.random() < 0.7 else "z")
        return points

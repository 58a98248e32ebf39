"""Random changes to training objects."""

import numpy as np

from voxproof.corrupt import add_relative_noise, occlude
from voxproof.io.geometry import Points
from voxproof.scan.bounds import bounds
from voxproof.scan.motion import rotation, transform
from voxproof.settings import Settings, require


class Augment(Settings, frozen=True, omit_defaults=True):
    """Each number is the most that an object gets. Half the objects are occluded, and half get noise."""

    mirror: bool = False
    stretch: float = 0
    yaw: float = 0
    tilt: float = 0
    occlusion: float = 0
    noise: float = 0

    def __post_init__(self) -> None:
        require(min(self.stretch, self.yaw, self.tilt, self.occlusion, self.noise) >= 0, "augment takes no negatives")
        require(self.occlusion < 100, f"augment's occlusion must be under 100, not {self.occlusion:g}")

    def apply(self, points: Points, rng: np.random.Generator) -> Points:
        if self.mirror or self.stretch or self.yaw or self.tilt:
            scales = (1 + self.stretch) ** rng.uniform(-1, 1, 3)
            if self.mirror and rng.random() < 0.5:
                scales[0] *= -1
            yaw, pitch, roll = rng.uniform(-1, 1, 3) * (self.yaw, self.tilt, self.tilt)
            matrix = rotation(1, roll) @ rotation(0, pitch) @ rotation(2, yaw) * scales
            points = transform(points, matrix, bounds(points)[0])
        if self.occlusion and rng.random() < 0.5:
            points = occlude(points, rng.uniform(0, self.occlusion), rng)
        if self.noise and rng.random() < 0.5:
            # Squaring favours mild noise, which is what sensors mostly give.
            points = add_relative_noise(
                points, self.noise * rng.random() ** 2, rng, "xyz" if rng.random() < 0.7 else "z"
            )
        return points

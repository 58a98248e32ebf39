"""Objects that do not stand as they did in training."""

import numpy as np

from voxproof.io.geometry import Points
from voxproof.scan.bounds import bounds
from voxproof.scan.motion import rotation, transform


def turn(points: Points, degrees: float, rng: np.random.Generator) -> Points:
    """Turn about the vertical through the box's centre by up to `degrees` either way. 180 is any heading."""
    low, high = bounds(points)
    centre = (low + high) / 2
    turned = transform(points, rotation(2, rng.uniform(-degrees, degrees)), centre)
    return turned + centre.astype(points.dtype)

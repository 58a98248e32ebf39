"""Objects that stand or measure otherwise than in their files. Each stays about where it was."""

import numpy as np

from voxproof.geometry.bounds import bounds
from voxproof.geometry.cloud import Points
from voxproof.geometry.motion import any_rotation, rotation, transform


def _about(points: Points, matrix: np.ndarray, height: float = 0.5) -> Points:
    """`matrix` applied about the point of the box's vertical axis at this share of its height."""
    low, high = bounds(points)
    fixed = (low + high) / 2 if height == 0.5 else low + (high - low) * (0.5, 0.5, height)
    return transform(points, matrix, fixed, fixed)


def turn(points: Points, degrees: float, rng: np.random.Generator) -> Points:
    """Turn about the vertical through the box's centre by up to `degrees` either way. 180 is any heading."""
    return _about(points, rotation(2, rng.uniform(-degrees, degrees)))


def tilt(points: Points, degrees: float, rng: np.random.Generator) -> Points:
    """Turn about x and about y, each by up to `degrees` either way."""
    pitch, roll = rng.uniform(-degrees, degrees, 2)
    return _about(points, rotation(1, roll) @ rotation(0, pitch))


def topple(points: Points, degrees: float, rng: np.random.Generator) -> Points:
    """Tip over to a random side, by `degrees` to 180."""
    return _about(points, rotation(0, rng.uniform(degrees, 180)) @ rotation(2, 90 * int(rng.integers(4))))


def tumble(points: Points, percent: float, rng: np.random.Generator) -> Points:
    """Turn this share of the objects to any orientation at all."""
    return _about(points, any_rotation(rng)) if 100 * rng.random() < percent else points


def mirror(points: Points, percent: float, rng: np.random.Generator) -> Points:
    """Mirror this share of the objects in x."""
    return _about(points, np.diag([-1.0, 1, 1])) if 100 * rng.random() < percent else points


def stretch(points: Points, most: float, rng: np.random.Generator) -> Points:
    """Scale each axis by its own factor, from 1 / (1 + `most`) to 1 + `most`. The lowest point keeps its height."""
    return _about(points, np.diag((1 + most) ** rng.uniform(-1, 1, 3)), height=0)

"""A whole object as a hand-held depth camera sees it in a furnished room."""

import math
from copy import replace

import numpy as np

from voxproof.geometry.bounds import bounds
from voxproof.geometry.cloud import Cloud, Points
from voxproof.geometry.motion import rotation, transform
from voxproof.geometry.units import METRES
from voxproof.scan.capture import SimulatedCamera, capture
from voxproof.scan.sensor import point_spacing

_CAMERA = SimulatedCamera()
_LEVEL_VIEW = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])
_UNKNOWN_METRES = (0.7, 2.0)
_EYE_METRES = (1.05, 1.5)
_DISTANCE_METRES = (1.1, 4.0)
_PITCH = (5, 28)
_FEWEST_PIXELS = 2500
_TRIES = 8
# At full clutter: how often a thing of a small radius is one of a group, and how often a table hides its lower part.
_SMALL_METRES, _GROUPED, _IN_A_ROW, _SCREENED = 0.55, 0.5, 0.2, 0.2


def _group(points: Points, turn: np.ndarray, sides: np.ndarray, rng: np.random.Generator) -> Points:
    """With a copy or two beside it. A segmenter merges small things of one kind that touch, such as chairs."""
    if rng.random() < _IN_A_ROW:
        return np.concatenate([points, points + np.float32(turn[:, 0] * sides[0] * rng.uniform(1, 1.2))])
    members, place = [points], np.zeros(3)
    for _ in range(rng.integers(1, 3)):
        place = place + rotation(2, rng.uniform(0, 360))[:, 0] * sides.max() * rng.uniform(1, 1.6)
        heading = rotation(2, 90 * rng.integers(4) + rng.normal(0, 15))
        members.append(transform(points, heading, -heading.T @ place).astype(np.float32, copy=False))
    return np.concatenate(members)


def room_view(cloud: Cloud, clutter: float, rng: np.random.Generator) -> Cloud:
    """A view from eye height and 1 to 4 m away, with the object anywhere in the image or partly outside it.

    `clutter` is in percent: at 100, as much is hidden as in a room in use. The object has its own size if its units are
    known, and else a random one. The result keeps the cloud's units and floor, and has any heading.
    """
    low, high = bounds(cloud.points)
    if not (longest := (high - low).max()):
        return cloud
    scale = METRES[cloud.units] if cloud.units else rng.uniform(*_UNKNOWN_METRES) / longest
    base = np.array([*(low + high)[:2] / 2, low[2] if cloud.floor is None else cloud.floor])
    turn = rotation(2, rng.uniform(0, 360))
    scene = transform(cloud.points, turn * scale, base).astype(np.float32, copy=False)
    spacing, radius = point_spacing(cloud.points) * scale, math.hypot(*(high - low)[:2]) * scale / 2
    if radius < _SMALL_METRES and rng.random() < _GROUPED * clutter / 100:
        scene = _group(scene, turn, (high - low)[:2] * scale, rng)
    for _ in range(_TRIES):
        distance = max(math.exp(rng.uniform(*np.log(_DISTANCE_METRES))), radius + 0.2)
        aside = _CAMERA.field_of_view / 2 + math.degrees(math.atan(radius / distance)) / 2
        axes = _LEVEL_VIEW @ rotation(0, rng.uniform(*_PITCH)) @ rotation(2, rng.uniform(-aside, aside))
        eye = np.array([0, -distance, rng.uniform(*_EYE_METRES)])
        shown = rng.uniform(0.25, 0.6) if rng.random() < _SCREENED * clutter / 100 else 1
        view, pixels = capture(scene, spacing, axes, eye, _CAMERA, clutter / 100, rng, shown)
        if pixels >= _FEWEST_PIXELS:
            points = transform(view, rotation(2, rng.uniform(0, 360)) / scale, np.zeros(3))
            return replace(cloud, points=points, floor=None if cloud.floor is None else 0.0)
    return cloud

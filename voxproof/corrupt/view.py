"""An object as a depth sensor and a segmenter would hand it over: one side of it, or several sides fused."""

import math

import numpy as np

from voxproof.geometry.bounds import bounds, longest_side
from voxproof.geometry.cloud import Points
from voxproof.geometry.motion import rotation, transform
from voxproof.geometry.voxel_filter import voxel_filter
from voxproof.scan.sensor import Sensor, depth_view

_SENSOR = Sensor()
_METRES = (0.6, 2.0)
_ELEVATIONS = (5, 45)
_MOST_HIDDEN = 0.3
_POSE_DEGREES, _POSE_METRES = 0.5, 0.004
_FUSED_METRES = 0.01


def _surroundings(half: np.ndarray, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """At even odds each: a patch of floor, and the shell of some small thing that stands beside the object."""
    extras = []
    if rng.random() < 0.5:
        middle, reach = rng.uniform(-0.6, 0.6, 2) * half[:2], rng.uniform(0.3, 0.8, 2) * half[:2]
        patch = middle + rng.uniform(-1, 1, (count // 8, 2)) * reach
        extras.append(np.column_stack([patch, np.full(len(patch), -half[2])]))
    if rng.random() < 0.5:
        radii, heading = rng.uniform(0.05, 0.2, 3) * half.max(), rng.uniform(0, 2 * math.pi)
        side = np.array([math.cos(heading), math.sin(heading)])
        shell = rng.normal(size=(count // 40, 3))
        centre = np.append(side / np.abs(side).max() * (half[:2] + radii[:2]), radii[2] - half[2])
        extras.append(centre + shell / np.linalg.norm(shell, axis=1, keepdims=True) * radii)
    return extras


def _behind_occluder(view: Points, rng: np.random.Generator) -> Points:
    """Without a disc of the image."""
    pixels = view[:, :2] / view[:, 2:]
    distances = np.linalg.norm(pixels - pixels[rng.integers(len(view))], axis=1)
    return view[distances >= np.quantile(distances, rng.uniform(0, _MOST_HIDDEN))]


def _life_size(points: Points, rng: np.random.Generator) -> tuple[Points, np.ndarray, float]:
    """The object round the origin at a random real size, half its box's sides, and the scale that took it there."""
    low, high = bounds(points)
    scale = rng.uniform(*_METRES) / (high - low).max()
    return transform(points, np.eye(3) * scale, (low + high) / 2), (high - low) * scale / 2, scale


def _eye(half: np.ndarray, heading: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    elevation = rng.uniform(*_ELEVATIONS)
    distance = np.linalg.norm(half) / math.sin(math.radians(_SENSOR.field_of_view) / 2) * rng.uniform(1, 1.3)
    return heading @ rotation(0, -elevation) @ (0, -distance, 0)


def sensor_view(points: Points, tilt: float, rng: np.random.Generator, clutter: bool = False) -> Points:
    """A view from any azimuth and 5° to 45° above, in the cloud's units and round the origin.

    The object is taken to be 0.6 to 2 m long, and to fill most of the image. The result has z up to within `tilt`
    degrees, and any heading. `clutter` adds an occluder, leftover floor and a neighbouring object.
    """
    if not longest_side(points):
        return points
    scene, half, scale = _life_size(points, rng)
    heading = rotation(2, rng.uniform(0, 360))
    eye = _eye(half, heading, rng)
    # A camera that looks down and is taken to be level leans the object toward itself.
    lean = rotation(1, tilt * rng.uniform(-0.25, 0.25)) @ rotation(0, tilt * rng.random())
    yaw = rotation(2, rng.uniform(0, 360))
    if clutter:
        scene = np.concatenate([scene, *_surroundings(half, len(points), rng)], dtype=scene.dtype)
    view, camera = depth_view(scene, eye, _SENSOR, rng)
    if not len(view):
        return points
    if clutter:
        view = _behind_occluder(view, rng)
    upright = yaw @ lean @ heading.T @ camera.rotation.T / scale
    return transform(view, upright, np.array([0, 0, np.linalg.norm(eye)])).astype(np.float32)


def reconstruction(points: Points, views: float, rng: np.random.Generator) -> Points:
    """`views` sensor views from all round, each a little out of place, fused into 1 cm voxels.

    The result is upright, at any heading, in the cloud's units and round the origin.
    """
    if not (views and longest_side(points)):
        return points
    scene, half, scale = _life_size(points, rng)
    seen = []
    for azimuth in rng.uniform(0, 360) + np.linspace(0, 360, int(views), endpoint=False):
        eye = _eye(half, rotation(2, azimuth), rng)
        view, camera = depth_view(scene, eye, _SENSOR, rng)
        origin = np.array([0, 0, np.linalg.norm(eye)]) + rng.normal(0, _POSE_METRES, 3)
        seen.append(transform(view, rotation(2, rng.normal(0, _POSE_DEGREES)) @ camera.rotation.T, origin))
    if not len(fused := np.concatenate(seen)):
        return points
    upright = rotation(2, rng.uniform(0, 360)) / scale
    return transform(voxel_filter(fused, _FUSED_METRES), upright, np.zeros(3)).astype(np.float32)


def mixed_view(points: Points, tilt: float, rng: np.random.Generator) -> Points:
    """A view that is cluttered for one object in three."""
    return sensor_view(points, tilt, rng, clutter=rng.random() < 1 / 3)

"""Pinhole cameras. Their frame is a depth sensor's: x right, y down, z along the view."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray


def facing_origin(eye: Sequence[float]) -> NDArray[np.float64]:
    """A camera's axes, with the world's z upward in its image; seen from straight above or below, y."""
    distance = math.sqrt(sum(part * part for part in eye))
    x, y, z = (-part / distance for part in eye)
    a, b, c = (y, -x, 0.0) if abs(z) < 0.9999 else (-z, 0.0, x)
    length = math.sqrt(a * a + b * b + c * c)
    a, b, c = a / length, b / length, c / length
    return np.array([[a, b, c], [y * c - z * b, z * a - x * c, x * b - y * a], [x, y, z]])


@dataclass(frozen=True)
class Camera:
    """The rows of `rotation` are the camera's axes in the world. `focal` is in pixels."""

    eye: NDArray[np.float64]
    rotation: NDArray[np.float64]
    focal: float
    resolution: int

    @classmethod
    def facing_origin(cls, eye: NDArray[np.float64], resolution: int, field_of_view: float) -> Camera:
        """A square image."""
        focal = resolution / 2 / math.tan(math.radians(field_of_view) / 2)
        return cls(eye, facing_origin(eye.tolist()), focal, resolution)

    def rays(self) -> NDArray[np.float64]:
        """The world direction through each pixel's centre, row by row, scaled to a depth of 1."""
        steps = (np.arange(self.resolution) - (self.resolution - 1) / 2) / self.focal
        x, y = np.meshgrid(steps, steps)
        return np.stack([x.ravel(), y.ravel(), np.ones(x.size)], axis=1) @ self.rotation


def tessellated_sphere() -> NDArray[np.float64]:
    """The 42 vertices of a once-subdivided icosahedron, on the unit sphere."""
    golden = (1 + math.sqrt(5)) / 2
    corners = [np.roll((0, a, b * golden), shift) for shift in range(3) for a in (1, -1) for b in (1, -1)]
    middles = [a + b for a, b in itertools.combinations(corners, 2) if np.linalg.norm(a - b) < 2.01]
    vertices = np.array(corners + middles)
    return vertices / np.linalg.norm(vertices, axis=1, keepdims=True)


@cache
def sphere_cameras(resolution: int = 256, field_of_view: float = 57) -> tuple[Camera, ...]:
    return tuple(Camera.facing_origin(eye, resolution, field_of_view) for eye in tessellated_sphere())

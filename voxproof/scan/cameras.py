"""Pinhole cameras. Their frame is a depth sensor's: x right, y down, z along the view."""

import itertools
import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Camera:
    """The rows of `rotation` are the camera's axes in the world. `focal` is in pixels."""

    eye: NDArray[np.float64]
    rotation: NDArray[np.float64]
    focal: float
    resolution: int

    @classmethod
    def facing_origin(cls, eye: NDArray[np.float64], resolution: int, field_of_view: float) -> "Camera":
        """A square image, with the world's z upward in it; seen from straight above or below, y."""
        forward = -eye / np.linalg.norm(eye)
        right = np.cross(forward, (0, 0, 1) if abs(forward[2]) < 0.9999 else (0, 1, 0))
        right = right / np.linalg.norm(right)
        focal = resolution / 2 / math.tan(math.radians(field_of_view) / 2)
        return cls(eye, np.stack([right, np.cross(forward, right), forward]), focal, resolution)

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

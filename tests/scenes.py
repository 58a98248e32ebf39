"""Depth images of boxes and cylinders on a plane, cast exactly, so that every answer is known."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from voxproof.segment import DepthCamera, Frame

CAMERA = DepthCamera(525, 525, 319.5, 239.5)
SMALL_CAMERA = DepthCamera(262.5, 262.5, 159.5, 119.5)


@dataclass
class Solid:
    """A box, or an upright cylinder of diameter `size[0]`. `at` is the middle of its base, and z is up."""

    number: int
    at: tuple
    size: tuple
    heading: float = 0
    round: bool = False

    def depths(self, eye, rays):
        turn = Rotation.from_euler("z", self.heading, degrees=True).as_matrix()
        half = np.array(self.size) / 2
        start, rays = (eye - self.at - (0, 0, half[2])) @ turn, rays @ turn
        with np.errstate(all="ignore"):
            near, far = np.sort([(-half - start) / rays, (half - start) / rays], axis=0)
            enter, leave = near.max(axis=-1), far.min(axis=-1)
            if self.round:
                a, b = (rays[..., :2] ** 2).sum(axis=-1), rays[..., :2] @ start[:2]
                root = np.sqrt(b * b - a * (start[:2] @ start[:2] - half[0] ** 2))
                enter, leave = np.maximum(enter, (-b - root) / a), np.minimum(leave, (root - b) / a)
        return np.where((enter < leave) & (enter > 0), enter, np.inf)


@dataclass
class View:
    depth: np.ndarray
    mask: np.ndarray
    camera: DepthCamera
    turn: np.ndarray
    eye: np.ndarray

    @property
    def up(self):
        return self.turn[2]

    @property
    def frame(self):
        return Frame.from_depth(self.depth, self.camera)

    @property
    def cloud(self):
        """Organised, in metres, with zeros where nothing was measured."""
        rows, columns = np.indices(self.depth.shape)
        z, camera = self.depth / 1000, self.camera
        points = [(columns - camera.cx) / camera.fx * z, (rows - camera.cy) / camera.fy * z, z]
        return np.stack(points, axis=-1).astype(np.float32)

    def in_camera(self, point):
        return (point - self.eye) @ self.turn


def look(solids, pitch=45, roll=0, distance=0.8, target=0.0, noise=0.0008, ground=0.0, camera=SMALL_CAMERA, seed=0):
    """A view of the point `target` above the origin, from `pitch` degrees above it. Depth is in millimetres."""
    turn = Rotation.from_euler("XZ", (-90 - pitch, roll), degrees=True).as_matrix()
    eye = (0, 0, target) - distance * turn[:, 2]
    rows, columns = np.indices((round(2 * camera.cy + 1), round(2 * camera.cx + 1)))
    rays = np.stack([(columns - camera.cx) / camera.fx, (rows - camera.cy) / camera.fy, np.ones(rows.shape)], -1)
    rays = rays @ turn.T
    plane = np.where(rays[..., 2] < -1e-6, (ground - eye[2]) / np.minimum(rays[..., 2], -1e-6), np.inf)
    depths = np.stack([plane, *(solid.depths(eye, rays) for solid in solids)])
    depth = np.where(depths.min(axis=0) < 8, depths.min(axis=0), 0)
    mask = np.array([0, *(solid.number for solid in solids)])[depths.argmin(axis=0)] * (depth > 0)
    depth += noise * depth**2 * np.random.default_rng(seed).standard_normal(depth.shape)
    return View(np.round(depth * 1000).astype(np.uint16), mask.astype(np.uint8), camera, turn, eye)


def chair(number, x, y):
    legs = [Solid(number, (x + a, y + b, 0), (0.05, 0.05, 0.42)) for a in (-0.2, 0.2) for b in (-0.2, 0.2)]
    seat, back = Solid(number, (x, y, 0.42), (0.45, 0.45, 0.05)), Solid(number, (x, y + 0.2, 0.47), (0.45, 0.05, 0.45))
    return [*legs, seat, back]


THREE = [
    Solid(1, (-0.2, 0, 0), (0.16, 0.08, 0.1), 30),
    Solid(2, (0.02, 0.1, 0), (0.09, 0.09, 0.14), round=True),
    Solid(3, (0.2, -0.05, 0), (0.1, 0.06, 0.05), -20),
]
ROOM = [
    *chair(1, -0.7, 0),
    Solid(2, (0.6, 0.3, 0), (0.9, 0.5, 0.8), 15),
    Solid(0, (0, 1.3, 0), (9, 0.1, 3)),
    Solid(0, (-1.6, 0, 0), (0.1, 9, 3)),
]


def overlaps(found, true):
    """Each true object's best intersection over union with a found one."""
    return [
        max(np.sum((found == b) & (true == a)) / np.sum((found == b) | (true == a)) for b in np.unique(found) if b)
        for a in np.unique(true)
        if a
    ]


def degrees_between(a, b):
    return np.degrees(np.arccos(np.clip(np.dot(a, b), -1, 1)))

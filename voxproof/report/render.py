"""Pictures of meshes, clouds and grids. Each becomes a depth image first, so that shading costs the same for any."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from matplotlib import colormaps
from numpy.typing import NDArray
from PIL import Image

from voxproof.encode import Tensor
from voxproof.geometry.bounds import bounds
from voxproof.io import Mesh, Points
from voxproof.report.shading import shade
from voxproof.scan.cameras import Camera
from voxproof.scan.raycast import nearness_image
from voxproof.scan.scanner import stage

type Picture = NDArray[np.uint8]
"""(side, side, 3) RGB, on white."""

_DISTANCE = 5.0
_FIELD_OF_VIEW = 2 * math.degrees(math.asin(1.02 / _DISTANCE))
_OVERSAMPLING = 2
_CHUNK = 1 << 15
_CLAY = np.array([0.62, 0.72, 0.84])
_QUAD = np.array([[0, 1, 2], [0, 2, 3]])


@dataclass(frozen=True)
class View:
    """Where the camera is, in degrees, and the picture's side in pixels. z is up."""

    side: int = 640
    azimuth: float = -124
    elevation: float = 24

    @property
    def camera(self) -> Camera:
        """One that just sees the whole unit sphere."""
        around, up = np.radians((self.azimuth, self.elevation))
        eye = _DISTANCE * np.array([np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)])
        return Camera.facing_origin(eye, self.side * _OVERSAMPLING, _FIELD_OF_VIEW)


def _sphere(points: Points) -> tuple[np.ndarray, float]:
    """The centre and radius of the sphere round the bounding box."""
    low, high = bounds(points)
    return (low + high) / 2, float(np.linalg.norm(high - low)) / 2 or 1.0


def _balls(points: Points, centre: np.ndarray, scale: float, camera: Camera, radius: float) -> np.ndarray:
    """1 / depth of a ball of `radius` pixels round each point. Only the nearest point of a pixel gets one."""
    reach, side = math.ceil(radius), camera.resolution
    wide = side + 2 * reach
    image = np.zeros(wide * wide, np.float32)
    for start in range(0, len(points), _CHUNK):
        x, y, z = camera.rotation / scale @ (points[start : start + _CHUNK] - (centre + camera.eye * scale)).T
        column, row = (np.clip(along / z * camera.focal + side / 2, 0, side - 1).astype(int) for along in (x, y))
        np.maximum.at(image, (row + reach) * wide + column + reach, (1 / z).astype(np.float32))
    pixels = np.flatnonzero(image != 0)
    nearness = image[pixels]
    for down, across in product(range(-reach, reach + 1), repeat=2):
        if (squared := radius**2 - down**2 - across**2) >= 0:
            covered = pixels + down * wide + across
            image[covered] = np.maximum(image[covered], nearness * (1 + math.sqrt(squared) / camera.focal))
    return image.reshape(wide, wide)[reach:-reach, reach:-reach]


def _picture(image: Picture) -> Picture:
    return np.array(Image.fromarray(image).reduce(_OVERSAMPLING))


def draw_mesh(mesh: Mesh, view: View) -> Picture:
    used, camera = stage(mesh).mesh, view.camera
    centre, scale = _sphere(used.vertices)
    nearness = nearness_image(Mesh((used.vertices - centre) / scale, used.faces), camera)
    return _picture(shade(nearness, camera, lambda surface: _CLAY))


def draw_cloud(points: Points, view: View, whole: Points | None = None) -> Picture:
    """Coloured by height. With `whole`, the cloud before its damage, there is room for both."""
    camera = view.camera
    low, high = bounds(np.array([*bounds(points), *bounds(points if whole is None else whole)]))
    centre, scale = _sphere(np.array([low, high]))
    radius = float(np.clip(camera.resolution * 0.62 / math.sqrt(len(points)), 1.5, camera.resolution / 110 + 1.5))
    height = (high[2] - low[2]) / scale or 1.0
    nearness = _balls(points, centre, scale, camera, radius)
    return _picture(
        shade(nearness, camera, lambda surface: colormaps["viridis"](0.55 + 0.65 * surface[:, 2] / height)[:, :3])
    )


def _exposed_faces(full: np.ndarray) -> np.ndarray:
    """The corners (faces, 4, 3) of each wall between a full cell and an empty one."""
    quads = []
    for axis, (u, v) in enumerate(np.eye(3)[[[1, 2], [2, 0], [0, 1]]]):
        corners = np.argwhere(np.diff(full, axis=axis, prepend=False, append=False))
        quads.append(corners[:, None] + np.array([0 * u, u, u + v, v]))
    return np.concatenate(quads)


def draw_grid(grid: Tensor, view: View, colours: np.ndarray | None = None) -> Picture:
    """A cube for each occupied cell of a [z, y, x] grid, inside the grid's outline.

    Without `colours`, which has RGB for each cell, a higher value is darker.
    """
    cells, camera, size = grid.T, view.camera, len(grid)
    scale = size * math.sqrt(3) / 2
    quads = (_exposed_faces(cells > 0) - size / 2) / scale
    faces = (4 * np.arange(len(quads))[:, None, None] + _QUAD).reshape(-1, 3).astype(np.int32)
    nearness = nearness_image(Mesh(quads.reshape(-1, 3), faces), camera)
    pixel = scale * _DISTANCE / camera.focal

    def paint(surface: np.ndarray) -> np.ndarray:
        inside = (surface + (surface - camera.eye) * 1e-7) * scale + size / 2
        x, y, z = np.clip(inside.astype(int), 0, size - 1).T
        paints = colormaps["Blues"](0.17 + 0.5 * grid[z, y, x])[:, :3] if colours is None else colours[z, y, x]
        on_edge = (np.abs(inside - np.rint(inside)) < min(0.8 * pixel, 0.08)).sum(axis=1) > 1
        return paints * np.where(on_edge, 0.72, 1)[:, None]

    image = shade(nearness, camera, paint)
    along = np.linspace(-1, 1, 2 * camera.resolution)
    edges = [np.column_stack(np.broadcast_arrays(along, a, b)) for a, b in product((-1.0, 1.0), repeat=2)]
    outline = np.concatenate([np.roll(edge, shift, axis=1) for edge in edges for shift in range(3)])
    image[_balls(outline, np.zeros(3), math.sqrt(3), camera, 1) > nearness] = 184
    return _picture(image)

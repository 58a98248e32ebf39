"""ModelNet40-C's two corruptions that are cast on a mesh. A level is no strength: it picks a fifth of the circle."""

import math

import numpy as np

from voxproof.corrupt.modelnet40_c import exactly, in_cube
from voxproof.corrupt.modelnet_c import POINTS
from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Mesh, Points
from voxproof.scan.cameras import Camera, facing_origin
from voxproof.scan.raycast import nearness_image, unproject
from voxproof.scan.scanner import stage

_FOCAL_PIXELS = 365
_LIDAR_POINTS = 768
_BEAM_SPACING = math.radians(1)
# A sheet with no thickness can be seen edge on.
_TRIES = 8


def _view(
    mesh: Mesh, level: float, distance: float, elevations: tuple[float, float], rng: np.random.Generator
) -> tuple[Points, np.ndarray]:
    """1,024 pixels of a depth image of the mesh, once that is fitted to the cube from -1 to 1, and the camera's eye."""
    used = stage(mesh).mesh
    fitted = Mesh(np.asarray(in_cube(used.vertices), np.float64), used.faces)
    radius = math.sqrt(np.einsum("ij,ij->i", fitted.vertices, fitted.vertices).max())
    resolution = 2 * math.ceil(_FOCAL_PIXELS * math.tan(math.asin(radius / distance)))
    for _ in range(_TRIES):
        around, up = math.radians(72 * level + rng.uniform(-36, 36)), math.radians(rng.uniform(*elevations))
        eye = distance * np.array([-math.sin(around) * math.cos(up), math.cos(around) * math.cos(up), math.sin(up)])
        camera = Camera(eye, facing_origin(eye.tolist()), _FOCAL_PIXELS, resolution)
        if len(seen := unproject(nearness_image(fitted, camera), camera.focal, camera.rotation, eye)):
            return exactly(seen, POINTS, rng), eye
    raise VoxproofError("no ray meets the mesh: its parts are too thin, or too far apart for their size")


def occlusion(mesh: Mesh, level: float, rng: np.random.Generator) -> Points:
    """1,024 points of what a camera sees from 30° to 60° above the horizon, fitted to the cube."""
    return in_cube(_view(mesh, level, 3, (30, 60), rng)[0]).astype(np.float32)


def lidar(mesh: Mesh, level: float, rng: np.random.Generator) -> Points:
    """768 points of a view from 22.5° above, on beams 1° apart. Points within 0.25° of a beam are moved onto it."""
    points, eye = _view(mesh, level, 5, (22.5, 22.5), rng)
    rays = points - eye
    across = np.hypot(rays[:, 0], rays[:, 1])
    down = np.arctan2(across, rays[:, 2])
    beams = down.min() + (np.floor((down - down.min()) / _BEAM_SPACING) + 0.5) * _BEAM_SPACING
    misses, ranges = np.abs(down - beams), np.hypot(across, rays[:, 2])
    rays[:, :2] *= (ranges * np.sin(beams) / across)[:, None]
    rays[:, 2] = ranges * np.cos(beams)
    # An object that is thinner than a quarter of the spacing still gives its nearest points.
    hits = np.flatnonzero(misses <= max(_BEAM_SPACING / 4, misses.min()))
    return (rays[rng.choice(hits, _LIDAR_POINTS)] + eye).astype(np.float32)


CORRUPTIONS = {"occlusion": occlusion, "lidar": lidar}

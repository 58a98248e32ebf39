"""A mesh seen from the 42 cameras of the tessellated sphere."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from voxproof import limits
from voxproof.geometry.bounds import bounds
from voxproof.geometry.cloud import Mesh, Points
from voxproof.geometry.strays import without_specks
from voxproof.geometry.voxel_filter import merge_filtered
from voxproof.jit import kernel
from voxproof.progress import log
from voxproof.scan.cameras import sphere_cameras
from voxproof.scan.raycast import nearness_image, unproject
from voxproof.settings import Settings, require, require_choice

MAX_RESOLUTION = 2048
_PAPER_LEAF = 0.7
# Designers put planes at round fractions of a model. Cell walls at none of them keep rounding from splitting a plane.
_WALL_OFFSET = math.sqrt(2) - 1


class Scan(Settings, frozen=True):
    """How a mesh is scanned into a cloud.

    Args:
        leaf: The side of the voxel filter's cubes, in the file's units. By default, 1/128 of the longest side.
        resolution: The pixels along each side of the 42 cameras' images.

    Example:
        `convert("meshes", "clouds", Scan(leaf=0.7))`
    """

    leaf: float | None = None
    resolution: int = 256

    def __post_init__(self) -> None:
        require(self.leaf is None or 0 < self.leaf < math.inf, f"the leaf must be a positive number, not {self.leaf}")
        least = limits.MIN_LEAF
        require(self.leaf is None or self.leaf >= least, f"a leaf of {self.leaf} is under the limit of {least:g}")
        require(8 <= self.resolution <= MAX_RESOLUTION, f"the resolution must be from 8 to {MAX_RESOLUTION}")

    @property
    def is_paper(self) -> bool:
        """Whether this is the paper's conversion, which scans a mesh with all its specks."""
        return self.leaf == _PAPER_LEAF


PRESETS = {"default": Scan(), "paper": Scan(leaf=_PAPER_LEAF)}


def preset(name: str) -> Scan:
    require_choice("the preset", name, PRESETS)
    return PRESETS[name]


@dataclass(frozen=True)
class Staged:
    """A mesh as the cameras see it. A point p of it lies at `centre + p * scale` in the file."""

    mesh: Mesh
    centre: NDArray[np.float64]
    scale: float


@kernel
def _surface(vertices: NDArray[np.float64], faces: NDArray[np.int32]) -> tuple[float, np.ndarray, np.ndarray]:
    """Twice the area, the moment that goes with it, and the corners of the triangles that have any."""
    total, moment, used = 0.0, np.zeros(3), np.zeros(len(vertices), np.bool_)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ux, uy, uz = vertices[b, 0] - vertices[a, 0], vertices[b, 1] - vertices[a, 1], vertices[b, 2] - vertices[a, 2]
        vx, vy, vz = vertices[c, 0] - vertices[a, 0], vertices[c, 1] - vertices[a, 1], vertices[c, 2] - vertices[a, 2]
        area = math.sqrt((uy * vz - uz * vy) ** 2 + (uz * vx - ux * vz) ** 2 + (ux * vy - uy * vx) ** 2)
        if area > 0:
            used[a] = used[b] = used[c] = True
            total += area
            for axis in range(3):
                moment[axis] += area * (vertices[a, axis] + vertices[b, axis] + vertices[c, axis]) / 3
    return total, moment, used


def stage(mesh: Mesh) -> Staged:
    """Centre a mesh on its area-weighted centroid, with a longest side of half the cameras' distance.

    Vertices that carry no surface count for nothing: CAD files have them far from the object.
    """
    area, moment, used = _surface(mesh.vertices, mesh.faces)
    require(area > 0, "the mesh has no surface: every face is a line or a point")
    require(np.isfinite(moment).all(), "the mesh's coordinates are too large to measure")
    if not used.all():
        renumbered = (np.cumsum(used) - 1).astype(np.int32)
        mesh = Mesh(mesh.vertices[used], renumbered[mesh.faces[used[mesh.faces].all(axis=1)]])
    low, high = bounds(mesh.vertices)
    centre, scale = moment / area, 2 * float((high - low).max())
    return Staged(Mesh((mesh.vertices - centre) / scale, mesh.faces), centre, scale)


def scan_views(mesh: Mesh, resolution: int = 256) -> list[Points]:
    """What each camera sees, in its own frame and the file's units. A view may be empty."""
    staged = stage(mesh)
    axes = np.eye(3) * staged.scale
    return [
        unproject(nearness_image(staged.mesh, camera), camera.focal, axes, np.zeros(3))
        for camera in sphere_cameras(resolution)
    ]


def view_poses(mesh: Mesh) -> list[tuple[NDArray[np.float64], NDArray[np.float64]]]:
    """For each of `scan_views`, the rotation (3, 3) and then the shift (3,) that take it to the mesh's frame."""
    staged = stage(mesh)
    return [(camera.rotation.T, staged.centre + camera.eye * staged.scale) for camera in sphere_cameras()]


def _hits_by_camera(staged: Staged, resolution: int) -> Iterator[Points]:
    for camera in sphere_cameras(resolution):
        axes, eye = camera.rotation * staged.scale, staged.centre + camera.eye * staged.scale
        yield unproject(nearness_image(staged.mesh, camera), camera.focal, axes, eye)


def surface_hits(staged: Staged, resolution: int = 256) -> Points:
    """Every camera's hits together, in the file's frame, before any filter."""
    return np.concatenate(list(_hits_by_camera(staged, resolution)))


def scan_mesh(mesh: Mesh, settings: Scan = PRESETS["default"]) -> Points:
    """The merged, voxel-filtered cloud of a mesh, as (N, 3) in the mesh's own frame and units.

    Tiny parts far from the rest are left out with a warning, except under the paper's settings.

    Example:
        `scan_mesh(voxproof.read("chair.glb").upright())`
    """
    return scan_whole(scanned_part(mesh, settings), settings)


def scanned_part(mesh: Mesh, settings: Scan, name: object = "the mesh") -> Mesh:
    """The mesh without its specks, if `settings` drop them. A warning that starts with `name` counts them."""
    kept = mesh if settings.is_paper else without_specks(mesh)
    if count := len(mesh.faces) - len(kept.faces):
        log.warning("%s: left out %d stray triangle%s far from the rest", name, count, "s" * (count > 1))
    return kept


def scan_whole(mesh: Mesh, settings: Scan) -> Points:
    """As `scan_mesh`, but of every face."""
    staged, leaf, origin = stage(mesh), settings.leaf, None
    if leaf is None:
        leaf = staged.scale / 2 / 128
        origin = staged.centre + bounds(staged.mesh.vertices)[0] * staged.scale - _WALL_OFFSET * leaf
    else:
        # The filter numbers its cubes from the origin, and larger numbers than these are no longer exact.
        reach = np.abs(staged.centre).max() + staged.scale
        require(reach / leaf < limits.MAX_LEAVES_FROM_ORIGIN, f"a leaf of {leaf:g} is too small for a mesh this large")
    points = merge_filtered(_hits_by_camera(staged, settings.resolution), leaf, origin)
    require(len(points), "no ray meets the mesh: its parts are too thin, or too far apart for their size")
    return points

"""A part as a depth camera sees it on a table: resting on any of its sides, or lying any way among others."""

from copy import replace
from functools import lru_cache

import numpy as np

from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Cloud, Points
from voxproof.geometry.motion import any_rotation, rotation, transform
from voxproof.geometry.units import METRES
from voxproof.geometry.up import turn_to_z
from voxproof.scan.cameras import facing_origin
from voxproof.scan.capture import SimulatedCamera, capture
from voxproof.scan.sensor import point_spacing
from voxproof.settings import require

_RESTING = 0.6
_ELEVATIONS = (20, 89)
_FEWEST_PIXELS, _TRIES = 24, 12
_HULL_POINTS = 2000


@lru_cache(256)
def _stable_sides(sample: bytes) -> np.ndarray:
    from scipy.spatial import ConvexHull

    points = np.frombuffer(sample).reshape(-1, 3)
    centre = points.mean(axis=0)
    # Joggled, so that a flat part has a hull too.
    planes = ConvexHull((points - centre) / np.ptp(points, axis=0).max(), qhull_options="QJ").equations
    normals, distances = planes[:, :3], -planes[:, 3]
    overhang = ((normals * distances[:, None]) @ normals.T - distances).max(axis=1)
    return normals[overhang <= max(overhang.min(), 0) + 1e-4]


def stable_sides(points: Points) -> np.ndarray:
    """(M, 3): the directions that can point down at rest, because the centre is then over that face of the hull."""
    return _stable_sides(points[:: max(1, len(points) // _HULL_POINTS)].astype(float).tobytes())


def _pose(points: Points, rng: np.random.Generator) -> np.ndarray:
    turn = any_rotation(rng)
    if rng.random() >= _RESTING or len(points) < 8:
        return turn
    sides = stable_sides(points)
    # Dropped any way, it rolls to the nearest side that it can rest on.
    return rotation(2, rng.uniform(0, 360)) @ turn_to_z(-sides[np.argmin(sides @ turn[2])])


def _with_spill(view: Points, eye: np.ndarray, size: float, rng: np.random.Generator) -> Points:
    """A mask that is a little out of place takes in some of the table behind one edge."""
    rays = view - eye.astype(view.dtype)
    across = np.cross(rays.mean(axis=0), rng.standard_normal(3))
    edge = np.argsort(rays @ across / np.linalg.norm(rays, axis=1))[: int(len(view) * rng.uniform(0, 0.08))]
    reach = np.minimum(view[edge, 2] / np.maximum(-rays[edge, 2], 1e-6), size / np.linalg.norm(eye))
    view[edge] += rays[edge] * (reach * rng.random(len(edge)) ** 0.3)[:, None]
    return view


def part_view(
    cloud: Cloud, clutter: float, rng: np.random.Generator, camera: SimulatedCamera = SimulatedCamera()
) -> Cloud:
    """One view of a part at its real size, from above the table. The result has z up, and the table at z = 0.

    `clutter` is in percent. At 0 nothing hides the part, and at 100 as much does as in a room in use.
    """
    require(cloud.units, "a view of a part needs its real size: say with --units what the files use")
    scale, centre = METRES[str(cloud.units)], cloud.points[::16].mean(axis=0, dtype=float)
    spacing = point_spacing(cloud.points) * scale
    for _ in range(_TRIES):
        scene = transform(cloud.points, _pose(cloud.points, rng) * scale, centre).astype(np.float32, copy=False)
        lift, radius = -float(scene[:, 2].min()), float(np.abs(scene).max())
        scene[:, 2] += lift
        distance = max(rng.uniform(camera.near, camera.far), 2.5 * radius)
        toward = rotation(2, rng.uniform(0, 360)) @ rotation(0, -rng.uniform(*_ELEVATIONS)) @ (0, -1, 0)
        eye = distance * toward + (0, 0, lift)
        view, pixels = capture(scene, spacing, facing_origin(toward.tolist()), eye, camera, clutter / 100, rng)
        if pixels >= _FEWEST_PIXELS:
            view = _with_spill(view, eye, 2 * radius, rng) if rng.random() < clutter / 100 else view
            return replace(cloud, points=view / np.float32(scale), floor=0.0)
    raise VoxproofError(
        f"a part of about {2000 * radius:.3g} mm fills under {_FEWEST_PIXELS} pixels at {camera.near:g} to "
        f"{camera.far:g} m: check --units, or set a nearer --sensor-range or a finer --sensor-size"
    )

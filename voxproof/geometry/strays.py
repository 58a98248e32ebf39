"""Tiny parts far from an object, which would stretch its bounding box until the object filled a few cells.

The body starts as the box that holds nearly everything, and takes in whatever lies within a gap of it until nothing
does. So a thin cable or aerial stays, however long it is. What is left is stray, if it is a small share of the whole.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from voxproof.geometry.bounds import plain_bounds
from voxproof.geometry.cloud import Cloud, Mesh

type _Array = NDArray[np.floating]
type _Box = tuple[_Array, _Array]

# A gap is in longest sides of the body. A share is of a mesh's area, or of a cloud's points.
MESH_GAP, MESH_SHARE = 1.0, 0.01
CLOUD_GAP, CLOUD_SHARE = 2.0, 0.05
# Even steps could fall in time with a sensor's rows. Steps of the golden ratio fall in time with nothing.
_SAMPLE = np.sort(np.arange(1, 257) * (5**0.5 - 1) / 2 % 1)


def without_specks(mesh: Mesh) -> Mesh:
    """The mesh without faces that lie further from its body than the body is long, and are under 1 % of its area.

    A mesh that has none is returned as it is. The vertices are kept, and `stage` ignores the unused ones.

    Example:
        `len(mesh.faces) - len(without_specks(mesh).faces)` counts the specks' triangles.
    """
    areas = _areas(mesh.vertices, mesh.faces)
    totals = np.cumsum(areas)
    if not 0 < totals[-1] < np.inf:
        return mesh
    sample = mesh.vertices[mesh.faces[np.searchsorted(totals, _SAMPLE * totals[-1])]]
    core = _core(sample.min(axis=1), sample.max(axis=1), MESH_SHARE)
    if _has_no_room(plain_bounds(mesh.vertices), core, MESH_GAP):
        return mesh
    corners, stray = mesh.vertices[mesh.faces[areas > 0]], np.zeros(len(areas), bool)
    stray[areas > 0] = _beyond(corners.min(axis=1), corners.max(axis=1), core, MESH_GAP)
    return replace(mesh, faces=mesh.faces[~stray]) if 0 < areas[stray].sum() <= MESH_SHARE * totals[-1] else mesh


def without_strays(cloud: Cloud) -> Cloud:
    """The cloud without points that lie further from its body than twice its length, and are under 5 % of all.

    They are added to `dropped`. A cloud that has none is returned as it is, at the cost of one pass over it.

    Example:
        `without_strays(voxproof.read("scan.pcd")).points`
    """
    points = cloud.points
    sample = points[(_SAMPLE * len(points)).astype(int)].astype(np.float64)
    core = _core(sample, sample, CLOUD_SHARE)
    if _has_no_room(plain_bounds(points), core, CLOUD_GAP):
        return cloud
    stray = _beyond(points, points, core, CLOUD_GAP)
    count = int(stray.sum())
    if not 0 < count <= CLOUD_SHARE * len(points):
        return cloud
    return replace(cloud, points=points[~stray], dropped=cloud.dropped + count)


def _areas(vertices: _Array, faces: NDArray[np.int32]) -> _Array:
    """Twice each face's area."""
    a, b, c = (vertices.take(corner, axis=0) for corner in faces.T)
    (ux, uy, uz), (vx, vy, vz) = (b - a).T, (c - a).T
    return np.sqrt((uy * vz - uz * vy) ** 2 + (uz * vx - ux * vz) ** 2 + (ux * vy - uy * vx) ** 2)


def _core(lows: _Array, highs: _Array, share: float) -> _Box:
    """A box inside the body. Twice the share is skipped, since a sample may hold more than its share of strays."""
    skipped = int(2 * share * len(lows))
    return np.sort(lows, axis=0)[skipped], np.sort(highs, axis=0)[-1 - skipped]


def _has_no_room(whole: _Box, core: _Box, gap: float) -> bool:
    """Whether nothing can be stray. A core with no size gives no scale to judge by."""
    size = (core[1] - core[0]).max()
    return bool(size <= 0 or max((core[0] - whole[0]).max(), (whole[1] - core[1]).max()) <= gap * size)


def _beyond(lows: _Array, highs: _Array, body: _Box, gap: float) -> NDArray[np.bool_]:
    """Which of the boxes are left when the body has taken in all that it can reach."""
    low, high = body
    left = np.arange(len(lows))
    while len(left):
        reach = gap * (high - low).max()
        near = ((lows[left] <= high + reach) & (highs[left] >= low - reach)).all(axis=1)
        if not near.any():
            break
        low, high = (
            np.minimum(low, plain_bounds(lows[left[near]])[0]),
            np.maximum(high, plain_bounds(highs[left[near]])[1]),
        )
        left = left[~near]
    beyond = np.zeros(len(lows), bool)
    beyond[left] = True
    return beyond

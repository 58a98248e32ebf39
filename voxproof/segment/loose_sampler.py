"""Sampling points that form no image: a lidar's sweep, a thinned cloud, or several views merged."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from voxproof.geometry.voxel_filter import voxel_filter
from voxproof.segment.pixels import in_front
from voxproof.segment.surface import Floats, Graph, Numbers, Patches
from voxproof.settings import require

_PATCHES, _PATCH_POINTS, _NEAR, _FAR = 2500, 48, 8, 24
_CELLS_ACROSS = 250


def _seen_from_below(points: Floats, normals: Floats) -> bool:
    """Whether the origin is under a level table, as a robot's base is, and so is no camera that looks along z."""
    level = np.abs(normals[:, 2]) > 0.995
    if level.sum() <= 0.3 * len(level):
        return False
    heights = points[:, 2] - np.median(points[level, 2])
    near = heights[(np.abs(heights) > 0.015) & (np.abs(heights) < 0.4)]
    return bool(np.sum(near > 0) > 2 * np.sum(near < 0))


class LooseSampler:
    """A `Sampler` for points (N, 3). Normals are turned towards the origin, where the sensor usually is."""

    def __init__(self, points: Floats, coarseness: int = 1) -> None:
        some = points[:: len(points) // 5000 | 1]
        self._points, self._in_front = points, in_front(some)
        low, high = np.quantile(some, (0.1, 0.9), axis=0)
        self._leaf = coarseness * float(np.linalg.norm(high - low)) / _CELLS_ACROSS
        self.samples = voxel_filter(points, self._leaf or 1.0).astype(np.float32)
        require(len(self.samples) >= 2 * _PATCH_POINTS, "there are too few distinct points to find a plane")
        self._tree = KDTree(self.samples, balanced_tree=False)

    def _fit(self, around: NDArray[np.intp]) -> tuple[Floats, Floats, Floats]:
        """The centre, the normal, and the deviation along each principal axis, of each row of sample indices."""
        points = self.samples[around]
        centres = points.mean(axis=1)
        points -= centres[:, None]
        variances, axes = np.linalg.eigh(points.transpose(0, 2, 1) @ points / around.shape[1])
        normals = axes[:, :, 0]
        normals = np.where(np.vecdot(normals, centres)[:, None] > 0, -normals, normals)
        return centres, normals, np.sqrt(variances.clip(0))

    def patches(self) -> Patches:
        chosen = self._points[np.random.default_rng(0).integers(len(self._points), size=_PATCHES)]
        points, normals, deviations = self._fit(self._tree.query(chosen, _PATCH_POINTS)[1])
        flat = deviations[:, 0] < 0.5 * deviations[:, 1]
        points, normals = points[flat], normals[flat]
        return Patches(points, normals, deviations[flat, 0], self._in_front and not _seen_from_below(points, normals))

    def graph(self, chosen: NDArray[np.intp]) -> Graph:
        points = self.samples[chosen]
        distances, around = self._tree.query(points, _FAR + 1)
        nodes = np.full(len(self.samples), -1, np.int32)
        nodes[chosen] = np.arange(len(chosen))
        spacing = np.maximum(distances[:, 3] / 1.5, self._leaf).astype(np.float32)
        near, far = nodes[around[:, 1 : _NEAR + 1]], nodes[around[:, -_NEAR:]]
        return Graph(points, self._fit(around)[1], spacing, np.ascontiguousarray(near), np.ascontiguousarray(far))

    def spread(self, numbers: Numbers, plane: Floats, clearance: Floats) -> Numbers:
        heights = self._points @ plane[:3] + plane[3]
        result, raised = np.zeros(len(heights), np.int32), np.flatnonzero(heights > clearance.min())
        nearest = self._tree.query(self._points[raised])[1]
        result[raised] = numbers[nearest] * (heights[raised] > clearance[nearest])
        return result

"""Open3D's usual recipe for a table top: thin the cloud, remove a RANSAC plane, and cluster the rest with DBSCAN.

It is spared the boxes, and carrying the clusters back to every pixel.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import open3d

FINE, COARSE = (1, 0.005, 200), (4, 0.01, 100)
"""The pixels' stride, the cells' side in metres, and RANSAC's trials."""
_FEWEST_POINTS = 30


def read(path: Path) -> tuple[np.ndarray, dict[str, Any]]:
    return np.asarray(open3d.io.read_image(str(path))), json.loads(path.with_suffix(".json").read_text())


def segment(depth: np.ndarray, camera: dict[str, Any], settings: tuple[int, float, int]) -> tuple[np.ndarray, ...]:
    """Up, the points off the plane, and their clusters' numbers."""
    stride, leaf, trials = settings
    lens = open3d.camera.PinholeCameraIntrinsic(*depth.shape[::-1], *(camera[key] for key in ("fx", "fy", "cx", "cy")))
    image, scale = open3d.geometry.Image(depth), 1 / camera.get("depth_scale", 0.001)
    cloud = open3d.geometry.PointCloud.create_from_depth_image(image, lens, depth_scale=scale, stride=stride)
    cloud = cloud.voxel_down_sample(leaf)
    plane, inliers = cloud.segment_plane(0.01, 3, trials)
    rest = cloud.select_by_index(inliers, invert=True)
    return plane[:3] * np.sign(plane[3]), np.asarray(rest.points), np.array(rest.cluster_dbscan(leaf + 0.01, 5))


def detect(depth: np.ndarray, camera: dict[str, Any], score: Callable[[np.ndarray], float]) -> list[float]:
    """Scores each cluster, once it is upright. Returns up."""
    up, points, numbers = segment(depth, camera, FINE)
    across = np.cross(up, (1, 0, 0)) / np.hypot(*up[1:])
    upright = (points @ np.array([np.cross(across, up), across, up]).T).astype(np.float32)
    for number in np.flatnonzero(np.bincount(numbers[numbers >= 0]) >= _FEWEST_POINTS):
        score(upright[numbers == number])
    return up.tolist()

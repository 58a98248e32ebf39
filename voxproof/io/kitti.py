"""LiDAR sweeps as bare float32: KITTI's x y z intensity in a .bin, and nuScenes' five numbers in a .pcd.bin.

There is no header, so any file could pass for one. The numbers themselves must look the part.
"""

from pathlib import Path

import numpy as np

from voxproof import limits
from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Cloud
from voxproof.geometry.points import make_cloud

_WIDTHS = (3, 4, 5, 6, 7)
_COMMON_MULTIPLE = 420
_SAMPLED_VALUES = 100 * _COMMON_MULTIPLE


def read(path: Path) -> Cloud:
    width, size = 5 if path.name.lower().endswith(".pcd.bin") else 4, path.stat().st_size
    limits.check_limit(size // (4 * width), limits.MAX_POINTS, "points")
    if size % (4 * width) == 0:
        values = np.fromfile(path, "<f4")
        if _are_points(values[:_SAMPLED_VALUES], width):
            return make_cloud(values.reshape(-1, width)[:, :3])
    raise VoxproofError(
        "not a LiDAR sweep, or a truncated one: a .bin must hold x, y, z and intensity as float32, as KITTI's do; "
        "save any other layout as .npy"
    )


def _are_points(values: np.ndarray, width: int) -> bool:
    values = np.nan_to_num(values.astype(np.float64), posinf=0, neginf=0)
    sizes = np.abs(values[values != 0])
    # Text, integers and float64 all give absurd magnitudes when they are read as float32.
    if (values[3::width] < 0).any() or np.count_nonzero((sizes < 1e-20) | (sizes > 1e8)) > len(values) / 100:
        return False
    if len(values) < _COMMON_MULTIPLE:
        return True
    # At the right width each column holds one quantity. At a wrong one they are mixed, and so more spread.
    whole = values[: len(values) // _COMMON_MULTIPLE * _COMMON_MULTIPLE]
    spreads = {other: whole.reshape(-1, other).std(axis=0).mean() for other in _WIDTHS}
    return bool(min(spreads.values()) >= 0.95 * spreads[width])

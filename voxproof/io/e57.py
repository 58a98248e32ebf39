"""Laser scans as E57, through pye57: every scan of the file, at its pose, in the standard's metres."""

from pathlib import Path
from typing import Any

import numpy as np

from voxproof import limits
from voxproof.geometry.cloud import Cloud
from voxproof.geometry.points import make_cloud
from voxproof.io.libraries import damage_as_message, require_extra


def read(path: Path) -> Cloud:
    require_extra("e57", "E57", "pye57")
    import pye57

    path.open("rb").close()  # pye57 would call a missing file damaged.
    with damage_as_message("an E57"), pye57.E57(str(path)) as file:
        counts = [file.get_header(scan).point_count for scan in range(file.scan_count)]
        limits.check_limit(sum(counts), limits.MAX_POINTS, "points")
        scans = [_placed(file, scan) for scan, count in enumerate(counts) if count]
    points = make_cloud(np.concatenate([np.empty((0, 3)), *scans])).points
    return Cloud(points, sum(counts) - len(points), units="m")


def _placed(file: Any, scan: int) -> np.ndarray:
    fields = file.read_scan(scan, ignore_missing_fields=True)
    points = np.stack([fields[f"cartesian{axis}"] for axis in "XYZ"], axis=1)
    # The pose has moved any invalid pixels from (0, 0, 0) to the scanner's position.
    at_scanner = (points == file.get_header(scan).translation).all(axis=1)
    return points[~at_scanner] if at_scanner.sum() > 1 else points

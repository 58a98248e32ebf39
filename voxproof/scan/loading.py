"""The points of any file, cloud or mesh."""

from pathlib import Path

from voxproof import cache
from voxproof.io import Cloud, Points, as_points, holds_mesh, read, read_cloud, write_cloud
from voxproof.io.files import naming
from voxproof.scan.scanner import PRESETS, Scan, scan_mesh


def points_of(path: Path, settings: Scan = PRESETS["default"]) -> Points:
    """The points of a cloud file as they are, or those of a mesh file once scanned."""
    geometry = read(path)
    with naming(path):
        return geometry.points if isinstance(geometry, Cloud) else as_points(scan_mesh(geometry, settings))


def load_points(path: Path) -> Points:
    """`points_of` with the default settings. A mesh is scanned once, and then comes from the cache."""
    if not holds_mesh(path):
        return read_cloud(path).points
    with naming(path):
        cached = cache.entry("clouds", cache.file_stamp(path), PRESETS["default"].to_json()).with_suffix(".pcd")
    if not cached.exists():
        write_cloud(cached, points_of(path))
    return read_cloud(cached).points

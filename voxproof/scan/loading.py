"""The cloud of any object, whether it is a cloud or a mesh, in a file or in memory."""

import io
from pathlib import Path

import numpy as np

from voxproof import cache
from voxproof.errors import errors_about
from voxproof.geometry.cloud import Hints
from voxproof.io import Cloud, Item, Mesh, Points, as_points, holds_mesh, read, read_cloud
from voxproof.io.packed import read_row
from voxproof.scan.scanner import PRESETS, Scan, scan_mesh


def cloud_of(geometry: Cloud | Mesh, settings: Scan = PRESETS["default"]) -> Cloud:
    """A cloud as it is, or a mesh once scanned, in its own coordinates."""
    if isinstance(geometry, Cloud):
        return geometry
    return Cloud(as_points(scan_mesh(geometry, settings)), **geometry.known)


def points_of(path: Path, settings: Scan = PRESETS["default"]) -> Points:
    """The points of a cloud file as they are, or those of a mesh file once scanned."""
    geometry = read(path)
    with errors_about(path):
        return cloud_of(geometry, settings).points


def _scanned(path: Path) -> Cloud:
    def scan() -> bytes:
        geometry, stored = read(path), io.BytesIO()
        with errors_about(path):
            cloud = cloud_of(geometry)
        for array in (cloud.points, cloud.units or "", cloud.up or ()):
            np.save(stored, np.asarray(array))
        return stored.getvalue()

    with errors_about(path):
        stamp = cache.file_stamp(path)
    stored = io.BytesIO(cache.remembered("clouds", str(path.absolute()), stamp, scan))
    points, units, up = (np.load(stored) for _ in range(3))
    return Cloud(points, units=units.item() or None, up=up if len(up) else None)


def load_cloud(source: Item | Path, hints: Hints = Hints()) -> Cloud:
    """An object with z up, and with what its file, then its data set, then `hints` say of it.

    A mesh is scanned once with the default settings, and then comes from the cache.
    """
    item = source if isinstance(source, Item) else Item(source, source.name, 0)
    given = item.cloud or (None if item.row is None else read_row(item.path, item.row))
    cloud = given or (_scanned(item.path) if holds_mesh(item.path) else read_cloud(item.path))
    return cloud.given(item.hints).given(hints).upright()


def load_points(path: Path) -> Points:
    return load_cloud(path).points

"""The cloud of any object, whether it is a cloud or a mesh, in a file or in memory."""

import io
import os
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from voxproof import cache
from voxproof.errors import errors_about
from voxproof.geometry.cloud import Hints
from voxproof.geometry.points import as_points, make_cloud
from voxproof.geometry.strays import without_strays
from voxproof.io import Cloud, Item, Mesh, Points, holds_mesh, pcd, read
from voxproof.io.files import STEP_SUFFIXES
from voxproof.io.packed import read_row
from voxproof.progress import log
from voxproof.scan.scanner import PRESETS, Scan, scan_whole, scanned_part

_CACHE_FORMAT = 2


def cloud_of(geometry: Cloud | Mesh, settings: Scan = PRESETS["default"]) -> Cloud:
    """A cloud as it is, or a mesh once scanned, in its own coordinates and with what is known of it."""
    return geometry if isinstance(geometry, Cloud) else _scan(geometry, settings, "the mesh")


def file_cloud(path: Path, settings: Scan = PRESETS["default"]) -> Cloud:
    """The object in a file as a cloud, in the file's own coordinates. Nothing is cached.

    Tiny parts far from the rest are left out with a warning. The paper's settings keep them, and so does a cloud that
    voxproof wrote, whose outliers are there on purpose.
    """
    geometry = read(path)
    with errors_about(path):
        if isinstance(geometry, Mesh):
            return _scan(geometry, settings, path)
        kept = geometry if settings.is_paper else without_strays(geometry)
        if kept is geometry or pcd.is_ours(path):
            return geometry
    count = kept.dropped - geometry.dropped
    _warn_once(f"{path}: left out {count} stray point{'s' * (count > 1)} far from the rest")
    return kept


def points_of(path: Path, settings: Scan = PRESETS["default"]) -> Points:
    """The (N, 3) points of `file_cloud`, with z up."""
    return file_cloud(path, settings).upright().points


def file_hints(path: Path, hints: Hints) -> Hints:
    """The `hints` that apply to a file. A STEP model is read in millimetres, whatever units it was drawn in."""
    return replace(hints, units=None) if hints.units and path.suffix.lower() in STEP_SUFFIXES else hints


def load_cloud(source: Item | Path, hints: Hints = Hints()) -> Cloud:
    """An object with z up, and with what its file, then its data set, then `hints` say of it.

    A mesh is scanned once with the default settings, and then comes from the cache. A file's far strays are left out.

    Example:
        `load_cloud(Path("scan.pcd"), Hints(up="-y", units="m")).points`
    """
    item = source if isinstance(source, Item) else Item(source, source.name, 0)
    given = item.cloud or (None if item.row is None else read_row(item.path, item.row))
    cloud = given or (_scanned(item.path) if holds_mesh(item.path) else file_cloud(item.path))
    return cloud.given(file_hints(item.path, item.hints.given(hints))).upright()


def as_cloud(given: Any, hints: Hints = Hints()) -> Cloud:
    """`load_cloud`, also for a `Cloud`, a `Mesh`, an (N, 3) array or tensor, or a `pcl.PointCloud`."""
    if isinstance(given, str | os.PathLike):
        return load_cloud(Path(given), hints)
    if isinstance(given, Mesh):
        return cloud_of(given).given(hints).upright()
    cloud = replace(given, points=as_points(given.points)) if isinstance(given, Cloud) else Cloud(as_points(given))
    return without_strays(cloud).given(hints).upright()


def load_points(path: Path) -> Points:
    """The (N, 3) points of `load_cloud`."""
    return load_cloud(path).points


def _scan(mesh: Mesh, settings: Scan, name: object) -> Cloud:
    return make_cloud(scan_whole(scanned_part(mesh, settings, name), settings)).given(mesh)


@lru_cache(maxsize=100_000)
def _warn_once(message: str) -> None:
    """Training loads each file again in every epoch."""
    log.warning("%s", message)


def _scanned(path: Path) -> Cloud:
    def scan() -> bytes:
        cloud, stored = file_cloud(path), io.BytesIO()
        for array in (cloud.points, cloud.units or "", cloud.up or (), () if cloud.floor is None else [cloud.floor]):
            np.save(stored, np.asarray(array))
        return stored.getvalue()

    with errors_about(path):
        state = _CACHE_FORMAT, cache.file_stamp(path)
    stored = io.BytesIO(cache.remembered("clouds", str(path.absolute()), state, scan))
    points, units, up, floor = (np.load(stored) for _ in range(4))
    return Cloud(points, units=units.item() or None, up=up if len(up) else None, floor=next(iter(floor.tolist()), None))

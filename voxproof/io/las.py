"""Survey clouds as LAS or LAZ, through laspy."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from voxproof import limits
from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Cloud
from voxproof.geometry.points import make_cloud
from voxproof.geometry.units import METRES
from voxproof.io.columns import DEGREES, refuse_degrees
from voxproof.io.libraries import damage_as_message, require_extra

_CHUNK_POINTS = 1 << 20
# GeoTIFF's keys, and EPSG's units. The US survey foot is two millionths longer than the foot.
_MODEL_KEY, _GEOGRAPHIC, _LEVEL_UNITS_KEY, _HEIGHT_UNITS_KEY = 1024, 2, 3076, 4099
_EPSG_UNITS = {9001: "m", 9002: "ft", 9003: "ft"}
_WKT_UNIT = re.compile(r'UNIT\s*\[\s*"[^"]*"\s*,\s*(\d+\.?\d*)')
_WKT_HEIGHTS = re.compile(r"VERT_?CR?S\s*\[")


def read(path: Path) -> Cloud:
    require_extra("las", "LAS and LAZ", "laspy", "lazrs")
    import laspy

    with damage_as_message("a LAS or LAZ"), laspy.open(path, laz_backend=laspy.LazBackend.Lazrs) as file:
        header = file.header
        limits.check_limit(header.point_count, limits.MAX_POINTS, "points")
        if not header.are_points_compressed:
            held = (path.stat().st_size - header.offset_to_point_data) // header.point_format.size
            limits.check_held(header.point_count, held, "points")
        level, height = _units([*header.vlrs, *(header.evlrs or ())])
        # In chunks, so that a false count allocates nothing. A withheld point is one that its surveyor deleted.
        chunks = [
            np.where(np.array(chunk.withheld, bool)[:, None], np.nan, np.stack([chunk.x, chunk.y, chunk.z], axis=1))
            for chunk in file.chunk_iterator(_CHUNK_POINTS)
        ]
    points = np.concatenate([np.empty((0, 3)), *chunks])
    limits.check_held(header.point_count, len(points), "points")
    if level and height:
        points[:, 2] *= METRES[height] / METRES[level]
    # Map coordinates stay float64, and so keep the digits that the file's scale promises.
    cloud = make_cloud(points, keep_float64=np.nanmax(np.abs(points), initial=0) > 1e6 * min(header.scales))
    refuse_degrees(cloud.points)
    return replace(cloud, units=level)


def _units(records: list[Any]) -> tuple[str | None, str | None]:
    """The units of x and y, and those of z, where the file's coordinate system states them."""
    if wkt := next((record.string for record in records if getattr(record, "string", "")), None):
        level, height, *_ = *_WKT_HEIGHTS.split(wkt), ""
        if re.search(r"GEOGCR?S", level) and not re.search(r"PROJCR?S", level):
            raise VoxproofError(DEGREES)
        return _wkt_units(level), _wkt_units(height)
    keys = {key.id: key.value_offset for record in records for key in getattr(record, "geo_keys", ())}
    if keys.get(_MODEL_KEY) == _GEOGRAPHIC:
        raise VoxproofError(DEGREES)
    return _EPSG_UNITS.get(keys.get(_LEVEL_UNITS_KEY, 0)), _EPSG_UNITS.get(keys.get(_HEIGHT_UNITS_KEY, 0))


def _wkt_units(system: str) -> str | None:
    """A system's own unit is its last. Those before it belong to the datum and the projection."""
    lengths = [float(length) for length in _WKT_UNIT.findall(system)[-1:]]
    return next(
        (name for name, metres in METRES.items() for length in lengths if abs(length / metres - 1) < 1e-4), None
    )

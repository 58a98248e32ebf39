"""Survey clouds as LAS or LAZ, through laspy."""

import os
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
from voxproof.settings import require

_CHUNK_POINTS, _UNCHUNKED = 1 << 19, 1
_BAD_TABLE = "a truncated or damaged LAZ file: its table of chunks is missing or wrong"
# GeoTIFF's keys, and EPSG's units. The US survey foot is two millionths longer than the foot.
_MODEL_KEY, _GEOGRAPHIC, _LEVEL_UNITS_KEY, _HEIGHT_UNITS_KEY = 1024, 2, 3076, 4099
_EPSG_UNITS = {9001: "m", 9002: "ft", 9003: "ft"}
_WKT_UNIT = re.compile(r'UNIT\s*\[\s*"[^"]*"\s*,\s*(\d+\.?\d*)')
_WKT_HEIGHTS = re.compile(r"VERT_?CR?S\s*\[")


def read(path: Path) -> Cloud:
    require_extra("las", "LAS and LAZ", "laspy", "lazrs")
    import laspy

    with damage_as_message("a LAS or LAZ"), laspy.open(path) as file:
        header = file.header
        limits.check_limit(header.point_count, limits.MAX_POINTS, "points")
        if header.are_points_compressed:
            _check_chunks(path, header)
        else:
            held = (path.stat().st_size - header.offset_to_point_data) // header.point_format.size
            limits.check_held(header.point_count, held, "points")
        level, height = _units([*header.vlrs, *(header.evlrs or ())])
        # Memory is only taken as it is filled, so a false count costs none.
        points, filled = np.empty((header.point_count, 3)), 0
        for records in file.chunk_iterator(_CHUNK_POINTS):
            _fill(points[filled : filled + len(records)], records)
            filled += len(records)
    limits.check_held(header.point_count, filled, "points")
    if level and height:
        points[:, 2] *= METRES[height] / METRES[level]
    # Map coordinates stay float64, and so keep the digits that the file's scale promises.
    farthest = max(np.fmax.reduce(points, None, initial=0), -np.fmin.reduce(points, None, initial=0))
    cloud = make_cloud(points, keep_float64=farthest > 1e6 * min(header.scales))
    refuse_degrees(cloud.points)
    return replace(cloud, units=level)


def _check_chunks(path: Path, header: Any) -> None:
    """The decompressor allocates whatever a file's table of chunks claims, and ends the process if it cannot."""
    import lazrs

    settings, size = header.vlrs.get("LasZipVlr")[0].record_data, path.stat().st_size
    if settings[0] == _UNCHUNKED:
        return
    with path.open("rb") as file:
        file.seek(header.offset_to_point_data)
        if (start := int.from_bytes(file.read(8), "little", signed=True)) <= header.offset_to_point_data:
            file.seek(-8, os.SEEK_END)  # A writer that could not seek gives the table's place last.
            start = int.from_bytes(file.read(8), "little")
        file.seek(min(start, size) + 4)
        require(start + 8 <= size and int.from_bytes(file.read(4), "little") <= size // 8, _BAD_TABLE)
        file.seek(header.offset_to_point_data)
        chunks = lazrs.read_chunk_table(file, lazrs.LazVlr(settings))
    require(all(points <= limits.MAX_POINTS and length <= size for points, length in chunks), _BAD_TABLE)


def _fill(points: np.ndarray, records: Any) -> None:
    """A withheld point, which is one that its surveyor deleted, is NaN."""
    for axis, name in enumerate("xyz"):
        points[:, axis] = records[name]
    points[np.flatnonzero(np.array(records.withheld))] = np.nan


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

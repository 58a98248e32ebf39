"""The Point Cloud Library's format, versions .5 to .7, in all three encodings."""

import math
import os
import struct
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO

import numpy as np

from voxproof import limits
from voxproof.errors import VoxproofError, errors_about
from voxproof.geometry.cloud import Cloud, Hints
from voxproof.geometry.points import make_cloud
from voxproof.io.header import commented_hints, header_lines, hint_comments, numbers, whole_number

_DTYPES = {
    (kind, size): np.dtype(f"<{kind.lower()}{size}")
    for kind, sizes in {"F": (4, 8), "I": (1, 2, 4, 8), "U": (1, 2, 4, 8)}.items()
    for size in sizes
}
# LZF's longest back-reference turns 3 bytes into 264.
_LZF_MAX_RATIO = 88
_SIGNATURE = "# .PCD v0.7 - voxproof cloud"
_IDENTITY = (0, 0, 0, 1, 0, 0, 0)
_DRIVER_POSE = (0, 0, 0, 0, 1, 0, 0)


@dataclass(frozen=True)
class _Header:
    """`dtypes`, `columns` and `offsets` (bytes into a point) are those of x, y and z."""

    encoding: str
    points: int
    width: int
    point_values: int
    point_bytes: int
    dtypes: list[np.dtype]
    columns: list[int]
    offsets: list[int]
    viewpoint: tuple[float, ...] | None
    hints: Hints
    is_ours: bool


def read(path: Path, every_row: bool = False) -> Cloud:
    """With `every_row`, invalid points stay in their places, and an organised cloud's points are (H, W, 3)."""
    with path.open("rb") as file:
        header = _read_header(file)
        if header.encoding not in _DECODERS:
            raise VoxproofError(f"DATA must be ascii, binary or binary_compressed, not {header.encoding[:40]!r}")
        rows = _DECODERS[header.encoding](file, header)
    cloud = make_cloud(rows, keep_zeros=header.is_ours)
    if header.viewpoint is not None:
        # PCL's camera drivers write this pose to give its viewer a world with y up. It says nothing of gravity.
        is_driver_pose = header.viewpoint == _DRIVER_POSE and cloud.points[:, 2].min() >= 0
        cloud = replace(cloud, viewpoint=header.viewpoint, up="-y" if is_driver_pose else None)
    if every_row:
        cloud = replace(cloud, points=rows.reshape(-1, header.width, 3) if 1 < header.width < len(rows) else rows)
    return cloud.given(header.hints)


def is_ours(path: Path) -> bool:
    """Whether voxproof wrote the file, so that every point in it is meant to be there."""
    with path.open("rb") as file:
        return file.read(len(_SIGNATURE)) == _SIGNATURE.encode()


def stated_hints(path: Path) -> Hints:
    """What the comments of a file's header say of its units, up and floor."""
    with errors_about(path), path.open("rb") as file:
        return _read_header(file).hints


def encode(cloud: Cloud) -> tuple[bytes, memoryview]:
    """The header, and the body, which is the points' own memory."""
    points = make_cloud(cloud.points, keep_zeros=True).points
    size, pose = points.itemsize, _IDENTITY if cloud.viewpoint is None else cloud.viewpoint
    header = (
        f"{_SIGNATURE} 1\n{hint_comments(cloud, '#')}"
        f"VERSION 0.7\nFIELDS x y z\nSIZE {size} {size} {size}\nTYPE F F F\nCOUNT 1 1 1\n"
        f"WIDTH {len(points)}\nHEIGHT 1\nVIEWPOINT {' '.join(f'{number:.17g}' for number in pose)}\n"
        f"POINTS {len(points)}\nDATA binary\n"
    )
    return header.encode(), np.ascontiguousarray(points, f"<f{size}").data


def as_viewpoint(pose: Sequence[float] | np.ndarray) -> tuple[float, ...] | None:
    """A checked x y z qw qx qy qz, or None for the identity. A quaternion of zeros, as was never set, is no turn."""
    if np.shape(pose) != (7,) or not all(map(math.isfinite, pose)):
        raise VoxproofError("a viewpoint is seven finite numbers: x y z qw qx qy qz")
    checked = tuple(map(float, pose if any(pose[4:]) else (*pose[:3], *_IDENTITY[3:])))
    return None if checked == _IDENTITY else checked


def _read_header(file: BinaryIO) -> _Header:
    entries, comments = {}, []
    for keyword, *words in header_lines(file):
        entries[keyword.upper()] = words
        if keyword == "#":
            comments.append([keyword, *words])
        if "DATA" in entries:
            break
    else:
        raise VoxproofError("not a PCD file, or a truncated one: there is no DATA line")
    names = [name.lower() for name in entries.get("FIELDS", entries.get("COLUMNS", []))]
    if missing := [axis for axis in "xyz" if axis not in names]:
        raise VoxproofError(f"no {', '.join(missing)} field{'s' if len(missing) > 1 else ''}")

    def per_field(keyword: str, default: str) -> list[str]:
        words = entries.get(keyword, [default] * len(names))
        if len(words) != len(names):
            raise VoxproofError(f"{keyword} has {len(words)} entries for {len(names)} FIELDS")
        return words

    kinds = per_field("TYPE", "F")
    sizes = [whole_number(word, "SIZE") for word in per_field("SIZE", "4")]
    counts = [whole_number(word, "COUNT") for word in per_field("COUNT", "1")]
    axes = [names.index(axis) for axis in "xyz"]
    for axis in axes:
        if (kinds[axis].upper(), sizes[axis]) not in _DTYPES or counts[axis] != 1:
            raise VoxproofError(
                f"{names[axis]} must be one number, not TYPE {kinds[axis]!r}, SIZE {sizes[axis]}, COUNT {counts[axis]}"
            )
    columns = [0, *accumulate(counts)]
    offsets = [0, *accumulate(size * count for size, count in zip(sizes, counts, strict=True))]
    return _Header(
        encoding=" ".join(entries["DATA"][:1]).lower(),
        points=_point_count(entries),
        width=whole_number(entries.get("WIDTH", ["1"])[0], "WIDTH"),
        point_values=columns[-1],
        point_bytes=offsets[-1],
        dtypes=[_DTYPES[kinds[axis].upper(), sizes[axis]] for axis in axes],
        columns=[columns[axis] for axis in axes],
        offsets=[offsets[axis] for axis in axes],
        viewpoint=as_viewpoint(numbers(entries["VIEWPOINT"], "VIEWPOINT")) if "VIEWPOINT" in entries else None,
        hints=commented_hints(comments),
        is_ours=bool(comments) and " ".join(comments[0]).startswith(_SIGNATURE),
    )


def _point_count(entries: dict[str, list[str]]) -> int:
    given = {
        key: whole_number(" ".join(entries[key][:1]), key) for key in ("WIDTH", "HEIGHT", "POINTS") if key in entries
    }
    grid = given["WIDTH"] * given.get("HEIGHT", 1) if "WIDTH" in given else None
    points = given.get("POINTS", grid)
    if points is None:
        raise VoxproofError("the header gives neither POINTS nor WIDTH")
    if grid not in (None, points):
        raise VoxproofError(f"POINTS is {points:,}, but WIDTH times HEIGHT is {grid:,}")
    if points == 0:
        raise VoxproofError("no points")
    limits.check_limit(points, limits.MAX_POINTS, "points")
    return points


def _bytes_left(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size - file.tell()


def _decode_ascii(file: BinaryIO, header: _Header) -> np.ndarray:
    from voxproof.io.text import parse_rows

    start = file.tell()
    file.seek(0)
    rows = parse_rows(file.read(), start)
    limits.check_held(header.points, len(rows), "points")
    rows.require(np.arange(len(rows)) < header.points, f"more than the header's {header.points:,} points")
    rows.require(rows.widths == header.point_values, f"a point must have the header's {header.point_values} values")
    return rows.columns(header.columns)


def _decode_binary(file: BinaryIO, header: _Header) -> np.ndarray:
    # Bytes beyond the last point are no fault: PCL pads its files to a whole page.
    limits.check_held(header.points, _bytes_left(file) // header.point_bytes, "points")
    body = np.empty(header.points * header.point_bytes, np.uint8)
    limits.check_held(header.points, file.readinto(body) // header.point_bytes, "points")  # type: ignore[attr-defined]
    if header.point_values == 3 and header.columns == [0, 1, 2] and len(set(header.dtypes)) == 1:
        return body.view(header.dtypes[0]).reshape(-1, 3)
    fields = zip(header.dtypes, header.offsets, strict=True)
    return np.stack([np.ndarray(header.points, dtype, body, at, header.point_bytes) for dtype, at in fields], axis=1)


def _decode_compressed(file: BinaryIO, header: _Header) -> np.ndarray:
    import lzf

    limits.check_held(8, _bytes_left(file), "bytes of compressed data")
    packed, unpacked = struct.unpack("<II", file.read(8))
    limits.check_held(packed, _bytes_left(file), "bytes of compressed data")
    if unpacked != header.points * header.point_bytes or unpacked > packed * _LZF_MAX_RATIO:
        raise VoxproofError(f"the compressed data does not hold the header's {header.points:,} points")
    try:
        body = lzf.decompress(file.read(packed), unpacked)
    except ValueError as error:
        raise VoxproofError("the compressed data is damaged") from error
    if body is None or len(body) != unpacked:
        raise VoxproofError("the compressed data is damaged")
    # Unlike the other encodings, this one stores all values of one field together.
    fields = zip(header.dtypes, header.offsets, strict=True)
    return np.stack([np.frombuffer(body, dtype, header.points, at * header.points) for dtype, at in fields], axis=1)


_DECODERS = {"ascii": _decode_ascii, "binary": _decode_binary, "binary_compressed": _decode_compressed}

"""What a file holds, in a few numbers."""

import re
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from voxproof.geometry.cloud import Cloud, Mesh, Points
from voxproof.geometry.up import axis_name
from voxproof.io.files import SUFFIXES, read

_GLANCE_BYTES = 4096


def _lists_objects(path: Path) -> bool:
    """Whether most of the first lines each name another mesh or cloud. Its numbers could pass for a cloud's."""
    with path.open("rb") as file:
        lines = [line for line in file.read(_GLANCE_BYTES).lower().splitlines() if line.strip(b" ,;")[:1] not in b"#"]
    cells = (cell for line in lines for cell in re.split(rb"[,;\t|]", line))
    suffixes = re.compile(rf".*(?:{'|'.join(map(re.escape, SUFFIXES))})\b".encode())
    return 0 < len(lines) <= 2 * len({named[0] for cell in cells if (named := suffixes.match(cell))})


def holds_data_set(path: Path) -> bool:
    """Whether a file is a list of objects, or packs many labelled clouds, and so is no single mesh or cloud."""
    suffix = path.suffix.lower()
    if suffix == ".npz" or suffix not in SUFFIXES:
        from voxproof.io.packed import is_packed

        return is_packed(path) or (suffix != ".npz" and _lists_objects(path))
    return suffix in (".txt", ".csv") and _lists_objects(path)


def summarise(path: str | PathLike[str]) -> dict[str, Any]:
    """What `voxproof info` prints of the file at `path`, in the file's own coordinates.

    The keys are `points` (or vertices), `faces` (triangles), `min`, `max`, and the rows `dropped` for being no points.
    Where the file states them, there are also `units`, `up` (an axis, or three numbers), `floor` and `viewpoint`.

    Example:
        `summarise("part.3mf")["units"]`
    """
    geometry = read(path)
    points: Points
    if isinstance(geometry, Mesh):
        points, faces, dropped = geometry.vertices, len(geometry.faces), 0
    else:
        points, faces, dropped = geometry.points, 0, geometry.dropped
    # Through str, so that a float32 prints with its own digits only.
    low, high = ([float(str(extreme(column))) for column in points.T] for extreme in (np.min, np.max))
    summary = {"points": len(points), "faces": faces, "min": low, "max": high, "dropped": dropped, **geometry.known}
    if "up" in summary:
        summary["up"] = axis_name(summary["up"]) or list(summary["up"])
    if isinstance(geometry, Cloud) and geometry.viewpoint:
        summary["viewpoint"] = list(geometry.viewpoint)
    return summary

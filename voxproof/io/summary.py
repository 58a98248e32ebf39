"""What a file holds, in a few numbers."""

from os import PathLike
from typing import Any

import numpy as np

from voxproof.geometry.cloud import Cloud, Mesh, Points
from voxproof.geometry.up import axis_name
from voxproof.io.files import read


def summarise(path: str | PathLike[str]) -> dict[str, Any]:
    """What `voxproof info` prints, in the file's own coordinates.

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

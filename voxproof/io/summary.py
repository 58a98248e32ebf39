"""What a file holds, in a few numbers."""

from os import PathLike
from typing import Any

import numpy as np

from voxproof.geometry.cloud import Mesh, Points
from voxproof.io.files import read


def summarise(path: str | PathLike[str]) -> dict[str, Any]:
    """`points` (or vertices), `faces` (triangles), `min`, `max`, and the rows `dropped` for not being finite."""
    geometry = read(path)
    points: Points
    if isinstance(geometry, Mesh):
        points, faces, dropped = geometry.vertices, len(geometry.faces), 0
    else:
        points, faces, dropped = geometry.points, 0, geometry.dropped
    # Through str, so that a float32 prints with its own digits only.
    low, high = ([float(str(extreme(column))) for column in points.T] for extreme in (np.min, np.max))
    return {"points": len(points), "faces": faces, "min": low, "max": high, "dropped": dropped}

"""Upright, oriented bounding boxes."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxproof.segment.gravity import spaced

_HEADINGS = np.radians(np.arange(0, 180, 2))
_DIRECTIONS = np.stack([np.cos(_HEADINGS), np.sin(_HEADINGS)], axis=1)
# The share of the points that may lie beyond each face. A sensor scatters stray points along an object's outline.
_STRAY = 0.004


@dataclass(frozen=True, eq=False)
class Box:
    """A box round what was seen of an object, in the frame's own coordinates and units.

    Args:
        centre: (3,).
        size: Its length, width and height, (3,). The length is the longer level side.
        rotation: (3, 3). Its columns are the directions of those three sides, so the last is up.

    Example:
        `(points - box.centre) @ box.rotation` gives points in the box's own axes.
    """

    centre: NDArray[np.float64]
    size: NDArray[np.float64]
    rotation: NDArray[np.float64]

    @property
    def corners(self) -> NDArray[np.float64]:
        """(8, 3). Two corners share an edge if their indices differ in one bit."""
        return self.centre + np.array(list(product((-0.5, 0.5), repeat=3))) * self.size @ self.rotation.T

    def to_dict(self) -> dict[str, Any]:
        return {name: np.round(getattr(self, name), 6).tolist() for name in ("centre", "size", "rotation")}


def upright_box(points: NDArray[np.floating], turn: NDArray[np.floating], floor: float | None, reach: float) -> Box:
    """The box of points (N, 3) that has the shortest outline from above.

    The least area would not do: two sides of a box, seen alone, fit a box along their diagonal just as tightly.

    Args:
        points: (N, 3).
        turn: The rotation that makes z up.
        floor: The height of the supporting plane, if there is one.
        reach: A box that ends within this of the plane is extended down to it.
    """
    turn = turn.astype(float)
    upright = spaced(points, 1500) @ turn.T
    along = (_DIRECTIONS @ spaced(upright, 250)[:, :2].T).astype(np.float32)
    along.sort(axis=1)
    skipped = along.shape[1] // 100
    widths = (along[:, -1 - skipped] - along[:, skipped]).reshape(2, -1)
    best = int(np.argmin(widths.sum(axis=0)))
    cos, sin = _DIRECTIONS[best]
    axes = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    ordered, skipped = np.sort(axes @ upright.T, axis=1), int(_STRAY * len(upright))
    low, high = ordered[:, skipped], ordered[:, -1 - skipped]
    if floor is not None and abs(low[2] - floor) < reach and high[2] > floor:
        low[2] = floor
    rotation, size = (axes @ turn).T, high - low
    centre = rotation @ (low + high) / 2
    if size[1] > size[0]:
        rotation, size = rotation[:, [1, 0, 2]] * (1, -1, 1), size[[1, 0, 2]]
    return Box(centre, size, rotation)

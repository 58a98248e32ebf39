"""Which way is up, and the rotation that makes it z."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from voxproof.errors import VoxproofError

type Up = str | Sequence[float] | np.ndarray
"""An axis such as "y" or "-y", three numbers, or their text "X,Y,Z"."""

UP_AXES = {
    "x": np.array([[0.0, 0, -1], [0, 1, 0], [1, 0, 0]]),
    "y": np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "z": np.eye(3),
}
"""The rotation that brings each axis to z. None mirrors."""
UP_AXES |= {f"-{axis}": np.diag([1.0, -1, -1]) @ matrix for axis, matrix in UP_AXES.items()}


def as_direction(up: Up) -> tuple[float, float, float]:
    """The unit vector of any spelling of up."""
    try:
        if isinstance(up, str) and (axis := up.strip().lower().removeprefix("+")) in UP_AXES:
            x, y, z = UP_AXES[axis][2].tolist()
        elif isinstance(up, str):
            x, y, z = map(float, up.strip("()[] ").replace(",", " ").replace(";", " ").split())
        else:
            x, y, z = map(float, up)
    except TypeError, ValueError:
        x = y = z = math.nan
    if not 0 < (length := math.hypot(x, y, z)) < math.inf:
        raise VoxproofError(f"up must be one of {', '.join(UP_AXES)}, or a direction X,Y,Z, not {up!r}")
    length = 1 if abs(length - 1) < 1e-12 else length  # so that a direction stays exactly what it is
    return x / length, y / length, z / length


def axis_name(up: Up) -> str | None:
    """The axis that `up` is, such as "-y", or None for any other direction."""
    return next((axis for axis in UP_AXES if as_direction(axis) == as_direction(up)), None)


def turn_to_z(up: Up) -> NDArray[np.float64]:
    """The rotation that takes `up` to z: that of the nearest axis, and then the shortest turn that is left."""
    direction = np.array(as_direction(up))
    first = max(UP_AXES.values(), key=lambda matrix: matrix[2] @ direction)
    x, y, z = first @ direction
    return quaternion_matrix((1 + z, y, -x, 0)) @ first


def quaternion_matrix(quaternion: Sequence[float]) -> NDArray[np.float64]:
    """The rotation of (w, x, y, z), which may have any length but 0."""
    w, x, y, z = np.divide(quaternion, math.hypot(*quaternion))
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + 2 * (w * cross + cross @ cross)

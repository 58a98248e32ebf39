"""Turning, stretching and thinning clouds."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxproof.geometry.cloud import Points
from voxproof.geometry.up import quaternion_matrix
from voxproof.jit import kernel, numpy_first


def rotation(axis: int, degrees: float) -> NDArray[np.float64]:
    """The matrix that turns counter-clockwise about axis 0, 1 or 2."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    a, b = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.zeros((3, 3))
    matrix[axis, axis], matrix[a, a], matrix[a, b], matrix[b, a], matrix[b, b] = 1, cos, -sin, sin, cos
    return matrix


def any_rotation(rng: np.random.Generator) -> NDArray[np.float64]:
    """Every orientation is as likely as any other."""
    return quaternion_matrix(rng.standard_normal(4).tolist())


def _plain_transform(points: Points, matrix: np.ndarray, centre: np.ndarray, destination: Points) -> Points:
    x, y, z = (points - centre).T
    return np.stack([a * x + b * y + c * z for a, b, c in matrix], axis=1).astype(points.dtype) + destination


@numpy_first(_plain_transform)
@kernel
def _transform(points: Points, matrix: np.ndarray, centre: np.ndarray, destination: Points) -> Points:
    moved = np.empty_like(points)
    for i in range(len(points)):
        x, y, z = points[i, 0] - centre[0], points[i, 1] - centre[1], points[i, 2] - centre[2]
        for axis in range(3):
            moved[i, axis] = matrix[axis, 0] * x + matrix[axis, 1] * y + matrix[axis, 2] * z
            moved[i, axis] += destination[axis]
    return moved


def transform(points: Points, matrix: np.ndarray, centre: np.ndarray, destination: ArrayLike = (0, 0, 0)) -> Points:
    """`matrix` applied to each point's offset from `centre`, plus `destination`, in the points' own precision."""
    return _transform(points, np.ascontiguousarray(matrix), centre, np.asarray(destination, points.dtype))


def subsample(points: Points, count: int, rng: np.random.Generator) -> Points:
    """At most `count` of the points, drawn without repeats."""
    if len(points) <= count:
        return points
    return points.take(rng.choice(len(points), count, replace=False, shuffle=False), axis=0)

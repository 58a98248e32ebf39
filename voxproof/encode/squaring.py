"""Turning a cloud so that its faces and edges lie along the axes. Furniture then looks the same from any pose.

A flat patch's covariance matrix is diagonal only in a frame that has the patch's normal as an axis, and a straight
edge's only in one that has its direction. So the frame is the one that makes all the patches' most nearly diagonal.
"""

import math
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from voxproof.geometry.cloud import Points
from voxproof.geometry.motion import subsample, transform
from voxproof.jit import fast_kernel, kernel

SAMPLE = 2048
PATCHES = 128
RADIUS = 0.4
# A single plane leaves the turn about its normal open, and this settles it in favour of the stated up.
UP_WEIGHT = 1.0
_SWEEPS = 8
_ORDERS = np.array(list(permutations(range(3))))

_AXES_STEPS = (
    f"Square the cloud. Draw {SAMPLE} of the points, and {PATCHES} centres from those. r is {RADIUS} of the root mean "
    "square distance of the points from their mean.",
    "For each centre take the covariance matrix of the points, weighted by max(0, 1 - distance² / r²), and divide it "
    f"by its trace. Add the matrix diag(0, 0, {UP_WEIGHT:g}).",
    "Find the three axes in which the squares of all those matrices' off-diagonal elements have the least sum, by "
    "Jacobi rotations from the present axes.",
)
STRAIGHTENING_STEPS = (
    *_AXES_STEPS,
    "Of the ways to order and point them, take the one nearest to the present axes. Express all n points in that.",
)
SQUARING_STEPS = (
    *_AXES_STEPS,
    "z is the one nearest to the present z. Of the others, y is the one on which the points have the greater absolute "
    "covariance with z. Point x and y so that both covariances are positive. Express all n points in those axes.",
)

type Matrices = NDArray[np.float64]


@fast_kernel
def _patch_shapes(columns: NDArray[np.float32], centres: NDArray[np.int64]) -> Matrices:
    """The covariance round each centre, with a trace of 1. `columns` is (3, N), in units of the patches' radius."""
    shapes = np.zeros((len(centres) + 1, 3, 3))
    xs, ys, zs = columns[0], columns[1], columns[2]
    for number, centre in enumerate(centres):
        total = sx = sy = sz = xx = yy = zz = xy = xz = yz = np.float32(0)
        cx, cy, cz = xs[centre], ys[centre], zs[centre]
        for i in range(len(xs)):
            x, y, z = xs[i] - cx, ys[i] - cy, zs[i] - cz
            weight = max(np.float32(1) - x * x - y * y - z * z, np.float32(0))
            wx, wy, wz = weight * x, weight * y, weight * z
            total, sx, sy, sz = total + weight, sx + wx, sy + wy, sz + wz
            xx, yy, zz, xy, xz, yz = xx + wx * x, yy + wy * y, zz + wz * z, xy + wx * y, xz + wx * z, yz + wy * z
        mx, my, mz = sx / total, sy / total, sz / total
        xx, yy, zz, xy, xz, yz = xx - sx * mx, yy - sy * my, zz - sz * mz, xy - sx * my, xz - sx * mz, yz - sy * mz
        trace = max(xx + yy + zz, np.float32(1e-12))
        for place, value in enumerate((xx, xy, xz, xy, yy, yz, xz, yz, zz)):
            shapes[number, place // 3, place % 3] = value / trace
    shapes[-1, 2, 2] = UP_WEIGHT
    return shapes


@kernel
def joint_axes(shapes: Matrices, sweeps: int = _SWEEPS) -> Matrices:
    """The rotation, with axes as rows, in which the matrices are most nearly diagonal (Cardoso and Souloumiac 1996)."""
    axes, shapes = np.eye(3), shapes.copy()
    for step in range(3 * sweeps):
        p, q = step % 3, (step + 1) % 3
        along = across = 0.0
        for shape in shapes:
            gap, off = shape[p, p] - shape[q, q], 2 * shape[p, q]
            along, across = along + gap * gap - off * off, across + 2 * gap * off
        angle = math.atan2(across, along) / 4
        cos, sin = math.cos(angle), math.sin(angle)
        for shape in shapes:
            for k in range(3):
                shape[p, k], shape[q, k] = cos * shape[p, k] + sin * shape[q, k], cos * shape[q, k] - sin * shape[p, k]
            for k in range(3):
                shape[k, p], shape[k, q] = cos * shape[k, p] + sin * shape[k, q], cos * shape[k, q] - sin * shape[k, p]
        for k in range(3):
            axes[p, k], axes[q, k] = cos * axes[p, k] + sin * axes[q, k], cos * axes[q, k] - sin * axes[p, k]
    return axes


def _frame(points: Points, rng: np.random.Generator) -> tuple[Matrices | None, np.ndarray, Matrices]:
    """The cloud's axes in any order, or None if it has no size, then its centre and its covariance matrix."""
    columns = subsample(points, SAMPLE, rng).T.astype(np.float64, order="C")
    centre = columns.mean(axis=1)
    columns -= centre[:, None]
    scatter = columns @ columns.T / columns.shape[1]
    if not (radius := RADIUS * math.sqrt(scatter.trace())):
        return None, centre, scatter
    centres = rng.integers(columns.shape[1], size=PATCHES)
    return joint_axes(_patch_shapes((columns / radius).astype(np.float32), centres)), centre, scatter


def straightened(points: Points, rng: np.random.Generator) -> Points:
    """The cloud in its own axes, by the least turn that does it. Unlike `squared`, this keeps which way it faces."""
    axes, centre, _ = _frame(points, rng)
    if axes is None:
        return points
    axes = axes[_ORDERS[np.abs(axes[_ORDERS, range(3)]).sum(axis=1).argmax()]]
    return transform(points, axes * np.copysign(1, axes.diagonal())[:, None], centre)


def squared(points: Points, rng: np.random.Generator) -> Points:
    """The cloud in its own axes, possibly mirrored, with a back or a far side toward +y. Tilt must be under 45°."""
    axes, centre, scatter = _frame(points, rng)
    if axes is None:
        return points
    axes = axes[np.argsort(np.abs(axes[:, 2]))]
    axes[2] *= np.sign(axes[2, 2])
    leaning = axes[:2] @ scatter @ axes[2]
    axes[:2] = (axes[:2] * np.copysign(1, leaning)[:, None])[np.argsort(np.abs(leaning))]
    return transform(points, axes, centre)

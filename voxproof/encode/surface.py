"""The shape of a cloud's surface round some of its points, and the axes along which that surface lies.

Each function is plain NumPy, which an export turns into ONNX. Training uses the kernel beside it, which is faster.
"""

import math

import numpy as np

from voxproof.encode.base import Tensor
from voxproof.encode.squaring import joint_axes
from voxproof.jit import fast_kernel

_RIDGE = 1e-4
_SWEEPS = 4
# A single plane leaves the turn about its normal open, and this settles it in favour of the stated up.
_UP = np.diag([0, 0, 3]).reshape(1, 3, 3).astype(np.float32)


def spread_places(count: int) -> np.ndarray:
    """Places from 0 to 1, any first few of which are evenly spread, and which fall in step with no scan line."""
    return np.arange(count) * (math.sqrt(5) - 1) / 2 % 1


def plain_moments(columns: Tensor, patches: int, radius: float) -> Tensor:
    """(13, patches), about each of the first points of `columns` (3, N), with weights that fall to 0 at `radius`.

    The rows are the covariance matrix with a trace of 1, the offset of the mean, and the share of the points.
    """
    centres, squares = columns[:, :patches], (columns * columns).sum(axis=0, keepdims=True)
    weights = np.maximum(1 - (squares.T + squares[:, :patches] - 2 * columns.T @ centres) / radius**2, 0)
    total = weights.sum(axis=0, keepdims=True)
    mean = columns @ weights / total
    second = (columns[:, None] * columns[None]).reshape(9, -1) @ weights / total
    covariance = second - (mean[:, None] * mean[None]).reshape(9, -1)
    trace = covariance[::4].sum(axis=0, keepdims=True) + _RIDGE
    return np.concatenate([covariance / trace, mean - centres, total / columns.shape[1]])


@fast_kernel
def fast_moments(columns: Tensor, patches: int, radius: float) -> Tensor:
    moments, count = np.empty((13, patches), np.float32), columns.shape[1]
    xs, ys, zs, falloff = columns[0].copy(), columns[1].copy(), columns[2].copy(), np.float32(radius**-2)
    for patch in range(patches):
        total = sx = sy = sz = xx = yy = zz = xy = xz = yz = np.float32(0)
        cx, cy, cz = xs[patch], ys[patch], zs[patch]
        for i in range(count):
            x, y, z = xs[i] - cx, ys[i] - cy, zs[i] - cz
            weight = max(np.float32(1) - (x * x + y * y + z * z) * falloff, np.float32(0))
            wx, wy, wz = weight * x, weight * y, weight * z
            total, sx, sy, sz = total + weight, sx + wx, sy + wy, sz + wz
            xx, yy, zz, xy, xz, yz = xx + wx * x, yy + wy * y, zz + wz * z, xy + wx * y, xz + wx * z, yz + wy * z
        mx, my, mz = sx / total, sy / total, sz / total
        xx, yy, zz, xy, xz, yz = xx - sx * mx, yy - sy * my, zz - sz * mz, xy - sx * my, xz - sx * mz, yz - sy * mz
        trace = xx + yy + zz + np.float32(_RIDGE) * total
        for row, value in enumerate((xx, xy, xz, xy, yy, yz, xz, yz, zz)):
            moments[row, patch] = value / trace
        moments[9, patch], moments[10, patch], moments[11, patch], moments[12, patch] = mx, my, mz, total / count
    return moments


def plain_axes(shapes: Tensor) -> Tensor:
    """`joint_axes`: the rotation in which the matrices (M, 3, 3) are most nearly diagonal."""
    axes = unit = np.eye(3, dtype=np.float32)
    for step in range(3 * _SWEEPS):
        p, q = step % 3, (step + 1) % 3
        gap, off = shapes[:, p, p] - shapes[:, q, q], 2 * shapes[:, p, q]
        angle = np.arctan2((2 * gap * off).sum(), (gap * gap - off * off).sum()) / 4
        plane, across = np.diag(unit[p] + unit[q]), np.outer(unit[p], unit[q])
        turn = unit - plane + np.cos(angle) * plane + np.sin(angle) * (across - across.T)
        shapes, axes = turn @ shapes @ turn.T, turn @ axes
    return axes


def own_axes(covariances: Tensor, columns: Tensor, fast: bool) -> Tensor:
    """The axes, as rows, along which the patches' `covariances` (9, M) lie. They may be mirrored.

    z is the one nearest to up. Of the others, the points `columns` (3, N) lean most along y, and toward +x and +y.
    """
    shapes = np.concatenate([covariances.T.reshape(-1, 3, 3), _UP])
    axes = joint_axes(shapes.astype(float), _SWEEPS).astype(np.float32) if fast else plain_axes(shapes)
    axes = axes[np.argsort(np.abs(axes[:, 2]))]
    up = axes[2:] * np.sign(axes[2:, 2:])
    leaning = axes[:2] @ columns @ (up @ columns).T
    level = axes[:2] * np.where(leaning < 0, np.float32(-1), np.float32(1))
    return np.concatenate([level[np.argsort(np.abs(leaning[:, 0]))], up])

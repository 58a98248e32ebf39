"""Bounding boxes."""

import numpy as np
from numpy.typing import NDArray

from voxproof.jit import compiled, numpy_first


def plain_bounds(points: NDArray[np.floating]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """`bounds` in NumPy, which is twenty times as quick over long rows as over rows of three."""
    even = len(points) // 64 * 64
    blocks, rest = points[:even].reshape(-1, 192), points[even:]
    low = np.vstack([blocks.min(axis=0, initial=np.inf).reshape(-1, 3), rest]).min(axis=0)
    high = np.vstack([blocks.max(axis=0, initial=-np.inf).reshape(-1, 3), rest]).max(axis=0)
    return low.astype(np.float64), high.astype(np.float64)


@numpy_first(plain_bounds)
@compiled(fastmath={"nnan", "ninf", "nsz", "reassoc"})
def bounds(points: NDArray[np.floating]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The lowest and highest corner."""
    flat = points.reshape(-1)
    # A block is a whole number of points and of SIMD vectors.
    block = 192 if len(flat) >= 192 else len(flat)
    lows, highs = flat[len(flat) - block :].copy(), flat[len(flat) - block :].copy()
    for start in range(0, len(flat) - block, block):
        values = flat[start : start + block]
        for lane in range(block):
            lows[lane] = min(lows[lane], values[lane])
            highs[lane] = max(highs[lane], values[lane])
    low, high = np.empty(3), np.empty(3)
    for axis in range(3):
        low[axis], high[axis] = lows[axis::3].min(), highs[axis::3].max()
    return low, high


def longest_side(points: NDArray[np.floating]) -> float:
    low, high = bounds(points)
    return float((high - low).max())


def inner_bounds(points: NDArray[np.floating], share: float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The box that is left when `share` of the points are skipped at each end of each axis."""
    skipped = int(share * len(points))
    ordered = np.sort(points.T.copy(), axis=1)
    return ordered[:, skipped].astype(float), ordered[:, -1 - skipped].astype(float)

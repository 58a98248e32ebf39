"""Telling an organised cloud (H, W, 3) from a batch of clouds (B, N, 3), which no shape alone can do."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_SAMPLED_ROWS = 32
_FEWEST_IN_BATCH = 64


def is_batch(array: NDArray[Any]) -> bool:
    """Whether an array of three axes holds one cloud in each row, and not one sensor's image.

    It is an image if neighbouring pixels, both across and down, hold neighbouring points. It is also one if neither
    side is more than twice the other, and its rows either are shorter than 64 or have invalid pixels before their end.
    A single row or column is one cloud. Only a few rows are read, so the array may be a memory map.

    Args:
        array: (A, B, C) with x, y and z first on the last axis. An array with another number of axes is no batch.

    Example:
        `is_batch(rng.normal(size=(32, 1024, 3)))` is true.
    """
    if len(array.shape) != 3 or min(array.shape[:2]) < 2:
        return False
    height, width, _ = array.shape
    picked = np.unique(np.linspace(0, height - 2, _SAMPLED_ROWS).astype(int))
    rows, below = (_with_gaps_as_nan(array[numbers][..., :3]) for numbers in (picked, picked + 1))
    if max(height, width) <= 2 * min(height, width):
        invalid = np.isnan(rows[..., 0])
        if width < _FEWEST_IN_BATCH or (invalid[:, :-1] & ~invalid[:, 1:]).any():
            return False
    valid = rows[~np.isnan(rows[..., 0])]
    apart = _typical_length(valid - np.random.default_rng(0).permutation(valid))
    near = max(_typical_length(np.diff(rows, axis=1)), _typical_length(below - rows))
    return not near < apart / 4


def _with_gaps_as_nan(pixels: NDArray[Any]) -> NDArray[np.float64]:
    valid = np.isfinite(pixels).all(axis=-1, keepdims=True) & pixels.any(axis=-1, keepdims=True)
    return np.where(valid, pixels.astype(np.float64), np.nan)


def _typical_length(steps: NDArray[np.float64]) -> float:
    lengths = np.abs(steps).max(axis=-1, initial=0)
    lengths = lengths[lengths > 0]  # Padding by repetition says nothing, and nor does a gap.
    return float(np.median(lengths)) if len(lengths) else np.inf

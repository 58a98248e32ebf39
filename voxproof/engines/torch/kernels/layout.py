"""What the two convolutions share: channels-last volumes, and the offsets of their patches."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from voxproof.engines.torch.kernels.runtime import empty
from voxproof.engines.torch.kernels.sparse import widest
from voxproof.engines.torch.kernels.vectors import Width

# Weight gradients are summed in this many parts whatever the number of threads, so that their bits never vary.
GRADIENT_PARTS = 8


class Patches(NamedTuple):
    """Offsets that line up the runs of a channels-last image's patch with those of a (depth, y, x, channel) filter."""

    image_runs: np.ndarray
    filter_runs: np.ndarray
    filter_corners: np.ndarray
    width: Width


def patches(image_shape: Sequence[int], filters_shape: Sequence[int]) -> Patches:
    """For an image (D, H, W, C) and filters (count, kd, kh, kw, C)."""
    count, depth, rows, columns, channels = filters_shape
    width = widest(columns * channels)
    row_starts = pixel_offsets(image_shape, (depth, rows, 1))
    image_runs = np.add.outer(row_starts, np.arange(0, columns * channels, width.floats)).ravel()
    size = math.prod(filters_shape[1:])
    return Patches(image_runs, np.arange(0, size, width.floats), np.arange(count) * size, width)


def pixel_offsets(image_shape: Sequence[int], counts: Sequence[int], step: int = 1) -> np.ndarray:
    """Where a grid of pixels starts in an image (D, H, W, C), in row-major order."""
    _, rows, columns, channels = image_shape
    z, y, x = np.ix_(*(np.arange(count) * step for count in counts))
    return (((z * rows + y) * columns + x) * channels).ravel()


def convolves(x_shape: Sequence[int], weight_shape: Sequence[int]) -> bool:
    """Whether the shapes are those of an ungrouped, unpadded 2D or 3D convolution, with offsets that fit 32 bits."""
    return (
        len(x_shape) == len(weight_shape) in (4, 5)
        and x_shape[0] > 0
        and x_shape[1] == weight_shape[1]
        and all(size >= taps for size, taps in zip(x_shape[2:], weight_shape[2:], strict=True))
        and math.prod(x_shape[2:]) * max(weight_shape[:2]) < 1 << 27
    )


def as_volume(tensor: Tensor) -> Tensor:
    """Images or 2D filters as volumes of depth one."""
    return tensor.unsqueeze(2) if tensor.ndim == 4 else tensor


def pad_axis(tensor: Tensor, axis: int, multiple: int) -> Tensor:
    missing = -tensor.shape[axis] % multiple
    return functional.pad(tensor, (0, 0) * (tensor.ndim - 1 - axis) + (0, missing)) if missing else tensor


def gradient_parts(samples: int, *shape: int) -> np.ndarray:
    return empty(min(samples, GRADIENT_PARTS), *shape)


def summed(parts: np.ndarray) -> Tensor:
    return torch.from_numpy(parts.sum(0))

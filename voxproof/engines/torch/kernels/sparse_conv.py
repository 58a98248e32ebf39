"""A first layer's convolution and ReLU, whose cost follows the number of occupied voxels.

Each nonzero input adds its flipped filter to a canvas that is padded so that no edge needs a test. The output is the
canvas's middle.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.nn import functional

from voxproof.engines.torch.kernels import layout
from voxproof.engines.torch.kernels.runtime import array, empty, helper, launch, share, threaded
from voxproof.engines.torch.kernels.sparse import accumulate
from voxproof.engines.torch.kernels.vectors import LANES, REGISTER, if_below, load, maximum, store

PIXELS = 256
# Above this share of nonzeros the dense convolution is quicker.
DENSE = 0.5
DENSITY_SAMPLE_STEP = 251


def conv_relu_fits(x_shape: Sequence[int], weight_shape: Sequence[int]) -> bool:
    """Whether `conv_relu` applies. It is meant for a net's first layer, whose input is mostly zeros."""
    return layout.convolves(x_shape, weight_shape)


def conv_relu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Stride-1 unpadded 2D or 3D convolution, then ReLU. Differentiable; the result may be channels-last."""
    if not conv_relu_fits(x.shape, weight.shape) or bias.shape != weight.shape[:1]:
        raise ValueError(f"conv_relu does not fit input {x.shape}, weight {weight.shape} and bias {bias.shape}")
    sample = array(x).ravel()[::DENSITY_SAMPLE_STEP]
    if x.requires_grad or np.count_nonzero(sample) > DENSE * sample.size:
        return torch.relu((functional.conv2d if x.ndim == 4 else functional.conv3d)(x, weight, bias))
    filters = layout.pad_axis(layout.as_volume(weight), 0, LANES).flip(2, 3, 4).movedim(0, -1)
    out = _ConvRelu.apply(layout.as_volume(x), filters, layout.pad_axis(bias, 0, LANES))
    out = (out if out.shape[-1] == len(weight) else out[..., : len(weight)]).movedim(-1, 1)
    return out.squeeze(2) if x.ndim == 4 else out


class _ConvRelu(torch.autograd.Function):
    """x (N, C, D, H, W) and flipped filters (C, kd, kh, kw, O) give (N, D', H', W', O)."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, filters: Tensor, bias: Tensor) -> Tensor:
        sizes, taps, outputs = np.array(x.shape[2:]), np.array(filters.shape[1:4]), len(bias)
        canvas_shape = (*(sizes + taps - 1), outputs)
        out = empty(len(x), *(sizes - taps + 1), outputs)
        corners = layout.pixel_offsets(canvas_shape, x.shape[2:])
        middle = layout.pixel_offsets(canvas_shape, filters.shape[1:4])[-1]
        places = middle + layout.pixel_offsets(canvas_shape, out.shape[1:4])
        canvases = empty(torch.get_num_threads(), np.prod(canvas_shape))
        ctx.geometry = corners, places, *layout.patches(canvas_shape, filters.shape)
        ctx.canvas_size, ctx.filters_shape = canvases.shape[1], filters.shape
        aligned = empty(*filters.shape)
        aligned[:] = array(filters)
        launch(_forward, array(x.flatten(2)), aligned, array(bias), out, canvases, *ctx.geometry)
        result = torch.from_numpy(out)
        ctx.save_for_backward(x, result)
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, Tensor]:
        x, out = ctx.saved_tensors
        filter_grads = layout.gradient_parts(len(x), *ctx.filters_shape)
        bias_grads = empty(len(x), out.shape[-1])
        canvases = empty(torch.get_num_threads(), ctx.canvas_size)
        tensors = array(x.flatten(2)), array(out), array(grad)
        launch(_backward, *tensors, filter_grads, bias_grads, canvases, *ctx.geometry)
        return None, layout.summed(filter_grads), layout.summed(bias_grads)


@helper
def _occupied(image: Any, first: int) -> tuple[Any, Any, Any]:
    """The nonzeros among PIXELS pixels of an image (C, pixels): their pixels from `first`, channels and values."""
    pixels = np.empty(len(image) * PIXELS, np.uint32)
    channels = np.empty_like(pixels)
    values = np.empty(len(pixels), np.float32)
    count = np.uint64(0)
    for channel in range(len(image)):
        for pixel in range(min(PIXELS, image.shape[1] - first)):
            pixels[count] = pixel
            channels[count] = channel
            values[count] = value = image[channel, np.uint64(first + pixel)]
            count += np.uint64(value != 0)
    return pixels, channels, values[:count]


@threaded
def _forward(threads: int, *arrays: Any) -> None:
    for thread in prange(threads):
        _forward_samples(thread, threads, arrays)


@helper
def _forward_samples(thread: int, threads: int, arrays: Any) -> None:
    x, filters, bias, out, canvases, corners, places, image_runs, filter_runs, filter_corners, width = arrays
    canvas = canvases[thread]
    first_sample, last_sample = share(thread, threads, len(x))
    for sample in range(first_sample, last_sample):
        canvas[:] = 0
        for first in range(0, len(corners), PIXELS):
            pixels, channels, values = _occupied(x[sample], first)
            target = canvas, corners[first : first + PIXELS], image_runs, pixels
            accumulate(target, (filters.ravel(), filter_corners, filter_runs, channels), values, width)
        for pixel in range(len(places)):
            for lane in range(0, len(bias), LANES):
                value = load(canvas, places[pixel] + lane, REGISTER) + load(bias, lane, REGISTER)
                store(out, (sample * len(places) + pixel) * len(bias) + lane, maximum(value, 0.0))


@threaded
def _backward(threads: int, *arrays: Any) -> None:
    for thread in prange(threads):
        _backward_parts(thread, threads, arrays)


@helper
def _backward_parts(thread: int, threads: int, arrays: Any) -> None:
    x, out, grad, filter_grads, bias_grads, canvases = arrays[:6]
    corners, places, image_runs, filter_runs, filter_corners, width = arrays[6:]
    canvas, outputs = canvases[thread], out.shape[-1]
    canvas[:] = 0
    first_part, last_part = share(thread, threads, len(filter_grads))
    for part in range(first_part, last_part):
        filter_grad = filter_grads[part].ravel()
        filter_grad[:] = 0
        for sample in range(part, len(x), len(filter_grads)):
            bias_grad = bias_grads[sample]
            bias_grad[:] = 0
            for pixel in range(len(places)):
                for lane in range(0, outputs, LANES):
                    at = (sample * len(places) + pixel) * outputs + lane
                    passed = if_below(0.0, load(out, at, REGISTER), load(grad, at, REGISTER), 0.0)
                    store(canvas, places[pixel] + lane, passed)
                    store(bias_grad, lane, load(bias_grad, lane, REGISTER) + passed)
            for first in range(0, len(corners), PIXELS):
                pixels, channels, values = _occupied(x[sample], first)
                source = canvas, corners[first : first + PIXELS], image_runs, pixels
                accumulate((filter_grad, filter_corners, filter_runs, channels), source, values, width)

"""Convolution, ReLU and max pooling as one differentiable step.

Only a window's winner, if positive, passes a gradient on, so the backward pass is sparse. Winograd's rounding must not
choose that winner: it would turn the exact zeros and ties of empty space into noise. The forward pass therefore marks
every corner that might lead, and close calls are settled here by direct sums.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numba import prange
from numba.cpython.unsafe.numbers import trailing_zeros
from torch import Tensor

from voxproof.engines.torch.kernels import layout
from voxproof.engines.torch.kernels.runtime import array, empty, helper, launch, share, threaded
from voxproof.engines.torch.kernels.sparse import accumulate
from voxproof.engines.torch.kernels.vectors import LANES, REGISTER, full, load, magnitude, total
from voxproof.engines.torch.kernels.winograd import PANEL, TAPS, pooled_convolution

# A generous bound on Winograd's error, as a share of the largest input times the filter's norm.
ROUNDING = 2e-5
WINDOWS = 192


def conv_relu_pool_fits(x_shape: Sequence[int], weight_shape: Sequence[int]) -> bool:
    """Whether `conv_relu_pool` applies and pays: 3 to 5 taps along rows and columns, and not just a few channels."""
    return (
        layout.convolves(x_shape, weight_shape)
        and all(3 <= taps <= TAPS for taps in weight_shape[-2:])
        and min(weight_shape[:2]) >= 4
    )


def conv_relu_pool(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Stride-1 unpadded 2D or 3D convolution, ReLU, and a 2-wide stride-2 max pool. Differentiable.

    As in Caffe, pooled sizes round up and a tie goes to the first position. Channels-last input saves a copy.
    """
    if not layout.convolves(x.shape, weight.shape) or max(weight.shape[-2:]) > TAPS or bias.shape != weight.shape[:1]:
        raise ValueError(f"conv_relu_pool does not fit input {x.shape}, weight {weight.shape} and bias {bias.shape}")
    padded = (
        layout.pad_axis(layout.as_volume(x).movedim(1, -1), 4, LANES).contiguous(),
        layout.pad_axis(layout.pad_axis(layout.as_volume(weight), 0, PANEL), 1, LANES),
        layout.pad_axis(bias, 0, PANEL),
    )
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in padded):
        out = _ConvReluPool.apply(*padded)
    else:
        out, _ = pooled_convolution(*padded, None)
    out = out if out.shape[1] == len(weight) else out[:, : len(weight)]
    return out.squeeze(2) if x.ndim == 4 else out


class _ConvReluPool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        lowest, highest = x.aminmax()
        slack = ROUNDING * torch.maximum(-lowest, highest) * weight.flatten(1).norm(dim=1)
        out, ctx.leaders = pooled_convolution(x, weight, bias, slack)
        ctx.save_for_backward(x, weight, bias, slack, out)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        x, weight, bias, slack, out = ctx.saved_tensors
        filters = array(weight.movedim(1, -1))
        image_shape, window = x.shape[1:], (2 if x.shape[1] > weight.shape[2] else 1, 2, 2)
        origins = layout.pixel_offsets(image_shape, out.shape[2:], step=2)
        corners = np.add.outer(origins, layout.pixel_offsets(image_shape, window))
        x_grad = empty(len(x) if ctx.needs_input_grad[0] else 0, *image_shape)
        filter_grads = layout.gradient_parts(len(x), *filters.shape)
        bias_grads = empty(len(x), len(bias))
        layer = filters.ravel(), array(bias), array(slack)
        pooled = array(out.flatten(2)), array(grad.flatten(2)), ctx.leaders
        grads, patches = (x_grad, filter_grads, bias_grads), layout.patches(image_shape, filters.shape)
        launch(_backward, array(x.flatten(1)), *layer, *pooled, *grads, corners, *patches)
        weight_grad = layout.summed(filter_grads).movedim(-1, 1).contiguous()
        return torch.from_numpy(x_grad) if len(x_grad) else None, weight_grad, layout.summed(bias_grads)


@threaded
def _backward(threads: int, *arrays: Any) -> None:
    for thread in prange(threads):
        _backward_parts(thread, threads, arrays)


@helper
def _backward_parts(thread: int, threads: int, arrays: Any) -> None:
    x, layer, pooled, patches = arrays[0], arrays[1:4], arrays[4:7], arrays[11:]
    x_grad, filter_grads, bias_grads, corners = arrays[7:11]
    image_runs, filter_runs, filter_corners, width = patches
    first_part, last_part = share(thread, threads, len(filter_grads))
    for part in range(first_part, last_part):
        filter_grad = filter_grads[part].ravel()
        filter_grad[:] = 0
        for sample in range(part, len(x), len(filter_grads)):
            bias_grads[sample] = 0
            if len(x_grad):
                x_grad[sample].ravel()[:] = 0
            for first in range(0, len(corners), WINDOWS):
                sites, channels, values = _winners(x[sample], layer, pooled, sample, first, corners, patches)
                for term in range(len(values)):
                    bias_grads[sample, channels[term]] += values[term]
                places = corners[first : first + WINDOWS].ravel()
                target = filter_grad, filter_corners, filter_runs, channels
                accumulate(target, (x[sample], places, image_runs, sites), values, width)
                if len(x_grad):
                    target = x_grad[sample].ravel(), places, image_runs, sites
                    accumulate(target, (layer[0], filter_corners, filter_runs, channels), values, width)


@helper
def _winners(image: Any, layer: Any, pooled: Any, sample: int, first: int, corners: Any, patches: Any) -> Any:
    """The gradients that pass WINDOWS windows: their corners, counted from window `first`, channels and values."""
    filters, bias, slack = layer
    out, grad, leaders = pooled[0][sample], pooled[1][sample], pooled[2][sample]
    image_runs, _, filter_corners, _ = patches
    run = len(filters) // len(bias) // len(image_runs)
    sites = np.empty(WINDOWS * len(bias), np.uint32)
    channels = np.empty_like(sites)
    values = np.empty(len(sites), np.float32)
    count = np.uint64(0)
    for index in range(min(WINDOWS, len(corners) - first)):
        window = np.uint64(first + index)
        tied = 0
        for channel in range(len(bias)):
            bits = leaders[window, channel]
            tied |= bits if bits & (bits - 1) else 0
        repeats = _repeats(image, corners[window], tied, image_runs, run) if tied else 0
        for channel in range(len(bias)):
            marked = np.int64(leaders[window, channel])
            bits = marked & ~repeats
            if (bits & (bits - 1) != 0) | ((marked != 0) & (out[channel, window] < slack[channel])):
                start = filter_corners[channel]
                bits = _settle(image, corners[window], bits, filters, start, bias[channel], image_runs, run)
            sites[count] = index * corners.shape[1] + trailing_zeros(bits)
            channels[count] = channel
            values[count] = value = grad[channel, window]
            count += np.uint64((bits != 0) & (value != 0))
    return sites, channels, values[:count]


@helper
def _repeats(image: Any, corners: Any, among: int, image_runs: Any, run: int) -> int:
    """Of the corners `among`, those whose patch is the same as an earlier one's."""
    repeats = 0
    for later in range(len(corners)):
        for earlier in range(later):
            pair = 1 << earlier | 1 << later
            if among & ~repeats & pair == pair and _same(image, corners[earlier], corners[later], image_runs, run):
                repeats |= 1 << later
    return repeats


@helper
def _same(image: Any, first: int, second: int, image_runs: Any, run: int) -> bool:
    for index in range(len(image_runs)):
        gaps = full(0.0, REGISTER)
        for at in range(image_runs[index], image_runs[index] + run, LANES):
            gaps += magnitude(load(image, first + at, REGISTER) - load(image, second + at, REGISTER))
        if total(gaps) != 0:
            return False
    return True


@helper
def _settle(
    image: Any, corners: Any, among: int, filters: Any, start: int, bias: float, image_runs: Any, run: int
) -> int:
    """The bit of the first corner `among` with the largest direct sum, or none if that is not positive."""
    winner, best = 0, np.float32(0)
    for corner in range(len(corners)):
        if among >> corner & 1:
            sums = full(0.0, REGISTER)
            for index in range(len(image_runs)):
                at, tap = corners[corner] + image_runs[index], start + index * run
                for lane in range(0, run, LANES):
                    sums += load(image, at + lane, REGISTER) * load(filters, tap + lane, REGISTER)
            value = total(sums) + bias
            if value > best:
                winner, best = 1 << corner, value
    return winner

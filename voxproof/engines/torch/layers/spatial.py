"""Layers that slide a window: Convolution, Im2col and Pooling."""

from dataclasses import dataclass
from math import inf, prod
from operator import lt

import torch
from torch import Tensor
from torch.nn import functional

from voxproof.engines.torch.layers.base import Blob, Op, Shape, Site, enum_name
from voxproof.nets.schema import Message
from voxproof.nets.shapes import per_axis
from voxproof.settings import require

_CONVOLUTIONS = {1: functional.conv1d, 2: functional.conv2d, 3: functional.conv3d}
_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


@dataclass(frozen=True)
class Window:
    """One number for each spatial axis."""

    kernel: Shape
    stride: Shape
    pad: Shape
    dilation: Shape

    @property
    def span(self) -> Shape:
        return tuple(gap * (size - 1) + 1 for gap, size in zip(self.dilation, self.kernel, strict=True))

    @property
    def dense(self) -> bool:
        """Whether the window visits every position, with no padding and no gaps."""
        return {*self.stride, *self.dilation} == {1} and not any(self.pad)

    def padded(self, bottom: Tensor, value: float = 0.0) -> Tensor:
        if not any(self.pad):
            return bottom
        return functional.pad(bottom, [side for pad in reversed(self.pad) for side in (pad, pad)], value=value)


def _per_axis(param: Message, field: str, rank: int, default: int) -> Shape:
    """Caffe takes one value for all axes, a value for each, or a pair such as `pad_h` and `pad_w`."""
    given = getattr(param, field)
    count = param.HasField(field) if isinstance(given, int) else len(given)
    pair = [f"{field.removesuffix('_size')}_{axis}" for axis in "hw"]
    if field != "dilation" and any(param.HasField(name) for name in pair):
        require(rank == 2 and not count, f"{pair[0]} and {pair[1]} need two spatial axes and no {field}")
    require(count in (0, 1, rank), f"{field} has {count} values for {rank} spatial axes")
    return tuple(per_axis(param, field, default, rank))


def _window(param: Message, kernel: Shape, dilation: Shape) -> Window:
    rank = len(kernel)
    window = Window(kernel, _per_axis(param, "stride", rank, 1), _per_axis(param, "pad", rank, 0), dilation)
    require(min(kernel + window.stride + dilation) > 0, "kernel size, stride and dilation must be positive")
    return window


def convolution_window(site: Site) -> Window:
    param, rank = site.layer.convolution_param, len(site.shape) - 2
    require(rank in _CONVOLUTIONS, f"needs one to three spatial axes, but its bottom has shape {site.shape}")
    return _window(param, _per_axis(param, "kernel_size", rank, 0), _per_axis(param, "dilation", rank, 1))


def _positions(site: Site, window: Window) -> Shape:
    positions = site.tops[0][2:]
    require(min(positions) > 0, f"a kernel of {window.kernel} does not fit a bottom of shape {site.shape}")
    return positions


def convolution(site: Site) -> Op:
    param, window = site.layer.convolution_param, convolution_window(site)
    batch, channels = site.shape[:2]
    filters, groups = param.num_output, param.group
    require(filters > 0 and groups > 0, "num_output and group must be positive")
    require(channels % groups == filters % groups == 0, f"group {groups} must divide {channels} and {filters} channels")
    convolve = _CONVOLUTIONS[len(window.kernel)]
    layout = _CHANNELS_LAST.get(len(site.shape), torch.contiguous_format)

    def run(bottom: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        # With one channel the bottom's layout is ambiguous, so the weight has to ask for channels-last too.
        bottom, weight = bottom.contiguous(memory_format=layout), weight.to(memory_format=layout)
        return convolve(bottom, weight, bias, window.stride, window.pad, window.dilation, groups)

    blobs = [Blob((filters, channels // groups, *window.kernel), param.weight_filler)]
    if param.bias_term:
        blobs.append(Blob((filters,), param.bias_filler))
    return Op(run, [(batch, filters, *_positions(site, window))], blobs)


def im2col(site: Site) -> Op:
    window = convolution_window(site)
    positions, rank = _positions(site, window), len(window.kernel)
    top = (site.shape[0], site.shape[1] * prod(window.kernel), *positions)
    tiling = [size for pair in zip(positions, window.kernel, strict=True) for size in pair]

    def transpose(bottom: Tensor) -> Tensor:
        tiles = bottom.reshape(*site.shape[:2], *tiling)
        return tiles.permute(0, 1, *range(3, tiles.ndim, 2), *range(2, tiles.ndim, 2)).reshape(top)

    def gather(bottom: Tensor) -> Tensor:
        patches = window.padded(bottom)
        for axis in range(rank):
            patches = patches.unfold(2 + axis, window.span[axis], window.stride[axis])[..., :: window.dilation[axis]]
        return patches.permute(0, 1, *range(2 + rank, patches.ndim), *range(2, 2 + rank)).reshape(top)

    axes = zip(site.shape[2:], positions, window.kernel, window.stride, strict=True)
    tiled = all(count * kernel == size and (count == 1 or stride == kernel) for size, count, kernel, stride in axes)
    return Op(transpose if tiled and window.span == window.kernel and not any(window.pad) else gather, [top])


def pooling_window(site: Site) -> Window:
    param = site.layer.pooling_param
    require(len(site.shape) == 4, f"needs a bottom with four axes, not one of shape {site.shape}")
    kernel = _per_axis(param, "kernel_size", 2, 0)
    if not param.global_pooling:
        return _window(param, kernel, (1, 1))
    window = _window(param, site.shape[2:], (1, 1))
    require(window.dense and not any(kernel), "global_pooling takes no kernel size, stride or pad")
    return window


def pooling(site: Site) -> Op:
    window, method = pooling_window(site), enum_name(site.layer.pooling_param, "pool")
    require(method in ("MAX", "AVE"), f"pool: {method} is not supported")
    require(all(map(lt, window.pad, window.kernel, strict=True)), "pad must be smaller than the kernel")
    positions = site.tops[0][2:]
    for count, size, stride, pad in zip(positions, site.shape[2:], window.stride, window.pad, strict=True):
        require(count > 0 and (count - 1) * stride < size + pad, f"a window lies outside the bottom {site.shape}")
    pool, border = (functional.max_pool2d, -inf) if method == "MAX" else (functional.avg_pool2d, 0.0)

    def run(bottom: Tensor) -> Tensor:
        # Padded here, because PyTorch allows only half a kernel of padding.
        top = pool(window.padded(bottom, border), window.kernel, window.stride, ceil_mode=True)
        return top[:, :, : positions[0], : positions[1]]

    return Op(run, [(*site.shape[:2], *positions)])

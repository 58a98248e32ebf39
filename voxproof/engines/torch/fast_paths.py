"""Faster ways to run common chains of layers.

Each path takes a chain and, if it recognises the chain's beginning, returns how many layers it covers and a
function of their bottoms. Weights are read when that function runs, so nothing derived from them goes stale.
"""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from voxproof.engines.torch import kernels
from voxproof.engines.torch.layers import affine, spatial
from voxproof.engines.torch.layers.base import Shape, enum_name
from voxproof.engines.torch.parameters import OuterUpdate
from voxproof.engines.torch.program import Node

type Chain = Sequence[Node]
type Found = tuple[int, Callable[..., Tensor]] | None

# Below this many weights an inner product's gradient fits the cache, and fusing it with the update gains nothing.
LARGE_INNER_PRODUCT = 1 << 18


def _begins(chain: Chain, *types: str) -> bool:
    return tuple(node.layer.type for node in chain[: len(types)]) == types


def _rectifies(chain: Chain) -> bool:
    return _begins(chain, "ReLU") and chain[0].layer.relu_param.negative_slope == 0


def _unpadded_pool(chain: Chain, method: str) -> spatial.Window | None:
    if not _begins(chain, "Pooling") or enum_name(chain[0].layer.pooling_param, "pool") != method:
        return None
    window = spatial.pooling_window(chain[0].site)
    return None if any(window.pad) else window


def _volume_pool(chain: Chain) -> tuple[Shape, Shape] | None:
    """The kernel and stride of a 3D max pool written as one pool over (H, W) and another over D."""
    if not _begins(chain, "Reshape", "Pooling", "Reshape", "Pooling") or len(chain[0].site.shape) != 5:
        return None
    plane, depth = _unpadded_pool(chain[1:], "MAX"), _unpadded_pool(chain[3:], "MAX")
    volume = chain[0].site.shape
    if not (plane and depth and depth.kernel[1] == depth.stride[1] == 1):
        return None
    if chain[1].site.shape[2:] != volume[3:] or chain[3].site.shape[2:] != (volume[2], prod(chain[2].site.shape[2:])):
        return None
    return (depth.kernel[0], *plane.kernel), (depth.stride[0], *plane.stride)


def _dense_convolution(chain: Chain) -> bool:
    if not _begins(chain, "Convolution"):
        return False
    return chain[0].layer.convolution_param.group == 1 and spatial.convolution_window(chain[0].site).dense


def _normalises(chain: Chain) -> bool:
    """BatchNorm, then a Scale that learns one factor for each channel."""
    if not _begins(chain, "BatchNorm", "Scale") or len(chain[1].bottoms) != 1:
        return False
    site = chain[1].site
    shape, _ = affine.operand_shapes(site, site.layer.scale_param)
    return len(shape) == 1 and site.axis(site.layer.scale_param.axis) == 1


def _weight_and_bias(node: Node) -> tuple[Tensor, Tensor]:
    weight, *bias = node.blobs
    return weight, bias[0] if bias else weight.new_zeros(len(weight))


def _folded(linear: Node, norm: Node, scale: Node) -> tuple[Tensor, Tensor]:
    """The weight and bias that do the work of all three layers, given stored statistics."""
    (weight, bias), (gamma, beta) = _weight_and_bias(linear), _weight_and_bias(scale)
    mean, variance = affine.stored_statistics(*norm.blobs)
    factor = gamma * torch.rsqrt(variance + norm.layer.batch_norm_param.eps)
    return weight * factor.reshape(-1, *[1] * (weight.ndim - 1)), (bias - mean) * factor + beta


def _then_relu(chain: Chain, length: int, run: Callable[[Tensor], Tensor]) -> Found:
    return (length + 1, lambda bottom: run(bottom).relu_()) if _rectifies(chain[length:]) else (length, run)


def convolution_kernel(chain: Chain) -> Found:
    """Convolution and ReLU on a CPU: with the 2-wide max pool that follows, or else as a net's first layer."""
    if not (_dense_convolution(chain) and _rectifies(chain[1:]) and chain[0].blobs[0].is_cpu):
        return None
    convolution, plane = chain[0], _unpadded_pool(chain[2:], "MAX")
    shapes = convolution.site.shape, convolution.op.blobs[0].shape
    halves_plane = plane is not None and plane.kernel == plane.stride == (2, 2)
    halves_volume = _volume_pool(chain[2:]) == ((2, 2, 2), (2, 2, 2))
    if (halves_plane or halves_volume) and kernels.conv_relu_pool_fits(*shapes):
        kernel, length = kernels.conv_relu_pool, 3 if halves_plane else 6
    elif convolution.first and kernels.conv_relu_fits(*shapes):
        kernel, length = kernels.conv_relu, 2
    else:
        return None

    @torch.autocast("cpu", enabled=False)
    def run(bottom: Tensor) -> Tensor:
        return kernel(bottom.float(), *_weight_and_bias(convolution)).reshape(chain[length - 1].op.tops[0])

    return length, run


def volume_pooling(chain: Chain) -> Found:
    if not (window := _volume_pool(chain)):
        return None
    return 4, lambda bottom: functional.max_pool3d(bottom, *window, ceil_mode=True).reshape(chain[3].op.tops[0])


def pointwise_maximum(chain: Chain) -> Found:
    """1 x 1 Convolution, BatchNorm, Scale, ReLU and a max pool over everything."""
    if not (_dense_convolution(chain) and _normalises(chain[1:]) and _rectifies(chain[3:])):
        return None
    convolution, norm, scale = chain[:3]
    window, shape = _unpadded_pool(chain[4:], "MAX"), convolution.site.shape
    if not window or window.kernel != shape[2:] or convolution.op.blobs[0].shape[2:] != (1, 1):
        return None
    top, count = chain[4].op.tops[0], shape[0] * prod(shape[2:])

    def train(bottom: Tensor) -> Tensor:
        weight, bias = _weight_and_bias(convolution)
        (gamma, beta), eps = _weight_and_bias(scale), norm.layer.batch_norm_param.eps
        peaks, mean, variance = kernels.pointwise_bn_max(bottom.flatten(2), weight.flatten(1), bias, gamma, beta, eps)
        affine.record_statistics(norm.site, norm.blobs, mean, variance * (count / max(count - 1, 1)))
        return peaks.reshape(top)

    def infer(bottom: Tensor) -> Tensor:
        weight, bias = _folded(convolution, norm, scale)
        return kernels.pointwise_max(bottom.flatten(2), weight.flatten(1), bias).reshape(top)

    if affine.uses_batch_statistics(norm.site):
        return 5, train
    return None if norm.site.training else (5, infer)


def folded_normalisation(chain: Chain) -> Found:
    """Convolution or InnerProduct, then BatchNorm with stored statistics and Scale."""
    if not (_normalises(chain[1:]) and chain[0].layer.type in ("Convolution", "InnerProduct")):
        return None
    linear, norm, scale = chain[:3]
    by_rows = linear.layer.type == "Convolution" or (
        len(norm.site.shape) == 2 and not linear.layer.inner_product_param.transpose
    )
    # Folding is done on every call, so it pays only where the weights are fewer than the outputs.
    if not by_rows or affine.uses_batch_statistics(norm.site) or linear.blobs[0].numel() > prod(norm.site.shape):
        return None
    return _then_relu(chain, 3, lambda bottom: linear.op.run(bottom, *_folded(linear, norm, scale)))


def scaled_normalisation(chain: Chain) -> Found:
    """BatchNorm and Scale."""
    if not _normalises(chain):
        return None
    norm, scale = chain[:2]
    return _then_relu(chain, 2, lambda bottom: norm.op.run(bottom, *norm.blobs, *_weight_and_bias(scale)))


def matrix_product(chain: Chain) -> Found:
    """Tile, Scale by a second bottom, average Pooling over rows and Power, with any Reshapes between them."""
    places = [index for index, node in enumerate(chain) if index == 0 or node.layer.type != "Reshape"]
    links = [chain[index] for index in places]
    if not (_begins(links, "Tile", "Scale") and (window := _unpadded_pool(links[2:], "AVE"))):
        return None
    tile, scale, pool = links[:3]
    batch, rows, inner, columns = pool.site.shape
    if not (
        prod(tile.site.shape[: tile.site.axis(tile.layer.tile_param.axis)]) == batch
        and tile.layer.tile_param.tiles == rows
        and len(scale.bottoms) == 2
        and not scale.parameters
        and scale.site.axis(scale.layer.scale_param.axis) == 0
        and prod(scale.site.shapes[1]) == batch * rows * inner
        and (window.kernel, window.stride[1]) == ((inner, 1), 1)
    ):
        return None
    last, factor = places[2], 1 / inner
    if _begins(links[3:], "Power") and (power := links[3].layer.power_param).power == 1 and power.shift == 0:
        last, factor = places[3], power.scale / inner

    def run(right: Tensor, left: Tensor) -> Tensor:
        left, right = left.reshape(batch, rows, inner) * factor, right.reshape(batch, inner, columns)
        # Transposed, so that the result is channels-last.
        return torch.bmm(right.mT, left.mT).mT.reshape(chain[last].op.tops[0])

    return last + 1, run


class _UpdatingProduct(torch.autograd.Function):
    """An inner product whose backward pass updates the weight instead of storing its gradient."""

    @staticmethod
    def forward(context: Any, bottom: Tensor, weight: Tensor, bias: Tensor, update: OuterUpdate) -> Tensor:
        context.save_for_backward(bottom)
        context.update = update
        return functional.linear(bottom, weight, bias)

    @staticmethod
    def backward(context: Any, top_grad: Tensor) -> tuple[Tensor | None, None, Tensor, None]:
        bottom_grad = context.update(top_grad.contiguous(), *context.saved_tensors, context.needs_input_grad[0])
        return bottom_grad, None, top_grad.sum(0), None


def large_inner_product(chain: Chain) -> Found:
    if not _begins(chain, "InnerProduct") or chain[0].layer.inner_product_param.transpose:
        return None
    node, parameter = chain[0], chain[0].parameters[0]
    if not parameter.tensor.is_cpu or parameter.tensor.numel() < LARGE_INNER_PRODUCT:
        return None

    @torch.autocast("cpu", enabled=False)
    def run(bottom: Tensor) -> Tensor:
        weight, bias = _weight_and_bias(node)
        rows = bottom.float().reshape(-1, weight.shape[1]).contiguous()
        if parameter.update_in_backward and torch.is_grad_enabled():
            top = _UpdatingProduct.apply(rows, weight, bias, parameter.update_in_backward)
        else:
            top = functional.linear(rows, weight, bias)
        return top.reshape(node.op.tops[0])

    return 1, run


# The first that recognises a chain takes it.
FAST_PATHS = (
    convolution_kernel,
    pointwise_maximum,
    folded_normalisation,
    scaled_normalisation,
    volume_pooling,
    matrix_product,
    large_inner_product,
)

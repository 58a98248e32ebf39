"""Fused kernels for the patterns that dominate a step. All but the pointwise pair take float32 CPU tensors only."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from voxproof.engines.torch.kernels.pointwise import pointwise_bn_max, pointwise_max

__all__ = [
    "adadelta_outer_update",
    "adadelta_update",
    "conv_relu",
    "conv_relu_fits",
    "conv_relu_pool",
    "conv_relu_pool_fits",
    "linear",
    "pointwise_bn_max",
    "pointwise_max",
]


def conv_relu_fits(x_shape: Sequence[int], weight_shape: Sequence[int]) -> bool:
    """Whether `conv_relu` applies. It is meant for a net's first layer, whose input is mostly zeros."""
    return len(x_shape) in (4, 5) and x_shape[1] == weight_shape[1]


def conv_relu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Stride-1 unpadded 2D or 3D convolution, then ReLU. Differentiable; the result may be channels-last."""
    return torch.relu((functional.conv2d if x.ndim == 4 else functional.conv3d)(x, weight, bias))


def conv_relu_pool_fits(x_shape: Sequence[int], weight_shape: Sequence[int]) -> bool:
    """Whether `conv_relu_pool` applies and pays."""
    return conv_relu_fits(x_shape, weight_shape) and tuple(weight_shape[-2:]) == (5, 5)


def conv_relu_pool(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`conv_relu`, then a 2-wide stride-2 max pool on every spatial axis, rounding sizes up as Caffe does."""
    pool = functional.max_pool2d if x.ndim == 4 else functional.max_pool3d
    return pool(conv_relu(x, weight, bias), 2, ceil_mode=True)


@torch.no_grad()
def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """x (N, K) times the transpose of weight (O, K), plus bias. Forward only."""
    return functional.linear(x, weight, bias)


@torch.no_grad()
def adadelta_update(
    weight: Tensor,
    grad: Tensor,
    history: Tensor,
    update_history: Tensor,
    *,
    rate: float,
    momentum: float,
    delta: float,
    decay: float,
) -> None:
    """Caffe's AdaDelta step with L2 decay, in place on the contiguous weight and histories."""
    grad = grad + decay * weight
    history.lerp_(grad * grad, 1 - momentum)
    update = grad * ((update_history + delta) / (history + delta)).sqrt()
    update_history.lerp_(update * update, 1 - momentum)
    weight.sub_(update, alpha=rate)


@torch.no_grad()
def adadelta_outer_update(
    weight: Tensor,
    top_grad: Tensor,
    bottom: Tensor,
    history: Tensor,
    update_history: Tensor,
    *,
    rate: float,
    momentum: float,
    delta: float,
    decay: float,
    bottom_grad: bool,
) -> Tensor | None:
    """`adadelta_update` for the (O, K) gradient `top_grad.T @ bottom`; returns `top_grad @ old weight` if asked."""
    result = top_grad @ weight if bottom_grad else None
    grad = top_grad.T @ bottom
    adadelta_update(weight, grad, history, update_history, rate=rate, momentum=momentum, delta=delta, decay=decay)
    return result

"""AdaDelta on a GPU in one pass over memory, in Triton. PyTorch's own operations move four times as many bytes."""

import torch
import triton
import triton.language as tl
from torch import Tensor

_BLOCK = 2048


@triton.jit
def _update(  # type: ignore[no-untyped-def]
    weights, grads, grad_squares, update_squares, count, rate, momentum, delta, decay, block: tl.constexpr
):
    places = tl.program_id(0).to(tl.int64) * block + tl.arange(0, block)
    inside = places < count
    weight = tl.load(weights + places, inside)
    grad = tl.load(grads + places, inside) + decay * weight
    grad_square = momentum * tl.load(grad_squares + places, inside) + (1 - momentum) * grad * grad
    update_square = tl.load(update_squares + places, inside)
    update = grad * tl.sqrt((update_square + delta) / (grad_square + delta))
    tl.store(grad_squares + places, grad_square, inside)
    tl.store(update_squares + places, momentum * update_square + (1 - momentum) * update * update, inside)
    tl.store(weights + places, weight - rate * update, inside)


def adadelta_update(
    weight: Tensor,
    grad: Tensor,
    grad_squares: Tensor,
    update_squares: Tensor,
    *,
    rate: float,
    momentum: float,
    delta: float,
    decay: float,
) -> None:
    """Caffe's update with L2 decay, in place. All four tensors are contiguous float32."""
    count = weight.numel()
    with torch.cuda.device(weight.device.index if weight.is_cuda else -1):
        _update[(triton.cdiv(count, _BLOCK),)](
            weight, grad, grad_squares, update_squares, count, *map(float, (rate, momentum, delta, decay)), _BLOCK
        )

"""Layers that multiply and add: InnerProduct, BatchNorm, Scale and Bias."""

from collections.abc import Sequence
from math import prod

import torch
from torch import Tensor
from torch.nn import functional

from voxproof.engines.torch.layers.base import Blob, Op, Shape, Site
from voxproof.nets.schema import Message
from voxproof.settings import require


def inner_product(site: Site) -> Op:
    param = site.layer.inner_product_param
    require(param.num_output > 0, "num_output must be positive")
    axis, outputs = site.axis(param.axis), param.num_output
    inputs = prod(site.shape[axis:])

    def run(bottom: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        return functional.linear(bottom.flatten(axis), weight.T if param.transpose else weight, bias)

    blobs = [Blob((inputs, outputs) if param.transpose else (outputs, inputs), param.weight_filler)]
    if param.bias_term:
        blobs.append(Blob((outputs,), param.bias_filler))
    return Op(run, [(*site.shape[:axis], outputs)], blobs)


def uses_batch_statistics(site: Site) -> bool:
    param = site.layer.batch_norm_param
    return not param.use_global_stats if param.HasField("use_global_stats") else site.training


def stored_statistics(mean_sum: Tensor, variance_sum: Tensor, count: Tensor) -> tuple[Tensor, Tensor]:
    """Caffe keeps decaying sums of the means and variances, and the same sum of ones."""
    factor = torch.where(count == 0, 0.0, 1 / count)
    return mean_sum * factor, variance_sum * factor


@torch.no_grad()
def record_statistics(site: Site, sums: Sequence[Tensor], mean: Tensor, unbiased_variance: Tensor) -> None:
    values: list[Tensor | float] = [mean, unbiased_variance, 1.0]
    for total, value in zip(sums, values, strict=True):
        total.mul_(site.layer.batch_norm_param.moving_average_fraction).add_(value)


def batch_norm(site: Site) -> Op:
    param = site.layer.batch_norm_param
    require(len(site.shape) > 1, "needs a bottom with a batch axis and a channel axis")
    require(not any(spec.lr_mult for spec in site.layer.param), "its blobs are statistics and need lr_mult: 0")
    channels = site.shape[1]
    from_batch = uses_batch_statistics(site)

    def run(bottom: Tensor, *blobs: Tensor) -> Tensor:
        """`blobs` are the three sums; a fast path adds the weight and bias of the Scale layer that follows."""
        sums, (weight, bias) = blobs[:3], (*blobs[3:], None, None)[:2]
        mean, variance = (torch.zeros_like(total) for total in sums[:2]) if from_batch else stored_statistics(*sums)
        # Momentum 1 leaves this batch's statistics in `mean` and `variance`. Unlike functional.batch_norm, and
        # like Caffe, this call takes a single value per channel.
        top = torch.batch_norm(bottom, weight, bias, mean, variance, from_batch, 1.0, param.eps, True)
        if from_batch:
            record_statistics(site, sums, mean, variance if bottom.numel() > channels else torch.zeros_like(mean))
        return top

    return Op(run, [site.shape], [Blob(shape, learned=False) for shape in ((channels,), (channels,), (1,))])


def operand_shapes(site: Site, param: Message) -> tuple[Shape, Shape]:
    """The shape of a Scale or Bias layer's operand, and the shape that lines it up with the first bottom."""
    if len(site.shapes) == 2:
        shape = site.shapes[1]
    else:
        require(param.num_axes >= -1, "num_axes must be -1 or more")
        rest = site.shape[site.axis(param.axis) :]
        require(param.num_axes <= len(rest), f"num_axes runs past a bottom of shape {site.shape}")
        shape = rest if param.num_axes == -1 else rest[: param.num_axes]
    axis = site.axis(param.axis) if shape else 0
    require(site.shape[axis : axis + len(shape)] == shape, f"{shape} does not match {site.shape} from axis {axis}")
    return shape, (1,) * axis + shape + (1,) * (len(site.shape) - axis - len(shape))


def scale(site: Site) -> Op:
    param = site.layer.scale_param
    shape, lined_up = operand_shapes(site, param)

    def run(bottom: Tensor, factor: Tensor, offset: Tensor | None = None) -> Tensor:
        top = bottom * factor.reshape(lined_up)
        return top if offset is None else top + offset.reshape(lined_up)

    blobs = [Blob(shape, param.filler if param.HasField("filler") else 1.0)] if len(site.shapes) == 1 else []
    if param.bias_term:
        blobs.append(Blob(shape, param.bias_filler))
    return Op(run, [site.shape], blobs)


def bias(site: Site) -> Op:
    param = site.layer.bias_param
    shape, lined_up = operand_shapes(site, param)
    blobs = [Blob(shape, param.filler)] if len(site.shapes) == 1 else []
    return Op(lambda bottom, offset: bottom + offset.reshape(lined_up), [site.shape], blobs)

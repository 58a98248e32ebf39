"""Layers that sum over a blob: Softmax, Reduction, the losses and Accuracy. All work in float32."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from voxproof.engines.torch.layers.base import Op, Site, enum_name
from voxproof.nets.schema import Message
from voxproof.settings import require

_LARGEST_LOSS = -math.log(torch.finfo(torch.float32).tiny)
_REDUCTIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "SUM": lambda rows: rows.sum(-1),
    "ASUM": lambda rows: rows.abs().sum(-1),
    "SUMSQ": lambda rows: rows.square().sum(-1),
    "MEAN": lambda rows: rows.mean(-1),
}


def softmax(site: Site) -> Op:
    axis = site.axis(site.layer.softmax_param.axis)
    return Op(lambda bottom: bottom.float().softmax(axis), [site.shape])


def reduction(site: Site) -> Op:
    param = site.layer.reduction_param
    axis, reduce = site.axis(param.axis), _REDUCTIONS[enum_name(param, "operation")]
    return Op(lambda bottom: reduce(bottom.float().flatten(axis)) * param.coeff, [site.shape[:axis]])


def euclidean_loss(site: Site) -> Op:
    first, second = site.shapes
    agree = first and first[:1] == second[:1] and math.prod(first) == math.prod(second)
    require(agree, f"cannot compare {first} with {second}")
    return Op(lambda a, b: (a.float() - b.float().reshape(first)).square().sum() / (2 * first[0]), [()])


def _label_reader(site: Site, axis: int, param: Message) -> Callable[[Tensor], tuple[Tensor, Tensor]]:
    """A function from the label blob to indices along `axis` of the scores, and a mask of those that count."""
    shape = (*site.shape[:axis], 1, *site.shape[axis + 1 :])
    require(math.prod(shape) == math.prod(site.shapes[1]), f"labels {site.shapes[1]} do not match scores {site.shape}")

    def read(labels: Tensor) -> tuple[Tensor, Tensor]:
        index = labels.reshape(shape).long()
        counted = index != param.ignore_label if param.HasField("ignore_label") else torch.ones_like(index).bool()
        return index * counted, counted

    return read


def softmax_with_loss(site: Site) -> Op:
    param, axis = site.layer.loss_param, site.axis(site.layer.softmax_param.axis)
    read = _label_reader(site, axis, param)
    mode = enum_name(param, "normalization")
    if param.HasField("normalize") and not param.HasField("normalization"):
        mode = "VALID" if param.normalize else "BATCH_SIZE"
    divisors = {"FULL": math.prod(site.shapes[1]), "BATCH_SIZE": math.prod(site.shape[:axis]), "NONE": 1}

    def run(scores: Tensor, labels: Tensor) -> Tensor:
        index, counted = read(labels)
        losses = -scores.float().log_softmax(axis).gather(axis, index)
        # Caffe caps the loss that it reports, but not the gradient.
        losses = losses - (losses.detach() - _LARGEST_LOSS).clamp(min=0)
        return (losses * counted).sum() / (counted.sum().clamp(min=1) if mode == "VALID" else divisors[mode])

    return Op(run, [()])


def accuracy(site: Site) -> Op:
    param = site.layer.accuracy_param
    axis = site.axis(param.axis)
    read = _label_reader(site, axis, param)
    require(param.top_k <= site.shape[axis], f"top_k exceeds the {site.shape[axis]} classes")
    classes = [-1 if other == axis else 1 for other in range(len(site.shape))]

    def run(scores: Tensor, labels: Tensor) -> Tensor:
        index, counted = read(labels)
        truth = scores.gather(axis, index)
        # Caffe 1.0 gives a tie to the later class.
        later = torch.arange(site.shape[axis], device=scores.device).reshape(classes) > index
        ahead = ((scores > truth) | ((scores == truth) & later)).sum(axis, keepdim=True)
        return ((ahead < param.top_k) & counted).sum() / counted.sum().clamp(min=1)

    return Op(run, [()])

"""Layers that work on each element by itself."""

import math
from collections.abc import Callable
from functools import reduce

import torch
from torch import Tensor
from torch.nn import functional

from voxproof.engines.torch.layers.base import Op, Site, enum_name
from voxproof.nets.schema import Message
from voxproof.settings import require


def applying(function: Callable[[Tensor], Tensor]) -> Callable[[Site], Op]:
    return lambda site: Op(function, [site.shape])


def relu(site: Site) -> Op:
    slope = site.layer.relu_param.negative_slope
    return Op((lambda bottom: functional.leaky_relu(bottom, slope)) if slope else torch.relu, [site.shape])


def dropout(site: Site) -> Op:
    ratio = site.layer.dropout_param.dropout_ratio
    require(0 <= ratio < 1, "dropout_ratio must be at least 0 and less than 1")

    def run(bottom: Tensor) -> Tensor:
        kept = torch.rand(site.shape, generator=site.generator, device=bottom.device) >= ratio
        return bottom * kept * (1 / (1 - ratio))

    return Op(run if site.training and ratio else lambda bottom: bottom, [site.shape])


def _scaled_and_shifted(bottom: Tensor, param: Message) -> Tensor:
    scaled = bottom if param.scale == 1 else bottom * param.scale
    return scaled + param.shift if param.shift else scaled


def _log_of_base(param: Message) -> float:
    if param.base == -1:  # Caffe's way to say e
        return 1.0
    require(param.base > 0 and param.base != 1, "base must be positive and not 1, or -1 for e")
    return math.log(param.base)


def power(site: Site) -> Op:
    param = site.layer.power_param

    def run(bottom: Tensor) -> Tensor:
        if param.power == 1:
            return _scaled_and_shifted(bottom, param)
        return _scaled_and_shifted(bottom.float(), param) ** param.power

    return Op(run, [site.shape])


def exp(site: Site) -> Op:
    param = site.layer.exp_param
    factor = _log_of_base(param)
    return Op(lambda bottom: torch.exp(_scaled_and_shifted(bottom.float(), param) * factor), [site.shape])


def log(site: Site) -> Op:
    param = site.layer.log_param
    divisor = _log_of_base(param)
    return Op(lambda bottom: torch.log(_scaled_and_shifted(bottom.float(), param)) / divisor, [site.shape])


def eltwise(site: Site) -> Op:
    param, operation = site.layer.eltwise_param, enum_name(site.layer.eltwise_param, "operation")
    require(len(set(site.shapes)) == 1, f"its bottoms differ in shape: {', '.join(map(str, site.shapes))}")
    require(operation == "SUM" or not param.coeff, "coeff applies to SUM only")
    require(len(param.coeff) in (0, len(site.shapes)), "needs one coeff for each bottom, or none")
    coefficients = list(param.coeff) or [1.0] * len(site.shapes)

    def run(*bottoms: Tensor) -> Tensor:
        if operation == "PROD":
            return reduce(torch.mul, bottoms)
        if operation == "MAX":
            # In Caffe a tie sends the whole gradient to the second bottom, else to the earliest.
            ordered = (bottoms[1], bottoms[0], *bottoms[2:])
            return reduce(lambda best, other: torch.where(other > best, other, best), ordered)
        pairs = zip(bottoms, coefficients, strict=True)
        return reduce(torch.add, (bottom if factor == 1 else bottom * factor for bottom, factor in pairs))

    return Op(run, [site.shape])

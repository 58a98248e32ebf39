"""Caffe's learning-rate policies and update rules. Each operation takes all blobs at once: one launch on a GPU."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from voxproof.nets.schema import Message


def steps_taken(param: Message, iteration: int) -> int:
    """How often the "step" or "multistep" policy has cut the rate by `iteration`; 0 for the other policies."""
    if param.lr_policy == "step":
        return max(iteration, 0) // param.stepsize
    taken, due = 0, -1
    for value in param.stepvalue if param.lr_policy == "multistep" else ():
        due = max(value, due + 1)  # Caffe takes at most one step an iteration
        taken += due <= iteration
    return taken


def _stepped(param: Message, iteration: int) -> float:
    return param.gamma ** steps_taken(param, iteration)


# The factor on base_lr.
POLICIES: dict[str, Callable[[Message, int], float]] = {
    "exp": lambda param, iteration: param.gamma**iteration,
    "fixed": lambda param, iteration: 1.0,
    "inv": lambda param, iteration: (1 + param.gamma * iteration) ** -param.power,
    "multistep": _stepped,
    "poly": lambda param, iteration: max(1 - iteration / param.max_iter, 0) ** param.power,
    "sigmoid": lambda param, iteration: (1 + math.tanh(param.gamma * (iteration - param.stepsize) / 2)) / 2,
    "step": _stepped,
}


@dataclass(frozen=True)
class Group:
    """Weights that have the same rate and decay, and their state. A rule may overwrite the gradients."""

    weights: list[Tensor]
    grads: list[Tensor]
    histories: list[list[Tensor]]
    rate: float


def _average_squares(averages: list[Tensor], values: list[Tensor], keep: float) -> None:
    torch._foreach_mul_(averages, keep)
    torch._foreach_addcmul_(averages, values, values, 1 - keep)


def _divide_by_root(group: Group, numerators: list[Tensor], squares: list[Tensor], delta: float, rate: float) -> None:
    roots = torch._foreach_sqrt(squares)
    torch._foreach_add_(roots, delta)
    torch._foreach_addcdiv_(group.weights, numerators, roots, -rate)


def _gather_velocity(param: Message, group: Group) -> list[Tensor]:
    (velocities,) = group.histories
    torch._foreach_mul_(velocities, param.momentum)
    torch._foreach_add_(velocities, group.grads, alpha=group.rate)
    return velocities


def _sgd(param: Message, group: Group, iteration: int) -> None:
    torch._foreach_sub_(group.weights, _gather_velocity(param, group))


def _nesterov(param: Message, group: Group, iteration: int) -> None:
    torch._foreach_sub_(group.weights, _gather_velocity(param, group), alpha=param.momentum)
    torch._foreach_sub_(group.weights, group.grads, alpha=group.rate)


def _adagrad(param: Message, group: Group, iteration: int) -> None:
    (squares,) = group.histories
    torch._foreach_addcmul_(squares, group.grads, group.grads)
    _divide_by_root(group, group.grads, squares, param.delta, group.rate)


def _rmsprop(param: Message, group: Group, iteration: int) -> None:
    (squares,) = group.histories
    _average_squares(squares, group.grads, param.rms_decay)
    _divide_by_root(group, group.grads, squares, param.delta, group.rate)


def _adadelta(param: Message, group: Group, iteration: int) -> None:
    grad_squares, update_squares = group.histories
    _average_squares(grad_squares, group.grads, param.momentum)
    ratios = torch._foreach_add(update_squares, param.delta)
    torch._foreach_div_(ratios, torch._foreach_add(grad_squares, param.delta))
    torch._foreach_sqrt_(ratios)
    torch._foreach_mul_(group.grads, ratios)
    _average_squares(update_squares, group.grads, param.momentum)
    torch._foreach_sub_(group.weights, group.grads, alpha=group.rate)


def _adam(param: Message, group: Group, iteration: int) -> None:
    means, squares = group.histories
    torch._foreach_lerp_(means, group.grads, 1 - param.momentum)
    _average_squares(squares, group.grads, param.momentum2)
    # Caffe corrects the rate rather than the averages, which gives delta a different weight than in PyTorch's Adam.
    correction = math.sqrt(1 - param.momentum2 ** (iteration + 1)) / (1 - param.momentum ** (iteration + 1))
    _divide_by_root(group, means, squares, param.delta, group.rate * correction)


@dataclass(frozen=True)
class Rule:
    apply: Callable[[Message, Group, int], None]
    histories: int


RULES = {
    "AdaDelta": Rule(_adadelta, 2),
    "AdaGrad": Rule(_adagrad, 1),
    "Adam": Rule(_adam, 2),
    "Nesterov": Rule(_nesterov, 1),
    "RMSProp": Rule(_rmsprop, 1),
    "SGD": Rule(_sgd, 1),
}

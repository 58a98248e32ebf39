"""A Caffe solver, run by PyTorch."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed

from voxproof.engines.torch import kernels
from voxproof.engines.torch.device import download, flushed_denormals
from voxproof.engines.torch.net import Net
from voxproof.engines.torch.parameters import Parameter, assign, same_shape
from voxproof.engines.torch.support import check
from voxproof.engines.torch.updates import POLICIES, RULES, Group, steps_taken
from voxproof.errors import VoxproofError
from voxproof.nets.schema import Message
from voxproof.nets.weights import open_hdf5, read_weights, write_hdf5, write_weights
from voxproof.settings import require

# float16 gradients underflow unless the loss is scaled up. The scale halves whenever they overflow instead.
_FIRST_LOSS_SCALE = 2.0**12


class Solver:
    """Updates `net` as a SolverParameter says. When to test, print, snapshot and stop is up to the caller.

    If torch.distributed is initialised, every rank calls `step` with its own slice of the batch.
    """

    def __init__(self, param: Message, net: Net) -> None:
        check(net.param, param)
        self.param, self.net, self.iteration = param, net, 0
        self._rule = RULES[param.type]
        self._history = {
            parameter: [torch.zeros_like(parameter.tensor) for _ in range(self._rule.histories)]
            for parameter in net.parameters
        }
        self._learning = [parameter for parameter in net.parameters if parameter.lr_mult]
        self._loss_scale = _FIRST_LOSS_SCALE if net.precision == torch.float16 else 1.0
        joined = distributed.is_available() and distributed.is_initialized()
        self._rank, self._ranks = (distributed.get_rank(), distributed.get_world_size()) if joined else (0, 1)
        if self._ranks > 1:
            for parameter in net.parameters:
                distributed.broadcast(parameter.tensor.detach(), 0)
        self._has_kernel = net.device.type == "cpu" and param.type == "AdaDelta" and param.regularization_type == "L2"
        # Only then is a layer's gradient complete, and final, as soon as its backward pass has run.
        self._updates_early = (
            self._has_kernel and param.clip_gradients < 0 and param.iter_size == self._ranks == self._loss_scale == 1
        )

    @property
    def rate(self) -> float:
        """The learning rate of the next step."""
        return self.param.base_lr * POLICIES[self.param.lr_policy](self.param, self.iteration)

    def step(self, batches: Sequence[Mapping[str, np.ndarray]]) -> float:
        """Make one update from `iter_size` batches. Returns their mean loss, from before the update."""
        return self.start_step(batches).item()

    def start_step(self, batches: Sequence[Mapping[str, np.ndarray]]) -> Tensor:
        """`step`, without waiting for a GPU to finish it. The loss is a scalar on the device."""
        require(len(batches) == self.param.iter_size, f"iter_size is {self.param.iter_size}, not {len(batches)}")
        pending = dict.fromkeys(self._learning)
        try:
            for parameter in self._learning:
                if self._updates_early and not parameter.shared:
                    parameter.update_in_backward = partial(self._update_in_backward, parameter, pending)
            with flushed_denormals():
                losses = [self._backpropagate(batch, index) for index, batch in enumerate(batches)]
                loss = self._finish(torch.stack(losses).mean(), list(pending))
        finally:
            for parameter in self._learning:
                parameter.update_in_backward = parameter.tensor.grad = None
        self.iteration += 1
        return loss

    def save(self, prefix: Path) -> None:
        """Write `<prefix>.caffemodel.h5`, then `<prefix>.solverstate.h5`, as Caffe does."""
        model, state = _snapshot_paths(prefix)
        save_weights(prefix, self.net.tensors())
        name = model.name.encode()
        header = {
            "iter": np.array([self.iteration], np.int32),
            "current_step": np.array([steps_taken(self.param, self.iteration - 1)], np.int32),
            "learned_net": np.array(name, f"S{len(name) + 1}"),  # Caffe reads a C string
        }
        write_hdf5(state, header | {key: download(tensor) for key, tensor in self._stored_history().items()})

    def restore(self, prefix: Path) -> None:
        """Carry on from an HDF5 snapshot by either engine. The weights are `<prefix>`'s, whatever the state names."""
        model, state = _snapshot_paths(prefix)
        history = self._stored_history()
        with open_hdf5(state) as stored:
            require("iter" in stored and stored["iter"].size == 1, f"{state}: not a solver state")
            iteration = int(np.asarray(stored["iter"]).item())
            require(iteration >= 0, f"{state}: its iteration is negative")
            fits = {key for key in stored if key.startswith("history/")} == history.keys() and all(
                same_shape(stored[key].shape, tuple(tensor.shape)) for key, tensor in history.items()
            )
            require(fits, f"{state}: its history does not fit this net and the {self.param.type} solver")
            weights = read_weights(model)
            try:
                self.net.load(weights)
            except VoxproofError as error:
                raise VoxproofError(f"{model}: {error}") from None
            del weights
            for key, tensor in history.items():
                assign(tensor, np.asarray(stored[key]))
        self.iteration = iteration

    def _stored_history(self) -> dict[str, Tensor]:
        tensors = [group[kind] for kind in range(self._rule.histories) for group in self._history.values()]
        return {f"history/{index}": tensor for index, tensor in enumerate(tensors)}

    def _backpropagate(self, batch: Mapping[str, np.ndarray], index: int) -> Tensor:
        self.net.reseed(self.iteration, index, self._rank)
        loss, _ = self.net.forward(self.net.upload(batch))
        require(loss.requires_grad, "the net has no loss that depends on a weight it may change")
        (loss * self._loss_scale).backward()
        return loss.detach()

    @torch.no_grad()
    def _finish(self, loss: Tensor, parameters: list[Parameter]) -> Tensor:
        """Average over ranks, clip, normalise, decay and update, in Caffe's order."""
        grads = [torch.zeros_like(each.tensor) if each.tensor.grad is None else each.tensor.grad for each in parameters]
        if self._ranks > 1:
            self._average([loss, *grads, *(each.tensor for each in self._history if not each.learned)])
        if not grads:
            return loss
        if self._loss_scale > 1:
            if not _norm(grads).isfinite():
                self._loss_scale /= 2
                return loss
            torch._foreach_div_(grads, self._loss_scale)
        if self.param.clip_gradients >= 0:
            norm = _norm(grads)
            torch._foreach_mul_(
                grads, torch.where(norm > self.param.clip_gradients, self.param.clip_gradients / norm, 1)
            )
        if self.param.iter_size > 1:
            torch._foreach_div_(grads, self.param.iter_size)
        groups: dict[tuple[float, float], dict[Parameter, Tensor]] = defaultdict(dict)
        for parameter, grad in zip(parameters, grads, strict=True):
            groups[parameter.lr_mult, parameter.decay_mult][parameter] = grad
        for (lr_mult, decay_mult), members in groups.items():
            self._update(members, self.rate * lr_mult, self.param.weight_decay * decay_mult)
        return loss

    def _update(self, grads: dict[Parameter, Tensor], rate: float, decay: float) -> None:
        if self._has_kernel:
            for each, grad in grads.items():
                kernels.adadelta_update(each.tensor, grad.contiguous(), self._history[each], **self._adadelta(each))
            return
        histories = [[self._history[each][kind] for each in grads] for kind in range(self._rule.histories)]
        group = Group([each.tensor for each in grads], list(grads.values()), histories, rate)
        if decay:
            pulls = group.weights if self.param.regularization_type == "L2" else torch._foreach_sign(group.weights)
            torch._foreach_add_(group.grads, pulls, alpha=decay)
        self._rule.apply(self.param, group, self.iteration)

    def _update_in_backward(
        self, parameter: Parameter, pending: dict[Parameter, None], top_grad: Tensor, bottom: Tensor, bottom_grad: bool
    ) -> Tensor | None:
        del pending[parameter]
        history, settings = self._history[parameter], self._adadelta(parameter)
        weight = parameter.tensor.detach()
        return kernels.adadelta_outer_update(weight, top_grad, bottom, history, bottom_grad, **settings)

    def _adadelta(self, parameter: Parameter) -> dict[str, Any]:
        return {
            "rate": self.rate * parameter.lr_mult,
            "momentum": self.param.momentum,
            "delta": self.param.delta,
            "decay": self.param.weight_decay * parameter.decay_mult,
        }

    def _average(self, tensors: list[Tensor]) -> None:
        for work in [distributed.all_reduce(tensor, async_op=True) for tensor in tensors]:
            work.wait()
        torch._foreach_div_(tensors, self._ranks)


def save_weights(prefix: Path, tensors: Mapping[str, Sequence[Tensor]]) -> None:
    """The first of a snapshot's two files."""
    write_weights(_snapshot_paths(prefix)[0], {name: list(map(download, group)) for name, group in tensors.items()})


def _norm(tensors: list[Tensor]) -> Tensor:
    return torch.linalg.vector_norm(torch.stack(torch._foreach_norm(tensors)))


def _snapshot_paths(prefix: Path) -> tuple[Path, Path]:
    return Path(f"{prefix}.caffemodel.h5"), Path(f"{prefix}.solverstate.h5")

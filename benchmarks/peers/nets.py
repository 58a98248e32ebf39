"""Any recipe's net as one would write it in PyTorch: its usual functions and optimisers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from voxproof.nets.builder import NetBuilder
from voxproof.nets.recipes import Recipe
from voxproof.nets.weights import Weights


class _Eager(NetBuilder):
    """Runs each layer as a recipe's body names it. What Caffe must piece together is one call of PyTorch here."""

    def __init__(self, weights: dict[str, list[Tensor]], blobs: dict[str, Tensor], training: bool) -> None:
        self.weights, self.blobs, self.training = weights, blobs, training
        self.penalties: list[Tensor] = []

    @property
    def shapes(self) -> Any:  # type: ignore[override]
        return {name: tuple(blob.shape) for name, blob in self.blobs.items()}

    def _keep(self, name: str, blob: Tensor) -> str:
        self.blobs[name] = blob
        return name

    def add(self, kind: str, name: str, *bottoms: str, in_place: bool = False, phase: str = "", **fields: Any) -> str:
        if phase == ("TEST" if self.training else "TRAIN"):
            self.blobs.setdefault(name, self.blobs[bottoms[0]])
            return name
        param: Any = next((value for key, value in fields.items() if key.endswith("_param")), {})
        blob = self._layer(kind, param, [self.blobs[bottom] for bottom in bottoms], self.weights.get(name, []))
        return self._keep(bottoms[0] if in_place else name, blob)

    def _layer(self, kind: str, param: dict[str, Any], inputs: list[Tensor], weights: list[Any]) -> Tensor:
        x = inputs[0]
        match kind:
            case "Convolution":
                convolve: Any = functional.conv3d if x.ndim == 5 else functional.conv2d
                return convolve(x, *weights, stride=param.get("stride", 1), padding=param.get("pad", 0))
            case "InnerProduct":
                return functional.linear(x.flatten(1), *weights)
            case "ReLU":
                return functional.leaky_relu(x, param["negative_slope"], True) if param else x.relu_()
            case "Dropout":
                return functional.dropout(x, param["dropout_ratio"], self.training)
            case "Reshape":
                return x.reshape([side or x.shape[axis] for axis, side in enumerate(param["shape"]["dim"])])
            case "Concat":
                return torch.cat(inputs, param["axis"])
            case "Power":
                return (x * param.get("scale", 1) + param.get("shift", 0)) ** param.get("power", 1)
            case "Bias":
                return x + inputs[1]
            case "Softmax":
                return x.softmax(1)
            case "Log":
                return (x + param["shift"]).log()
            case "Im2col":
                return x.mT
            case "Eltwise" if not param:
                return x + inputs[1]
            case "Pooling" if "pad" in param:
                return functional.max_pool2d(x, param["kernel_size"], param["stride"], param["pad"])
            case "Pooling":  # Over all of an image, or all of its rows.
                axes = (2, 3) if param.get("global_pooling") else (2,)
                return x.amax(axes, keepdim=True) if param["pool"] == "MAX" else x.mean(axes, keepdim=True)
        raise NotImplementedError(f"add {kind} layers to {__file__}")

    def batch_norm(self, bottom: str) -> str:
        mean, variance, _ = self.weights[f"{bottom}_bn"]
        scale, shift = self.weights[f"{bottom}_scale"]
        return self._keep(
            bottom, functional.batch_norm(self.blobs[bottom], mean, variance, scale, shift, self.training)
        )

    def max_pool(self, name: str, bottom: str) -> str:
        pool = functional.max_pool3d if self.blobs[bottom].ndim == 5 else functional.max_pool2d
        return self._keep(name, pool(self.blobs[bottom], 2, ceil_mode=True))

    def matmul(self, name: str, left: str, right: str, phase: str = "") -> str:
        if phase and not self.training:
            return self._keep(name, self.blobs[left])
        return self._keep(name, (self.blobs[left] @ self.blobs[right][:, 0])[:, :, None])

    def identity(self, name: str, side: int) -> str:
        return self._keep(name, torch.eye(side).ravel())

    def mean_loss(self, name: str, bottom: str, operation: str, coefficient: float) -> None:
        self.penalties.append(coefficient * self.blobs[bottom].square().sum() / len(self.blobs[bottom]))


class PlainNet:
    def __init__(self, recipe: Recipe, weights: Weights) -> None:
        torch.set_flush_denormal(True)
        self._recipe = recipe
        self._weights = {name: [torch.tensor(blob) for blob in blobs] for name, blobs in weights.items()}
        learned = []
        for name, blobs in self._weights.items():
            if name.endswith("_bn"):  # Caffe stores sums, and their count.
                blobs[:2] = (blob / blobs[2] for blob in blobs[:2])
            else:
                learned += [blob.requires_grad_() for blob in blobs]
        solver = recipe.solver()
        self._optimiser = (
            torch.optim.Adadelta(learned, rho=solver.momentum, eps=solver.delta, weight_decay=solver.weight_decay)
            if solver.type == "AdaDelta"
            else torch.optim.Adam(learned, solver.base_lr, weight_decay=solver.weight_decay, fused=True)
        )

    def _scores(self, arrays: Sequence[Tensor], training: bool) -> tuple[Tensor, list[Tensor]]:
        names = list(self._recipe.feed.encoding.shapes)
        net = _Eager(self._weights, dict(zip(names, arrays, strict=False)), training)
        return net.blobs[self._recipe.body(net, names, self._recipe.feed.num_classes)], net.penalties

    def step(self, *batch: Tensor) -> float:
        """From the inputs, and then each class's share of the target."""
        scores, penalties = self._scores(batch[:-1], True)
        targets = batch[-1].repeat_interleave(len(scores) // len(batch[-1]), 0)
        loss = functional.cross_entropy(scores, targets, label_smoothing=self._recipe.feed.label_smoothing)
        self._optimiser.zero_grad()
        (loss + sum(penalties)).backward()
        self._optimiser.step()
        return loss.item()

    @torch.inference_mode()
    def predict(self, *inputs: Tensor) -> np.ndarray:
        return self._scores(inputs, False)[0].softmax(1).numpy()

    def save(self, path: str) -> None:
        torch.save((self._weights, self._optimiser.state_dict()), path)

"""A net's blobs: how they are filled, shared between layers and loaded."""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod, sqrt

import numpy as np
import torch
from torch import Tensor

from voxproof.engines.torch.layers.base import Blob, Shape, enum_name
from voxproof.nets.schema import Message
from voxproof.settings import require

# (top gradient, bottom, whether the bottom's gradient is wanted) -> the bottom's gradient
type OuterUpdate = Callable[[Tensor, Tensor, bool], Tensor | None]


@dataclass(eq=False)
class Parameter:
    """One blob, however many layers use it. Its tensor changes only in place, so nets can share it."""

    tensor: Tensor
    learned: bool
    multipliers: dict[str, float] = field(default_factory=dict)
    shared: bool = False
    update_in_backward: OuterUpdate | None = None  # set by a solver for the length of one step

    @property
    def lr_mult(self) -> float:
        return self.multipliers.get("lr_mult", 1.0) if self.learned else 0.0

    @property
    def decay_mult(self) -> float:
        return self.multipliers.get("decay_mult", 1.0)


def _fan(filler: Message, shape: Shape) -> float:
    fan_in, fan_out = (prod(shape) / size for size in (*shape, 1, 1)[:2])
    return {"FAN_IN": fan_in, "FAN_OUT": fan_out, "AVERAGE": (fan_in + fan_out) / 2}[enum_name(filler, "variance_norm")]


def _uniform(low: float, high: float, shape: Shape, random: np.random.Generator) -> np.ndarray:
    return random.random(shape, np.float32) * (high - low) + low


def _gaussian(filler: Message, shape: Shape, random: np.random.Generator) -> np.ndarray:
    values = random.standard_normal(shape, np.float32) * filler.std + filler.mean
    return values if filler.sparse < 0 else values * (random.random(shape, np.float32) < filler.sparse / len(values))


def _xavier(filler: Message, shape: Shape, random: np.random.Generator) -> np.ndarray:
    bound = sqrt(3 / _fan(filler, shape))
    return _uniform(-bound, bound, shape, random)


def _positive_unitball(filler: Message, shape: Shape, random: np.random.Generator) -> np.ndarray:
    values = 1 - random.random(shape, np.float32)
    return values / values.sum(tuple(range(1, len(shape))), keepdims=True)


FILLERS: dict[str, Callable[[Message, Shape, np.random.Generator], np.ndarray]] = {
    "constant": lambda filler, shape, random: np.full(shape, filler.value, np.float32),
    "gaussian": _gaussian,
    "msra": lambda filler, shape, random: random.standard_normal(shape, np.float32) * sqrt(2 / _fan(filler, shape)),
    "positive_unitball": _positive_unitball,
    "uniform": lambda filler, shape, random: _uniform(filler.min, filler.max, shape, random),
    "xavier": _xavier,
}


def fill(blob: Blob, seed: int, layer_name: str, index: int) -> np.ndarray:
    """Each blob has its own stream, so editing one layer leaves the others' first weights as they were."""
    if isinstance(blob.filler, float):
        return np.full(blob.shape, blob.filler, np.float32)
    random = np.random.default_rng([seed % 2**64, zlib.crc32(layer_name.encode()), index])
    return np.asarray(FILLERS[blob.filler.type](blob.filler, blob.shape, random))


def bind(
    layer: Message,
    blobs: Sequence[Blob],
    named: dict[str, Parameter],
    borrowed: Sequence[Parameter] | None,
    device: torch.device,
) -> Iterator[tuple[Parameter, bool]]:
    """Yield each of a layer's parameters, and whether it is new and has yet to be filled.

    `named` collects those with a `param { name }`. `borrowed` are the same layer's in another net.
    """
    require(len(layer.param) <= len(blobs), f"has {len(layer.param)} param entries for {len(blobs)} blobs")
    require(borrowed is None or len(borrowed) == len(blobs), "has a different number of blobs in the other phase")
    for index, blob in enumerate(blobs):
        spec = {f.name: value for f, value in layer.param[index].ListFields()} if index < len(layer.param) else {}
        name = spec.pop("name", "")
        existing = borrowed[index] if borrowed else named.get(name)
        parameter = existing or Parameter(torch.empty(blob.shape, device=device), blob.learned)
        shape = tuple(parameter.tensor.shape)
        require(shape == blob.shape, f"blob {index} has shape {blob.shape}, but the one it shares has {shape}")
        if not borrowed:
            for key in spec.keys() & {"lr_mult", "decay_mult"}:
                agreed = parameter.multipliers.setdefault(key, spec[key]) == spec[key]
                require(agreed, f"the layers that share {name!r} disagree on {key}")
            parameter.shared |= existing is not None
            parameter.tensor.requires_grad_(parameter.lr_mult != 0)
        if name:
            named[name] = parameter
        yield parameter, existing is None


def same_shape(given: Shape, wanted: Shape) -> bool:
    """Old files give every blob four axes, padded in front with ones."""
    return given in (wanted, (1,) * (4 - len(wanted)) + wanted)


def match(
    layers: Mapping[str, Sequence[Parameter]], weights: Mapping[str, Sequence[np.ndarray]]
) -> dict[Parameter, np.ndarray]:
    """The array for each parameter that `weights` covers. Layers that the net lacks are ignored, as in Caffe."""
    arrays = {}
    for name, parameters in layers.items():
        given = weights.get(name, ())
        require(len(given) <= len(parameters), f"layer {name!r} has {len(parameters)} blobs, but got {len(given)}")
        for index, (parameter, array) in enumerate(zip(parameters, given, strict=False)):
            if array.size:
                shape = tuple(parameter.tensor.shape)
                problem = f"layer {name!r} needs shape {shape} for blob {index}, but the weights have {array.shape}"
                require(same_shape(array.shape, shape), problem)
                arrays[parameter] = array
    return arrays


@torch.no_grad()
def assign(tensor: Tensor, array: np.ndarray) -> None:
    tensor.copy_(torch.from_numpy(np.require(array, np.float32, ["C", "W"])).reshape(tensor.shape))

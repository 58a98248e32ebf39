"""A Caffe net, run by PyTorch."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from voxproof.engines.torch import parameters, program
from voxproof.engines.torch.chains import fuse
from voxproof.engines.torch.device import download, flushed_denormals, half_precision, open_device, upload
from voxproof.engines.torch.layers import INPUT
from voxproof.engines.torch.layers.base import Blob, Op, Shape
from voxproof.engines.torch.layers.shaping import top_shapes
from voxproof.engines.torch.parameters import Parameter
from voxproof.engines.torch.program import Step, Value, Wired
from voxproof.engines.torch.support import check
from voxproof.nets.graph import for_phase
from voxproof.nets.portable import plain
from voxproof.nets.schema import Message
from voxproof.nets.weights import Weights
from voxproof.settings import require


class Net:
    """One phase ("TRAIN" or "TEST") of a NetParameter whose data comes from Input layers.

    A layer takes its blobs from the layer of the same name in `share`, with no copy; else from `weights`, which
    must then cover it; else from its fillers, under `seed`.
    """

    def __init__(
        self,
        param: Message,
        phase: str,
        *,
        device: str = "cpu",
        mixed_precision: bool = False,
        seed: int = 0,
        weights: Mapping[str, Sequence[np.ndarray]] | None = None,
        share: Net | None = None,
    ) -> None:
        require(phase in ("TRAIN", "TEST"), f"unknown phase {phase!r}: use TRAIN or TEST")
        self.param, self.seed, self._training = for_phase(plain(param), phase), seed, phase == "TRAIN"
        check(self.param, None)
        self.device = open_device(device)
        require(share is None or share.device == self.device, "nets that share weights must be on one device")
        self.precision = half_precision(self.device) if mixed_precision else torch.float32
        self._generator = torch.Generator(self.device)
        self.reseed()

        self._wired = program.wire(self.param.layer)
        self._final = {top[0]: top for each in self._wired for top in each.tops}
        self._loss_weights = program.loss_weights(self._wired)
        self.input_shapes: dict[str, Shape] = {}
        for layer in self.param.layer:
            if layer.type == INPUT:
                with program.blaming(layer):
                    self.input_shapes.update(zip(layer.top, top_shapes(layer, layer.input_param.shape), strict=True))
        self._steps: dict[tuple, list[Step]] = {}

        self.layers: dict[str, list[Parameter]] = {}
        new = self._bind(share)
        if weights is None:
            for parameter, (name, index, blob) in new.items():
                parameters.assign(parameter.tensor, parameters.fill(blob, seed, name, index))
        else:
            self._load(weights, new)

    @property
    def parameters(self) -> list[Parameter]:
        """In the order of Caffe's solver history: by layer, each shared blob once."""
        return list(dict.fromkeys(parameter for group in self.layers.values() for parameter in group))

    def tensors(self) -> dict[str, list[Tensor]]:
        """Every layer's blobs themselves."""
        return {name: [each.tensor.detach() for each in group] for name, group in self.layers.items()}

    def weights(self) -> Weights:
        """A copy of every layer's blobs, in Caffe's shapes."""
        return {name: [download(each).copy() for each in group] for name, group in self.tensors().items()}

    def load(self, weights: Mapping[str, Sequence[np.ndarray]]) -> None:
        """Replace every blob. If any is missing or has the wrong shape, nothing changes."""
        self._load(weights, self.parameters)

    def reseed(self, *position: int) -> None:
        """Make the dropout masks that follow a function of the seed and `position` alone."""
        entropy = np.random.SeedSequence([self.seed % 2**64, *position])
        self._generator.manual_seed(int(entropy.generate_state(1, np.uint64)[0]))

    def infer(self, inputs: Mapping[str, np.ndarray], output: str) -> np.ndarray:
        """The blob `output`, for a batch of any size. Only the layers and inputs that lead to it are needed."""
        value = self._value(output)
        wired, needed = program.needed_for(self._wired, [value])
        tensors = self.upload({name: array for name, array in inputs.items() if (name, 0) in needed})
        with torch.no_grad():
            return download(self._run(wired, needed, tensors, {value})[value]).copy()

    def forward(self, inputs: Mapping[str, Tensor], outputs: Sequence[str] = ()) -> tuple[Tensor, dict[str, Tensor]]:
        """Run every layer, recording gradients. Returns the weighted sum of the losses, and the blobs asked for."""
        wanted = {name: self._value(name) for name in outputs}
        needed = {(name, 0) for name in self.input_shapes}
        values = self._run(self._wired, needed, inputs, {*wanted.values(), *self._loss_weights})
        terms = (weight * values[value].float().sum() for value, weight in self._loss_weights.items())
        return sum(terms, torch.zeros((), device=self.device)), {name: values[each] for name, each in wanted.items()}

    def upload(self, inputs: Mapping[str, np.ndarray]) -> dict[str, Tensor]:
        return {name: upload(array, self.device) for name, array in inputs.items() if name in self.input_shapes}

    def _value(self, name: str) -> Value:
        require(name in self._final, f"the net has no blob named {name!r}")
        return self._final[name]

    def _bind(self, share: Net | None) -> dict[Parameter, tuple[str, int, Blob]]:
        """Check every shape and give each layer its parameters. Returns those that are new."""
        named: dict[str, Parameter] = {}
        new = {}

        def bind(layer: Message, op: Op) -> list[Parameter]:
            borrowed = share.layers.get(layer.name) if share else None
            bound = list(parameters.bind(layer, op.blobs, named, borrowed, self.device))
            for index, (parameter, is_new) in enumerate(bound):
                if is_new:
                    new[parameter] = (layer.name, index, op.blobs[index])
            if bound:
                require(layer.name not in self.layers, "another layer with weights has the same name")
                self.layers[layer.name] = [parameter for parameter, _ in bound]
            return [parameter for parameter, _ in bound]

        for name, shape in self.input_shapes.items():
            require(all(size > 0 for size in shape), f"input {name!r} has the empty shape {shape}")
        shapes = {(name, 0): shape for name, shape in self.input_shapes.items()}
        program.prepare(self._wired, shapes, self._training, self._generator, bind)
        return new

    def _bound(self, layer: Message, op: Op) -> list[Parameter]:
        group = self.layers[layer.name] if op.blobs else []
        fits = all(each.tensor.shape == blob.shape for each, blob in zip(group, op.blobs, strict=True))
        require(fits, "its weights fit only the batch size that the net states")
        return group

    def _load(self, weights: Mapping[str, Sequence[np.ndarray]], wanted: Collection[Parameter]) -> None:
        arrays = parameters.match(self.layers, weights)
        for name, group in self.layers.items():
            for index, parameter in enumerate(group):
                require(parameter in arrays or parameter not in wanted, f"the weights lack blob {index} of {name!r}")
        for parameter in wanted:
            parameters.assign(parameter.tensor, arrays[parameter])

    def _run(
        self, wired: Sequence[Wired], needed: Collection[Value], inputs: Mapping[str, Tensor], kept: set[Value]
    ) -> dict[Value, Tensor]:
        values = {}
        for name, stated in self.input_shapes.items():
            if (name, 0) in needed:
                require(name in inputs, f"the net needs the input {name!r}")
                shape = tuple(inputs[name].shape)
                fits = len(shape) == len(stated) and shape[1:] == stated[1:] and all(shape)
                require(fits, f"input {name!r} has shape {shape}, but the net takes batches like {stated}")
                values[name, 0] = inputs[name]
        shapes = {value: tuple(tensor.shape) for value, tensor in values.items()}
        key = (len(wired), frozenset(kept), *shapes.items())
        if key not in self._steps:
            self._steps[key] = fuse(program.prepare(wired, shapes, self._training, self._generator, self._bound), kept)
        mixed = self.precision != torch.float32
        with flushed_denormals(), torch.autocast(self.device.type, self.precision if mixed else None, mixed):
            program.execute(self._steps[key], values, kept)
        return values

"""A forward and backward pass on a GPU, recorded once as a CUDA graph and then replayed.

Launching a small net's layers one by one from Python takes several times as long as the card needs to run them.
"""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor

# cuDNN times its algorithms in the first pass, which cannot be recorded.
_PASSES_BEFORE_RECORDING = 2


class Replay:
    """Stands in for `run`, which takes a batch, gives the `weights` their gradients, and returns the loss.

    The weights must have no gradient at each call. Dropout's generator may be seeded between calls.
    """

    def __init__(self, run: Callable[[Mapping[str, Tensor]], Tensor], weights: Sequence[Tensor]) -> None:
        self._run, self._weights = run, weights
        self._shapes: dict[str, torch.Size] = {}
        self._passes = 0
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, batch: Mapping[str, Tensor]) -> Tensor:
        shapes = {name: tensor.shape for name, tensor in batch.items()}
        if shapes != self._shapes:
            self._shapes, self._passes, self._graph = shapes, 0, None
        self._passes += 1
        if self._passes <= _PASSES_BEFORE_RECORDING:
            return self._run(batch)
        graph = self._graph = self._graph or self._record(batch)
        for name, tensor in batch.items():
            self._inputs[name].copy_(tensor)
        graph.replay()
        for weight, gradient in zip(self._weights, self._gradients, strict=True):
            weight.grad = gradient
        return self._loss.clone()

    def _record(self, batch: Mapping[str, Tensor]) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        self._inputs = {name: tensor.clone() for name, tensor in batch.items()}
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            self._loss = self._run(self._inputs)
        self._gradients = [weight.grad for weight in self._weights]
        return graph

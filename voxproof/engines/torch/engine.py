"""The PyTorch engine."""

import atexit
import gc
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any, SupportsFloat

import numpy as np
import torch

from voxproof.engines import memory
from voxproof.engines.base import Engine, Predictor, Trainer, snapshot_stem
from voxproof.engines.torch import support
from voxproof.engines.torch.card import choose_device
from voxproof.engines.torch.net import Net
from voxproof.engines.torch.solver import Solver, save_weights
from voxproof.errors import VoxproofError
from voxproof.feed.batches import Batch
from voxproof.nets import graph, schema
from voxproof.nets.schema import Message
from voxproof.nets.weights import Weights, read_weights
from voxproof.settings import require

# The other ranks wait while the first scans a data set, or validates.
_LEADER_TIMEOUT = timedelta(hours=12)
# The paper's nets are validated every 100 steps, and a card would sit idle while each large snapshot is written.
_GPU_SECONDS_BETWEEN_SNAPSHOTS = 120.0


def _free_on_card() -> int:
    """An earlier net's memory counts as free."""
    gc.collect()
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info()[0]


@contextmanager
def _naming_a_full_card() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise VoxproofError("the GPU ran out of memory: use a smaller grid or batch") from None


class _TorchPredictor:
    def __init__(self, deploy: Message, **options: Any) -> None:
        joined, self._output = graph.with_one_output(deploy)
        self._net, self._inputs = Net(joined, "TEST", **options), graph.input_names(deploy)

    def predict(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        scores = self._net.infer(dict(zip(self._inputs, inputs, strict=True)), self._output)
        return scores.reshape(len(scores), -1)


class _TorchTrainer(_TorchPredictor):
    def __init__(self, net: Message, solver: Message, folder: Path, initial: Weights | None, **options: Any) -> None:
        training = Net(graph.with_inputs(net, "TRAIN"), "TRAIN", seed=solver.random_seed, **options)
        if initial:
            training.load(training.weights() | initial)
        super().__init__(graph.deploy(net), share=training, **options)
        self.solver = Solver(solver, training)
        self._tops, self._folder = list(graph.data_layer(net, "TRAIN").top), folder
        self._held: tuple[int, dict[str, list[torch.Tensor]]] | None = None

    def step(self, batches: Sequence[Batch]) -> SupportsFloat:
        return self.solver.start_step([dict(zip(self._tops, batch, strict=True)) for batch in batches])

    def hold(self) -> None:
        copies = {name: [each.clone() for each in group] for name, group in self.solver.net.tensors().items()}
        self._held = self.solver.iteration, copies

    def save(self) -> None:
        if self._held and self._held[0] != self.solver.iteration:
            save_weights(self._folder / snapshot_stem(self._held[0]), self._held[1])
        self._held = None
        self.solver.save(self._folder / snapshot_stem(self.solver.iteration))


class TorchEngine(Engine):
    name = "torch"
    messages = schema.MESSAGES
    version = str(torch.__version__)

    def __init__(self, precision: str) -> None:
        self.device = choose_device()
        self.precision = precision if precision != "auto" else "mixed" if self.device == "cuda" else "float32"
        self._options = {"device": self.device, "mixed_precision": self.precision == "mixed"}
        self.seconds_between_snapshots = _GPU_SECONDS_BETWEEN_SNAPSHOTS if self.device == "cuda" else 0
        if torch.distributed.is_available() and torch.distributed.is_torchelastic_launched():
            self._join_ranks()

    def _join_ranks(self) -> None:
        if not torch.distributed.is_initialized():
            if self.device == "cuda":
                torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
            torch.distributed.init_process_group("nccl" if self.device == "cuda" else "gloo", timeout=_LEADER_TIMEOUT)
            atexit.register(torch.distributed.destroy_process_group)
        self.rank, self.ranks = torch.distributed.get_rank(), torch.distributed.get_world_size()

    def barrier(self) -> None:
        if self.ranks > 1:
            torch.distributed.barrier()

    def any_rank(self, flag: bool) -> bool:
        if self.ranks == 1:
            return flag
        torch.distributed.all_reduce(count := torch.tensor(float(flag), device=self.device))
        return bool(count)

    def check_layers(self, net: Message, solver: Message | None = None) -> None:
        if solver is not None:
            support.check(graph.with_inputs(net, "TRAIN"), solver)
        support.check(graph.deploy(net), None)

    def check(self, net: Message, solver: Message) -> None:
        self.check_layers(net, solver)
        training = graph.with_inputs(net, "TRAIN")
        batch = graph.feed_of(graph.data_layer(net, "TRAIN")).batch_size
        require(batch % self.ranks == 0, f"a batch of {batch} cannot be shared evenly among {self.ranks} ranks")
        free = _free_on_card() if self.device == "cuda" else memory.host_memory()
        memory.require_memory(memory.torch_bytes(training, solver, self.device), free)

    @contextmanager
    def trainer(
        self, net: Message, solver: Message, folder: Path, start: int, initial: Weights | None = None
    ) -> Iterator[Trainer]:
        with _naming_a_full_card():
            trainer = _TorchTrainer(net, solver, folder, initial, **self._options)
            if start:
                trainer.solver.restore(folder / snapshot_stem(start))
            yield trainer

    @contextmanager
    def predictor(self, deploy: Message, weights: Path) -> Iterator[Predictor]:
        with _naming_a_full_card():
            yield _TorchPredictor(deploy, weights=read_weights(weights), **self._options)

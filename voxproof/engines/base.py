"""The small interface that the training loop and the evaluator see of an engine."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, SupportsFloat

import numpy as np

if TYPE_CHECKING:
    from voxproof.feed.batches import Batch
    from voxproof.nets.schema import Message
    from voxproof.nets.weights import Weights

SNAPSHOT_PREFIX = "snapshot"


def snapshot_stem(iteration: int) -> str:
    """Caffe's name for a snapshot, which is this with `.caffemodel.h5` and with `.solverstate.h5`."""
    return f"{SNAPSHOT_PREFIX}_iter_{iteration}"


class Predictor(Protocol):
    def predict(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        """The net's outputs side by side, (N, scores), for a batch of any size, given as one array for each input."""


class Trainer(Predictor, Protocol):
    def step(self, batches: Sequence[Batch]) -> SupportsFloat:
        """One update, from `iter_size` batches. Reading the loss that it returns may have to wait for a GPU."""

    def save(self) -> None:
        """Write the snapshot of the current iteration into the run folder."""

    def hold(self) -> None:
        """See that the current weights are in the run folder after the next `save`, in place of any held before."""


class Engine(ABC):
    """Nets come with our data layer in them. Under `torchrun` there are several ranks, and rank 0 leads."""

    name: str
    device: str
    precision = "float32"
    rank, ranks = 0, 1
    seconds_between_snapshots = 0.0
    """A validation is saved only if this long has passed since the last snapshot."""

    @property
    @abstractmethod
    def messages(self) -> dict[str, Any]:
        """The protobuf classes to parse this engine's prototxt with."""

    @property
    @abstractmethod
    def version(self) -> str: ...

    def check_layers(self, net: Message, solver: Message | None = None) -> None:  # noqa: B027
        """Refuse a layer or a setting that this engine lacks."""

    @abstractmethod
    def check(self, net: Message, solver: Message) -> None:
        """Refuse what this engine cannot train, or cannot fit."""

    @abstractmethod
    def trainer(
        self, net: Message, solver: Message, folder: Path, start: int, initial: Weights | None = None
    ) -> AbstractContextManager[Trainer]:
        """Train from the snapshot of iteration `start` in `folder`, or else from `initial` and the fillers."""

    @abstractmethod
    def predictor(self, deploy: Message, weights: Path) -> AbstractContextManager[Predictor]: ...

    def barrier(self) -> None:  # noqa: B027
        """Wait for the other ranks."""

    def any_rank(self, flag: bool) -> bool:
        """Whether `flag` is set on any rank."""
        return flag

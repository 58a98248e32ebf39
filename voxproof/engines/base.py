"""The small interface that the training loop and the evaluator see of an engine."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from voxproof.nets.schema import Message

SNAPSHOT_PREFIX = "snapshot"


def snapshot_stem(iteration: int) -> str:
    """Caffe's name for a snapshot, which is this with `.caffemodel.h5` and with `.solverstate.h5`."""
    return f"{SNAPSHOT_PREFIX}_iter_{iteration}"


class Predictor(Protocol):
    def predict(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        """Class probabilities (N, classes) for a batch of any size, given as one array for each input."""


type Encoded = tuple[np.ndarray, ...]
type Scorer = Callable[[Sequence[Encoded]], np.ndarray]
"""Scores (N, classes) for N encoded objects."""


def stacking(predictor: Predictor) -> Scorer:
    return lambda objects: predictor.predict([np.stack(arrays) for arrays in zip(*objects, strict=True)])


class Trainer(Predictor, Protocol):
    seconds_waited: float
    """The time that steps have spent getting their batches."""

    def step(self) -> float:
        """One update. Returns the loss."""

    def save(self) -> None:
        """Write the snapshot of the current iteration into the run folder."""


class Engine(ABC):
    """Nets come with our data layer in them. Under `torchrun` there are several ranks, and rank 0 leads."""

    name: str
    device: str
    precision = "float32"
    rank = 0

    @property
    @abstractmethod
    def messages(self) -> dict[str, Any]:
        """The protobuf classes to parse this engine's prototxt with."""

    @property
    @abstractmethod
    def version(self) -> str: ...

    @abstractmethod
    def check(self, net: Message, solver: Message) -> None:
        """Refuse what this engine cannot train, or cannot fit."""

    @abstractmethod
    def trainer(self, net: Message, solver: Message, folder: Path, start: int) -> AbstractContextManager[Trainer]:
        """Train from the fillers, or from the snapshot of iteration `start` in `folder`."""

    @abstractmethod
    def predictor(self, deploy: Message, weights: Path) -> AbstractContextManager[Predictor]: ...

    def barrier(self) -> None:  # noqa: B027
        """Wait for the other ranks."""

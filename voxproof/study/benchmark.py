"""The evaluator, for anyone's model."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from voxproof.corrupt import Corruption
from voxproof.encode.base import BaseEncoding
from voxproof.errors import VoxproofError
from voxproof.io import Points
from voxproof.settings import require
from voxproof.study.evaluation import DEFAULT_SWEEP, DRAWS, Sampling, measure_data
from voxproof.study.modelnet_c import classes_of
from voxproof.study.results import Evaluation
from voxproof.study.sweep import BATCH_SIZE, Encoded


class _RawCloud(BaseEncoding, frozen=True, tag="raw"):
    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """None is known beforehand."""
        return {}

    @property
    def random(self) -> bool:
        """It is not, but a cloud needs no cache."""
        return True

    def encode(self, points: Points, rng: np.random.Generator) -> Encoded:
        # A copy, because many models normalise their input in place.
        return (points.copy(),)


def _as_scores(answer: Any, classes: Sequence[str]) -> np.ndarray:
    """One object's answer as probabilities: from a class name, a label, probabilities or logits."""
    try:
        value = np.asarray(answer.tolist() if hasattr(answer, "tolist") else answer).squeeze()
    except TypeError, ValueError, RuntimeError:  # Such as a pair of scores and features.
        value = np.empty(0)
    if value.shape == (len(classes),) and value.dtype.kind in "fiu":
        if value.min() >= 0 and np.isclose(value.sum(), 1, atol=1e-2):
            return value
        weights = np.exp(value - value.max())
        return weights / weights.sum()
    names = {name: label for label, name in enumerate(classes)} | {label: label for label in range(len(classes))}
    if value.ndim or value.dtype.kind not in "fiuU" or value.item() not in names:
        raise VoxproofError(
            f"the model answered {' '.join(repr(answer).split())[:80]}; expected one of {', '.join(classes)}, "
            f"its number from 0, or {len(classes)} scores"
        )
    return np.eye(len(classes))[names[value.item()]]


def benchmark(
    predict: Callable[[Any], Any],
    data: str | os.PathLike[str],
    corruptions: Sequence[Corruption] = DEFAULT_SWEEP,
    *,
    batched: bool = False,
    classes: Sequence[str] | None = None,
    name: str | None = None,
    draws: int = DRAWS,
    seed: int = 0,
    split: str = "test",
    batch_size: int = BATCH_SIZE,
) -> Evaluation:
    """Evaluate a function as `evaluate` does a run, on the very same damaged clouds.

    `predict` takes an (N, 3) array, z up and in the file's units, and returns a class name, a label or a score for
    each class. Labels follow `classes`, by default the data's in sorted order. A `batched` one maps lists.
    """
    require(callable(predict), f"{predict!r:.60} is not a function")
    known = classes_of(Path(data), classes)

    def scorer(objects: Sequence[Encoded]) -> np.ndarray:
        clouds = [points for (points,) in objects]
        answers = predict(clouds) if batched else list(map(predict, clouds))
        require(len(answers) == len(clouds), f"the model gave {len(answers)} answers for {len(clouds)} clouds")
        return np.array([_as_scores(answer, known) for answer in answers])

    name = name or getattr(predict, "__name__", type(predict).__name__)
    return measure_data(
        name, scorer, _RawCloud(), Path(data), known, corruptions, Sampling(draws, seed, split, batch_size)
    )

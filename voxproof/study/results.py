"""What an evaluation found, as it is stored."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from voxproof.io.atomic import write_text
from voxproof.io.stored import read_stored
from voxproof.settings import Settings
from voxproof.study import metrics

FORMAT = 1


class Row(Settings, frozen=True):
    """One corruption at one level, or `clean`. `kind` is the row of `corrupt.KINDS`, which tells the noises apart.

    `correct` has, for each of the `n` objects, the number of its `draws` that were classified correctly.
    """

    corruption: str
    kind: str
    level: float
    accuracy: float
    class_accuracy: float
    ci95: tuple[float, float]
    n: int
    draws: int
    correct: tuple[int, ...]

    @property
    def per_object(self) -> np.ndarray:
        return np.array(self.correct) / self.draws


class Evaluation(Settings, frozen=True):
    """`objects` are paths from `data`. `rows[0]`, `predicted` and `confidence` are of the clean objects."""

    format: int
    model: str
    engine: str
    iteration: int | None
    data: str
    split: str
    seed: int
    classes: tuple[str, ...]
    objects: tuple[str, ...]
    labels: tuple[int, ...]
    predicted: tuple[int, ...]
    confidence: tuple[float, ...]
    rows: tuple[Row, ...]

    @property
    def confusion(self) -> np.ndarray:
        """Of the clean objects, with the true class as the row."""
        return metrics.confusion_matrix(self.labels, self.predicted, len(self.classes))

    def summary(self) -> list[dict[str, Any]]:
        """The rows as `evaluate --json` prints them. The clean one also has the classes and the confusion matrix."""
        rows = [{key: value for key, value in row.to_dict().items() if key != "correct"} for row in self.rows]
        rows[0] |= {"classes": self.classes, "confusion": self.confusion.tolist()}
        return rows

    def save(self, path: str | os.PathLike[str]) -> None:
        write_text(Path(path), self.to_json(indent=-1) + "\n")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Evaluation:
        return read_stored(cls, Path(path), FORMAT)

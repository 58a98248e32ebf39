"""Accuracies, and intervals from a bootstrap over objects."""

import numpy as np
from numpy.typing import ArrayLike

from voxproof.seeding import generator

_RESAMPLES = 10_000


def confusion_matrix(labels: ArrayLike, predicted: ArrayLike, classes: int) -> np.ndarray:
    """Counts with the true class as the row. `predicted` is (objects,) or (objects, draws)."""
    pairs = np.asarray(labels)[:, None] * classes + np.reshape(predicted, (np.size(labels), -1))
    return np.bincount(pairs.ravel(), minlength=classes**2).reshape(classes, classes)


def accuracy(confusion: np.ndarray) -> float:
    return float(confusion.trace() / confusion.sum())


def class_accuracy(confusion: np.ndarray) -> float:
    """The mean recall of the classes that have an object."""
    totals = confusion.sum(axis=1)
    return float((confusion.diagonal()[totals > 0] / totals[totals > 0]).mean())


def interval(values: ArrayLike) -> tuple[float, float]:
    """The 95 % percentile bootstrap interval of the mean of one value per object.

    For a paired comparison, pass the differences between two models on the same objects.
    """
    # The values are a few distinct fractions, so drawing how often each occurs is the same as drawing objects.
    distinct, counts = np.unique(values, return_counts=True)
    total = counts.sum()
    means = generator("bootstrap").multinomial(total, counts / total, _RESAMPLES) @ distinct / total
    low, high = np.quantile(means, (0.025, 0.975))
    return float(low), float(high)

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


def _resampled_means(values: ArrayLike, rng: np.random.Generator) -> np.ndarray:
    # The values are a few distinct fractions, so drawing how often each occurs is the same as drawing objects.
    distinct, counts = np.unique(values, return_counts=True)
    total = counts.sum()
    return rng.multinomial(total, counts / total, _RESAMPLES) @ distinct / total


def _middle(means: np.ndarray) -> tuple[float, float]:
    low, high = np.quantile(means, (0.025, 0.975))
    return float(low), float(high)


def interval(values: ArrayLike) -> tuple[float, float]:
    """The 95 % percentile bootstrap interval of the mean of one value per object.

    For a paired comparison, pass the differences between two models on the same objects.
    """
    return _middle(_resampled_means(values, generator("bootstrap")))


def class_interval(values: np.ndarray, labels: ArrayLike) -> tuple[float, float]:
    """The same for the mean of the classes' means, with each class resampled by itself."""
    rng = generator("bootstrap")
    return _middle(np.mean([_resampled_means(values[labels == each], rng) for each in np.unique(labels)], axis=0))


def temperature(probabilities: np.ndarray, labels: ArrayLike) -> float:
    """The divisor of the logits that makes `labels` likeliest.

    As in Platt scaling, the targets allow for one unseen mistake: else a small, faultless set would mean certainty.
    """
    objects, classes = probabilities.shape
    doubt = 1 / (objects + 2)
    targets = np.eye(classes)[np.asarray(labels)] * (1 - doubt) + doubt / classes
    logits = np.log(np.maximum(probabilities, np.finfo(np.float32).tiny), dtype=np.float64)
    candidates = np.geomspace(0.2, 20, 81)
    losses = [np.log(np.exp(logits / t).sum(axis=1)).sum() - (targets * logits).sum() / t for t in candidates]
    return round(float(candidates[np.argmin(losses)]), 3)

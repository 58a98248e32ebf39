"""Accuracies, their confidence intervals, and calibration."""

import math

import numpy as np
from numpy.typing import ArrayLike

_Z = 1.959964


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


def _padded(values: ArrayLike, least: float, padding: float) -> tuple[float, float]:
    """The mean and its variance, with `padding` imagined objects at `least` and as many at 1."""
    values = np.asarray(values, float)
    count = len(values) + 2 * padding
    mean = (values.sum() + padding * (least + 1)) / count
    return mean, ((values @ values + padding * (least**2 + 1)) / count - mean**2) / (count - 1)


def _around(mean: float, variance: float, least: float) -> tuple[float, float]:
    reach = _Z * math.sqrt(variance)
    return float(max(mean - reach, least)), float(min(mean + reach, 1))


def interval(values: ArrayLike) -> tuple[float, float]:
    """The 95 % confidence interval of an accuracy, from each object's share of right answers.

    It is Agresti and Coull's (1998): about two right and two wrong objects are added, which keeps it honest on small
    or faultless sets.
    """
    return _around(*_padded(values, 0, _Z**2 / 2), 0)


def difference_interval(differences: ArrayLike) -> tuple[float, float]:
    """The same for two models on the same objects, from each object's difference (Bonett and Price 2012)."""
    return _around(*_padded(differences, -1, 1), -1)


def class_interval(values: np.ndarray, labels: ArrayLike, paired: bool = False) -> tuple[float, float]:
    """The same for the mean over the classes, which share the added objects. `paired` values are differences."""
    classes, least = np.unique(labels), -1 if paired else 0
    padding = (1 if paired else _Z**2 / 2) / len(classes)
    mean, variance = np.mean([_padded(values[labels == each], least, padding) for each in classes], axis=0)
    return _around(mean, variance / len(classes), least)


def calibration_error(confidence: ArrayLike, right: ArrayLike, bins: int = 10) -> float:
    """The expected calibration error: the mean gap between confidence and accuracy, over bins of equal width."""
    confidence = np.asarray(confidence, float)
    places = np.minimum((confidence * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(places, confidence - np.asarray(right, float))).sum() / len(confidence))


def auroc(known: ArrayLike, others: ArrayLike) -> tuple[float, tuple[float, float]]:
    """The chance that an object of no class scores above a known one, and its 95 % interval (DeLong et al. 1988)."""

    def shares_below(values: np.ndarray, rest: np.ndarray) -> np.ndarray:
        ordered = np.sort(rest)
        return (np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")) / 2 / len(rest)

    known, others = np.asarray(known, float), np.asarray(others, float)
    by_other, by_known = shares_below(others, known), 1 - shares_below(known, others)
    variance = sum(_padded(each, 0, 0.5)[1] for each in (by_other, by_known))
    return float(by_other.mean()), _around(by_other.mean(), variance, 0)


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

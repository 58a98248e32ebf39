"""What an object's real size says of its class, with no net."""

import numpy as np

from voxproof.encode.orientation import align
from voxproof.geometry.bounds import bounds
from voxproof.io import Points

PERCENTILES = (1, 99)


def upright_box(points: Points) -> np.ndarray:
    """The length, width and height of the upright box with the least footprint, whatever the object's heading."""
    low, high = bounds(align(points))
    sides = high - low
    return np.array([sides[:2].max(), sides[:2].min(), sides[2]])


def plausible(known: np.ndarray, labels: np.ndarray, boxes: np.ndarray, classes: int) -> np.ndarray:
    """(boxes, classes): whether every side lies within the percentiles of that class's `known` boxes."""
    allowed = np.zeros((len(boxes), classes), bool)
    for label in np.unique(labels):
        low, high = np.percentile(known[labels == label], PERCENTILES, axis=0)
        allowed[:, label] = ((low <= boxes) & (boxes <= high)).all(axis=1)
    return allowed


def pruned(scores: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Without the classes that are not allowed. An object of a size that fits no class keeps its scores."""
    return np.where(allowed | ~allowed.any(axis=1, keepdims=True), scores, -np.inf)


def size_scores(known: np.ndarray, labels: np.ndarray, sizes: np.ndarray, classes: int) -> np.ndarray:
    """The log likelihood (sizes, classes) under a log-normal distribution for each class. A size is a row of sides."""
    from scipy.stats import multivariate_normal

    known, sizes = (np.log(each.clip(min=1e-4)) for each in (known, sizes))
    scores = np.full((len(sizes), classes), -np.inf)
    for label in np.unique(labels):
        own = known[labels == label]
        spread = np.cov(own.T, bias=True) + 1e-3 * np.eye(own.shape[1])
        scores[:, label] = multivariate_normal.logpdf(sizes, own.mean(axis=0), spread)
    return scores

"""Fitting the probability that an object is none of the classes, on the validation split."""

import numpy as np

from voxproof.nets.calibration import FLOOR, Novelty

KNOWN_CALLED_UNKNOWN = 0.05
"""The most that validation may show. New data then stays under one in ten."""
_FEWEST_OTHERS = 20
_RIDGE = 0.5


def _logistic_fit(features: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """The weights and the bias of a logistic regression, by Newton's method."""
    design = np.column_stack([features, np.ones(len(features))])
    weights = np.zeros(design.shape[1])
    for _ in range(30):
        shares = (1 + np.tanh(design @ weights / 2)) / 2
        curvature = design.T * (shares * (1 - shares)) @ design + _RIDGE * np.eye(len(weights))
        weights -= np.linalg.solve(curvature, design.T @ (shares - positive) + _RIDGE * weights)
    return weights


def fit_novelty(scores: np.ndarray, labels: np.ndarray, classes: int, temperature: float) -> Novelty:
    """From the net's softmax over all its outputs, (objects, outputs), and labels that are -1 for other objects.

    With other objects to learn from, the weights are fitted. Without, an object is unknown if the net is less sure of
    it than of nearly all the known ones.
    """
    shares = np.maximum(scores[:, :classes].astype(float), 1e-30) ** (1 / temperature)
    shares /= shares.sum(axis=1, keepdims=True)
    other = np.log(scores[:, classes] + FLOOR) if scores.shape[1] > classes else np.zeros(len(scores))
    features = np.column_stack([other, np.log(1 + FLOOR - (shares**2).sum(axis=1))])
    if (labels < 0).sum() >= _FEWEST_OTHERS:
        *weights, bias = _logistic_fit(features, labels < 0)
    else:
        weights, bias = [float(other.any()), 2.0], np.inf
    # A net that is sure of every known object must still be in real doubt before it says so.
    mildest = np.log([0.1 if other.any() else 1, 0.25])
    limit = np.quantile(features[labels >= 0] @ weights, 1 - KNOWN_CALLED_UNKNOWN, method="higher") + 1e-3
    limit = limit if np.isfinite(bias) else max(limit, mildest @ weights)
    return Novelty(*(round(float(each), 4) for each in (*weights, min(bias, -limit))))

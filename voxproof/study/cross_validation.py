"""Each object's class probabilities, from a classifier that has met neither it nor its relatives.

The classifier is kernel ridge regression, whose answers for left-out objects have a closed form. A logistic layer
learns from those answers which classes resemble each other, and expects some of the labels to be wrong.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg, optimize, special

from voxproof.progress import track

FOLDS = 10
WRONG_SHARE = 0.05
"""How many labels are taken to be wrong beforehand. The ranking hardly depends on it."""
_REPEATS, _MOST_OBJECTS_REPEATED = 3, 2_000
_LANDMARKS, _RIDGE = 2_048, 0.1
# The logistic layer's gain at the start, and the penalties on its gain, biases and table of resemblances.
_GAIN, _GAIN_PENALTY, _BIAS_PENALTY, _TABLE_PENALTY = 8.0, 0.1, 1.0, 0.3
_MOST_CLASSES_WITH_A_TABLE = 100


def _members(families: np.ndarray) -> list[np.ndarray]:
    order = np.argsort(families, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(families[order])) + 1)


def has_peers(labels: np.ndarray, families: np.ndarray) -> np.ndarray:
    """Whether each object's class has an object outside its family. If not, the class cannot be learned without it."""
    return np.bincount(np.unique([labels, families], axis=1)[0])[labels] > 1


def deal_folds(labels: np.ndarray, families: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A fold for each object. A family stays together, and each class is spread as evenly as that allows."""
    members, folds = _members(families), np.empty(len(labels), int)
    rng.shuffle(members)
    held = np.zeros((FOLDS, labels.max() + 1))
    shares = 1 / np.maximum(np.bincount(labels), 1) ** 2
    for family in sorted(members, key=len, reverse=True):
        own = labels[family]
        folds[family] = fold = np.lexsort((held.sum(axis=1), held[:, own] @ shares[own]))[0]
        np.add.at(held[fold], own, 1)
    return folds


def _kernel_features(features: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows whose products are exp(-distance): exactly for a small set, and by Nyström's method for a large one."""
    landmarks, squares = rng.permutation(len(features))[:_LANDMARKS], np.einsum("ij,ij->i", features, features)
    distances = squares[:, None] + squares[landmarks] - 2 * (features @ features[landmarks].T)
    kernel = np.exp(-np.sqrt(np.maximum(distances, 0)))
    values, vectors = np.linalg.eigh(kernel[landmarks])
    kept = values > 1e-2  # The rest tell only copies apart, and are mostly rounding.
    return kernel @ (vectors[:, kept] / np.sqrt(values[kept]))


def left_out_scores(whitened: np.ndarray, targets: np.ndarray, families: np.ndarray) -> np.ndarray:
    """What ridge regression gives each object when its family is left out, (N, classes).

    `whitened` are the features in coordinates where their Gram matrix plus the ridge is the identity.
    """
    weights, scores = whitened.T @ targets, np.empty(targets.shape)
    residuals = targets - whitened @ weights
    for family in _members(families):
        rows = whitened[family].astype(float)
        if len(rows) <= len(weights):
            scores[family] = targets[family] - np.linalg.solve(np.eye(len(rows)) - rows @ rows.T, residuals[family])
        else:
            others = np.eye(len(weights)) - rows.T @ rows
            scores[family] = rows @ np.linalg.solve(others, weights - rows.T @ targets[family])
    return scores


def doubt(fit: np.ndarray, classes: int) -> np.ndarray:
    """The probability that a label is wrong, from the probability `fit` that the object is of that class."""
    wrong = WRONG_SHARE * (1 - fit) / (classes - 1)
    return wrong / (wrong + (1 - WRONG_SHARE) * fit)


def _logistic_layer(scores: np.ndarray, labels: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A function from scores to probabilities, under which `labels` are likeliest if some were changed at random."""
    classes, rows = scores.shape[1], np.arange(len(labels))
    side = classes if classes <= _MOST_CLASSES_WITH_A_TABLE else 0
    penalties = np.repeat([_GAIN_PENALTY, _BIAS_PENALTY, _TABLE_PENALTY], [1, classes, side**2])
    by_chance = WRONG_SHARE / (classes - 1)

    def probabilities(weights: np.ndarray, given: np.ndarray) -> np.ndarray:
        logits = (_GAIN + weights[0]) * given + weights[1 : classes + 1]
        logits[:, :side] += given[:, :side] @ weights[classes + 1 :].reshape(side, side)
        return special.softmax(logits, axis=1)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        errors = probabilities(weights, scores)
        by_fit = (1 - WRONG_SHARE - by_chance) * errors[rows, labels]
        errors[rows, labels] -= 1
        errors *= (by_fit / (by_fit + by_chance))[:, None]
        slopes = np.r_[(errors * scores).sum(), errors.sum(axis=0), (scores[:, :side].T @ errors[:, :side]).ravel()]
        return penalties @ weights**2 / 2 - np.log(by_fit + by_chance).sum(), slopes + penalties * weights

    start = np.zeros(len(penalties))
    fitted = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 40}).x
    return lambda given: probabilities(fitted, given)


def cross_validate(
    features: np.ndarray, labels: np.ndarray, families: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Class probabilities, (N, classes). A small set is dealt into folds three times, and the answers are averaged.

    Args:
        features: float32 (N, D), with a mean squared distance of 1 between rows.
        labels: (N,), from 0. There must be two classes or more.
        families: (N,). Objects with one number are left out together. There must be two numbers or more.
        rng: Deals the folds.

    Example:
        `cross_validate(features, labels, np.arange(len(labels)), rng).argmax(axis=1)`
    """
    mapped, targets = _kernel_features(features, rng), np.eye(labels.max() + 1, dtype=np.float32)[labels]
    exact = mapped.astype(float)
    gram = exact.T @ exact + _RIDGE * np.eye(mapped.shape[1])
    deals = [deal_folds(labels, families, rng) for _ in range(_REPEATS if len(labels) <= _MOST_OBJECTS_REPEATED else 1)]
    folds, total = [deal == fold for deal in deals for fold in np.unique(deal)], np.zeros(targets.shape)
    for held in track(folds, "Cross-validating", len(folds), "folds"):
        factor = np.linalg.cholesky(gram - exact[held].T @ exact[held]).astype(np.float32)
        whitened = linalg.solve_triangular(factor, mapped.T, lower=True, check_finite=False).T
        trained, kept = whitened[~held], has_peers(labels[~held], families[~held])
        scores = left_out_scores(trained, targets[~held], families[~held])
        layer = _logistic_layer(scores[kept], labels[~held][kept])
        total[held] += layer(whitened[held] @ (trained.T @ targets[~held]).astype(float))
    return total / len(deals)

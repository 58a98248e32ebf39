"""The one evaluator: accuracy on clean objects, and a sweep over corruptions."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from voxproof.corrupt import Corruption
from voxproof.inference.model import Model
from voxproof.io import Item
from voxproof.progress import track
from voxproof.study.results import FORMAT, Evaluation, Other, Row
from voxproof.study.scoring import Sampling, corrupted_labels, possible, require_numbers, score_items


def _labels(items: Sequence[Item]) -> np.ndarray:
    return np.array([item.label for item in items], int)


def from_scores(model: Model, items: Sequence[Item], scores: np.ndarray, sampling: Sampling = Sampling()) -> Evaluation:
    """The evaluation of objects that have been scored. Those with label -1 are its `others`."""
    count, labels = len(model.classes), _labels(items)
    known, predicted = labels >= 0, scores[:, :count].argmax(axis=1)
    shares = [tuple(row) for row in scores[:, :count].astype(float).round(5).tolist()]
    unknown: list[Any] = (
        scores[:, count].astype(float).round(6).tolist() if scores.shape[1] > count else [None] * len(items)
    )
    own = np.flatnonzero(known).tolist()
    return Evaluation(
        format=FORMAT,
        model=model.name,
        engine=model.engine,
        iteration=None,
        data="",
        split=sampling.split,
        seed=sampling.seed,
        classes=model.classes,
        objects=tuple(items[row].name for row in own),
        labels=tuple(labels[known].tolist()),
        predicted=tuple(predicted[known].tolist()),
        confidence=tuple(round(score, 4) for score in scores[known, :count].max(axis=1).tolist()),
        rows=(Row.of(None, labels[known], predicted[known, None], count),),
        scores=tuple(shares[row] for row in own),
        unknown=tuple(unknown[row] for row in own if unknown[row] is not None),
        others=tuple(
            Other(items[row].name, items[row].class_name, shares[row], unknown[row])
            for row in np.flatnonzero(~known).tolist()
        ),
    )


def measure(
    model: Model, items: Sequence[Item], corruptions: Sequence[Corruption] = (), sampling: Sampling = Sampling()
) -> Evaluation:
    """Score the objects clean, and those of the model's classes under each corruption."""
    known = [item for item in items if item.label >= 0]
    corruptions = possible(corruptions, known)
    clean = from_scores(model, items, require_numbers(model, score_items(model, items, (), sampling)), sampling)
    if not corruptions:
        return clean
    each = track(corrupted_labels(model, known, corruptions, sampling), "Sweeping", len(known), "objects")
    parts = zip(corruptions, np.stack(list(each), axis=1), strict=True)
    rows = (Row.of(corruption, _labels(known), part, len(model.classes)) for corruption, part in parts)
    return clean.replace(rows=(*clean.rows, *rows))


def measure_stored(
    model: Model,
    read: Callable[[Corruption | None], Sequence[Item]],
    corruptions: Sequence[Corruption],
    sampling: Sampling,
) -> Evaluation:
    """The same for a benchmark that comes with its damaged clouds, which `read` gives for each corruption."""
    rows = []
    for corruption in track(corruptions, "Sweeping", len(corruptions), "files"):
        found = measure(model, read(corruption), (), sampling)
        rows.append(Row.of(corruption, np.array(found.labels), np.array(found.predicted)[:, None], len(model.classes)))
    clean = measure(model, read(None), (), sampling)
    return clean.replace(rows=(*clean.rows, *rows))

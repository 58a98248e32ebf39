"""The one evaluator: accuracy on clean objects, and a sweep over corruptions."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from voxproof.corrupt import KINDS, Corruption, parse_corruptions
from voxproof.encode.base import BaseEncoding
from voxproof.io import Dataset, index
from voxproof.progress import log, track
from voxproof.seeding import digest
from voxproof.settings import require
from voxproof.study import metrics
from voxproof.study.data import check_files
from voxproof.study.model import load_model
from voxproof.study.results import FORMAT, Evaluation, Row
from voxproof.study.run import Run
from voxproof.study.sweep import BATCH_SIZE, Scorer, clean_scores, corrupted_labels

DRAWS = 5
DEFAULT_OCCLUSION = (10, 20, 30)
DEFAULT_NOISE = ("0.5%", "1%", "2%", "5%")
DEFAULT_SWEEP = tuple(parse_corruptions(DEFAULT_OCCLUSION, DEFAULT_NOISE))


def _row(corruption: Corruption | None, labels: np.ndarray, predicted: np.ndarray, classes: int) -> Row:
    confusion = metrics.confusion_matrix(labels, predicted, classes)
    correct, draws = (predicted == labels[:, None]).sum(axis=1), predicted.shape[1]
    return Row(
        corruption=KINDS[corruption.kind].family if corruption else "clean",
        kind=corruption.kind if corruption else "clean",
        level=corruption.level if corruption else 0,
        accuracy=metrics.accuracy(confusion),
        class_accuracy=metrics.class_accuracy(confusion),
        ci95=metrics.interval(correct / draws),
        n=len(labels),
        draws=draws,
        correct=tuple(correct.tolist()),
    )


def measure(
    name: str,
    scorer: Scorer,
    encoding: BaseEncoding,
    dataset: Dataset,
    corruptions: Sequence[Corruption] = (),
    *,
    draws: int = DRAWS,
    seed: int = 0,
    split: str = "test",
    batch_size: int = BATCH_SIZE,
) -> Evaluation:
    """Evaluate anything that scores encoded objects."""
    require(draws >= 1, f"draws must be at least 1, not {draws}")
    require(batch_size >= 1, f"the batch size must be at least 1, not {batch_size}")
    items, classes = dataset.split(split), len(dataset.classes)
    require(items, f"{dataset.root} has no object in the {split} split")
    check_files(items, encoding)
    labels = np.array([item.label for item in items])
    scores = clean_scores(scorer, encoding, items, seed, batch_size)
    require(np.isfinite(scores).all(), f"{name} gives scores that are not numbers")
    rows = [_row(None, labels, scores.argmax(axis=1)[:, None], classes)]
    if corruptions:
        each = corrupted_labels(scorer, encoding, items, corruptions, draws, seed, batch_size)
        predicted = np.stack(list(track(each, "Sweeping", len(items), "objects")), axis=1)
        rows += [
            _row(corruption, labels, part, classes) for corruption, part in zip(corruptions, predicted, strict=True)
        ]
    return Evaluation(
        format=FORMAT,
        model=name,
        engine="",
        iteration=None,
        data=str(dataset.root.resolve()),
        split=split,
        seed=seed,
        classes=dataset.classes,
        objects=tuple(item.name for item in items),
        labels=tuple(labels.tolist()),
        predicted=tuple(scores.argmax(axis=1).tolist()),
        confidence=tuple(round(score, 4) for score in scores.max(axis=1).tolist()),
        rows=tuple(rows),
    )


def stored_evaluations(run: Run) -> list[Evaluation]:
    """Those of the run's best snapshot, newest first."""
    paths = sorted((run.folder / "evaluations").glob("[!.]*.json"), key=lambda path: -path.stat().st_mtime_ns)
    return [found for found in map(Evaluation.load, paths) if found.iteration == run.record.best.iteration]


def evaluate(
    model: str | os.PathLike[str],
    data: str | os.PathLike[str],
    corruptions: Sequence[Corruption] = DEFAULT_SWEEP,
    *,
    draws: int = DRAWS,
    seed: int = 0,
    split: str = "test",
    engine: str | None = None,
    precision: str = "auto",
    batch_size: int = BATCH_SIZE,
) -> Evaluation:
    """Score a run's best snapshot on a split, clean and under `draws` draws of each corruption.

    The result is also added to the run folder's `evaluations`, where `report` finds it.
    """
    with load_model(model, engine, precision) as loaded:
        dataset = index(data, loaded.classes)
        result = measure(
            loaded.name,
            loaded.scorer,
            loaded.encoding,
            dataset,
            corruptions,
            draws=draws,
            seed=seed,
            split=split,
            batch_size=batch_size,
        ).replace(engine=loaded.engine, iteration=loaded.run.record.best.iteration)
    try:
        result.save(Path(model, "evaluations", f"{split}-{digest(result.to_json())[:12]}.json"))
    except OSError as error:
        log.warning("The result is not kept in %s: %s", model, error.strerror)
    return result

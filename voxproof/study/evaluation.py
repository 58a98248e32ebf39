"""The one evaluator: accuracy on clean objects, and a sweep over corruptions."""

import os
from collections.abc import Sequence, Set
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from voxproof.corrupt import KINDS, Corruption, parse_corruptions
from voxproof.encode.base import BaseEncoding
from voxproof.feed.checks import check_files, without_seen
from voxproof.inference.model import load_model
from voxproof.io import Dataset, index
from voxproof.progress import log, track
from voxproof.runs.run import Run
from voxproof.seeding import digest, generator
from voxproof.settings import require
from voxproof.study import metrics, modelnet_c
from voxproof.study.results import FORMAT, Evaluation, Row
from voxproof.study.sweep import BATCH_SIZE, Encoded, Scorer, corrupted_labels, score_items, score_stream

DRAWS = 5
DEFAULT_OCCLUSION = (10, 20, 30)
DEFAULT_NOISE = ("0.5%", "1%", "2%", "5%")
DEFAULT_SWEEP = tuple(parse_corruptions(DEFAULT_OCCLUSION, DEFAULT_NOISE))


@dataclass(frozen=True)
class Sampling:
    """Which objects are scored, under how many draws of each corruption, and how many at a time."""

    draws: int = DRAWS
    seed: int = 0
    split: str = "test"
    batch_size: int = BATCH_SIZE

    def __post_init__(self) -> None:
        require(self.draws >= 1, f"draws must be at least 1, not {self.draws}")
        require(self.batch_size >= 1, f"the batch size must be at least 1, not {self.batch_size}")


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


def _checked(name: str, scorer: Scorer) -> Scorer:
    """The greatest of scores that are NaN would be the first class's."""

    def score(objects: Sequence[Encoded]) -> np.ndarray:
        scores = scorer(objects)
        require(np.isfinite(scores).all(), f"{name} gives scores that are not numbers")
        return scores

    return score


def _evaluation(
    name: str, scores: np.ndarray, labels: np.ndarray, rows: Sequence[Row], classes: Sequence[str], **about: Any
) -> Evaluation:
    """From the clean objects' scores, and the rows of the sweep."""
    predicted = scores.argmax(axis=1)
    return Evaluation(
        format=FORMAT,
        model=name,
        engine="",
        iteration=None,
        classes=tuple(classes),
        labels=tuple(labels.tolist()),
        predicted=tuple(predicted.tolist()),
        confidence=tuple(round(score, 4) for score in scores.max(axis=1).tolist()),
        rows=(_row(None, labels, predicted[:, None], len(classes)), *rows),
        **about,
    )


def measure(
    name: str,
    scorer: Scorer,
    encoding: BaseEncoding,
    dataset: Dataset,
    corruptions: Sequence[Corruption] = (),
    sampling: Sampling = Sampling(),
) -> Evaluation:
    """Evaluate anything that scores encoded objects."""
    draws, seed, split, batch_size = astuple(sampling)
    items, classes = dataset.split(split), len(dataset.classes)
    require(items, f"{dataset.root} has no object in the {split} split")
    check_files(items, encoding)
    labels, scorer = np.array([item.label for item in items]), _checked(name, scorer)
    scores, rows = score_items(scorer, encoding, items, (), seed, batch_size), []
    if corruptions:
        each = corrupted_labels(scorer, encoding, items, corruptions, draws, seed, batch_size)
        predicted = np.stack(list(track(each, "Sweeping", len(items), "objects")), axis=1)
        rows = [_row(kind, labels, part, classes) for kind, part in zip(corruptions, predicted, strict=True)]
    about = {"data": str(dataset.root.resolve()), "objects": tuple(item.name for item in items)}
    return _evaluation(name, scores, labels, rows, dataset.classes, split=split, seed=seed, **about)


def measure_data(
    name: str,
    scorer: Scorer,
    encoding: BaseEncoding,
    data: Path,
    classes: Sequence[str],
    corruptions: Sequence[Corruption],
    sampling: Sampling,
    seen: Set[str] = frozenset(),
) -> Evaluation:
    """`measure` on a data set's path. A folder in ModelNet-C's layout brings its own corruptions, one draw of each."""
    _, seed, split, batch_size = astuple(sampling)
    if not modelnet_c.is_layout(data):
        dataset = index(data, classes)
        if split == "test" and not dataset.own_test:
            files = len(dataset.split("all"))
            dataset = without_seen(dataset, seen)
            log.info(
                "%s has no test split: scoring %d of %d files. `--split all` scores all.",
                data,
                len(dataset.test),
                files,
            )
        return measure(name, scorer, encoding, dataset, corruptions, sampling)
    stored = split == "test" and (tuple(corruptions) == DEFAULT_SWEEP or set(corruptions) <= set(modelnet_c.SWEEP))
    require(stored, f"{data} holds only a test split, under ModelNet-C's corruptions")

    def score_file(corruption: Corruption | None) -> tuple[np.ndarray, np.ndarray]:
        clouds, labels = modelnet_c.read_file(data, corruption, classes)
        objects = (encoding.encode(cloud, generator("encode", row, seed)) for row, cloud in enumerate(clouds))
        return np.array(list(score_stream(_checked(name, scorer), objects, batch_size))), labels

    rows, sweep = [], modelnet_c.SWEEP if tuple(corruptions) == DEFAULT_SWEEP else corruptions
    for corruption in track(sweep, "Sweeping", len(sweep), "files"):
        scores, labels = score_file(corruption)
        rows.append(_row(corruption, labels, scores.argmax(axis=1)[:, None], len(classes)))
    scores, labels = score_file(None)
    about = {"data": str(data.resolve()), "objects": tuple(f"clean.h5:{row}" for row in range(len(labels)))}
    return _evaluation(name, scores, labels, rows, classes, split=split, seed=seed, **about)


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
    units: str | None = None,
) -> Evaluation:
    """Score a model on a split, clean and under `draws` draws of each corruption.

    For a run folder that is its best snapshot, and the result is added to its `evaluations`, where `report` looks.
    """
    sampling = Sampling(draws, seed, split, batch_size)
    with load_model(model, engine, precision, units=units) as loaded:
        seen = loaded.run.seen() if loaded.run else set()
        result = measure_data(
            loaded.name, loaded.scorer, loaded.encoding, Path(data), loaded.classes, corruptions, sampling, seen
        )
    result = result.replace(engine=loaded.engine, iteration=loaded.run.record.best.iteration if loaded.run else None)
    if loaded.run:
        try:
            result.save(loaded.run.folder / "evaluations" / f"{split}-{digest(result.to_json())[:12]}.json")
        except OSError as error:
            log.warning("The result is not kept in %s: %s", model, error.strerror)
    return result

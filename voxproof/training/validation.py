"""Measuring a net while it trains: its accuracy, its calibration, and which checkpoint to keep."""

import math
from collections.abc import Iterable, Sequence
from copy import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from voxproof.corrupt import KINDS, Corruption
from voxproof.engines.base import Trainer
from voxproof.feed.batches import KEPT_BYTES
from voxproof.feed.sides import holds_single_views
from voxproof.inference.model import Encoded, Model, stacking
from voxproof.io import Item
from voxproof.runs.run import Checkpoint, Progress, Record
from voxproof.seeding import generator
from voxproof.settings import require
from voxproof.study import metrics
from voxproof.study.measuring import from_scores
from voxproof.study.results import Evaluation
from voxproof.study.scoring import encode_items, score_encoded
from voxproof.training.novelty import fit_novelty
from voxproof.training.plan import Plan

TRAIN_SAMPLE = 256
CONFUSED_SHARE = 0.1
# Damaged objects are drawn again until there are this many, which steadies the calibration.
_WANTED_SCORES, _MOST_DRAWS = 1000, 3


class _Group(NamedTuple):
    items: Sequence[Item]
    corruptions: Sequence[Corruption]


def _repeated(group: _Group, draws: int) -> _Group:
    """Further copies of each object have other keys, and so other random numbers than any evaluation's."""
    copies = [replace(item, key=f"{item.key} {draw}") for draw in range(1, draws) for item in group.items]
    return _Group([*group.items, *copies], group.corruptions)


def _enough(count: int, classes: int) -> bool:
    """Whether this many validation objects can choose a checkpoint and calibrate it."""
    return count >= max(20, 2 * classes)


def _confused(evaluation: Evaluation) -> tuple[tuple[str, str, float], ...]:
    counts, names = evaluation.confusion, evaluation.classes
    totals = counts.sum(axis=1)
    shares = np.triu(counts + counts.T, 1) / np.maximum(totals[:, None] + totals, 1)
    pairs = [(names[a], names[b], round(float(shares[a, b]), 3)) for a, b in np.argwhere(shares >= CONFUSED_SHARE)]
    return tuple(sorted(pairs, key=lambda pair: -pair[2]))


class Validator:
    """Where there are enough real scans to judge a net on, whole objects have no say."""

    def __init__(self, plan: Plan) -> None:
        self._plan, corpus, tested = plan, plan.corpus, plan.tested
        self._classes = len(corpus.classes)
        self._kept: dict[str, list[tuple[Item, Encoded]]] = {}
        sets = corpus.parts + corpus.others
        scans = [bool(plan.feed.scan_augment and each.train and holds_single_views(each.train)) for each in sets]
        real = sum(len(each.validation) for each, scan in zip(corpus.parts, scans, strict=False) if scan)
        unviewed = [each for each in tested.corruptions if each.code or not KINDS[each.kind].dense]
        judges = [
            (each, unviewed if scan else tested.corruptions)
            for number, (each, scan) in enumerate(zip(sets, scans, strict=True))
            if scan or number >= len(corpus.parts) or not _enough(real, self._classes)
        ]
        self._groups = {
            split: [
                _Group(each.split(tested.split if split == "validation" else split), damage) for each, damage in judges
            ]
            for split in ("train", "validation", "test")
        }
        for number, (items, damage) in enumerate(self._groups["train"]):
            picks = generator("train sample").permutation(len(items))[: TRAIN_SAMPLE // len(judges)]
            self._groups["train"][number] = _Group([items[pick] for pick in picks], damage)
        self.objects = sum(item.label >= 0 for group in self._groups["validation"] for item in group.items)
        if tested.corruptions and self.objects and not plan.options.as_published:
            most = _WANTED_SCORES if tested.split == "train" else _MOST_DRAWS  # Each view of a part is a new object.
            draws = min(max(_WANTED_SCORES // self.objects, 1), most)
            self.objects *= draws if tested.split == "train" else 1
            self._groups["validation"] = [_repeated(group, draws) for group in self._groups["validation"]]

    @property
    def decides(self) -> bool:
        return bool(self.objects) and (self._plan.options.as_published or _enough(self.objects, self._classes))

    def _encoded(self, model: Model, split: str) -> Iterable[tuple[Item, Encoded]]:
        """Every check sees the same arrays, so they are made once where there is room for them."""
        if split not in self._kept:
            objects = chain.from_iterable(encode_items(model, *group) for group in self._groups[split])
            count = sum(len(group.items) for group in self._groups[split]) + sum(map(len, self._kept.values()))
            if 4 * count * sum(map(math.prod, model.encoding.shapes.values())) > KEPT_BYTES:
                return objects
            self._kept[split] = list(objects)
        return self._kept[split]

    def scores(self, trainer: Trainer, split: str) -> tuple[Model, list[Item], np.ndarray]:
        """The net as a model, the objects of a split, and its softmax over all its outputs for each."""
        plan = self._plan
        model = Model(plan.name, plan.corpus.classes, plan.tested.encoding, "", stacking(trainer))
        scores = score_encoded(model, self._encoded(model, split))
        wanted = plan.tested.outputs
        require(scores.shape[1] == wanted, f"the net gives {scores.shape[1]} scores for {wanted} classes")
        return model, [item for group in self._groups[split] for item in group.items], scores

    def _accuracy(self, model: Model, items: Sequence[Item], scores: np.ndarray) -> float:
        return from_scores(model, items, scores).accuracy if np.isfinite(scores).all() else math.nan

    def checkpoint(self, trainer: Trainer, iteration: int, since: Progress) -> Checkpoint:
        tracked = self._plan.options.track_test and any(group.items for group in self._groups["test"])
        check = Checkpoint(
            iteration=iteration,
            loss=since.loss / since.steps,
            train=self._accuracy(*self.scores(trainer, "train")),
            validation=None,
            test=self._accuracy(*self.scores(trainer, "test")) if tracked else None,
            step_seconds=round(since.step_seconds, 3),
            waited_seconds=round(since.waited_seconds, 3),
        )
        if not self.objects:
            return check
        model, items, scores = self.scores(trainer, "validation")
        check = check.replace(validation=self._accuracy(model, items, scores))
        if not (self.decides and np.isfinite(scores).all()):
            return check
        labels = np.array([item.label for item in items])
        temperature = metrics.temperature(scores[labels >= 0, : self._classes], labels[labels >= 0])
        novelty = None if self._plan.options.as_published else fit_novelty(scores, labels, self._classes, temperature)
        confused = _confused(from_scores(model, items, scores))
        return check.replace(temperature=temperature, novelty=novelty, confused=confused)

    def chosen(self, record: Record, check: Checkpoint) -> int:
        """The new checkpoint, unless it is clearly worse than the best so far: by more than one standard error.

        Otherwise a small validation split would pick a lucky one, from before the learning rate has fallen.
        """
        if not (self.decides and record.checks):
            return check.iteration
        best = max(each.validation or 0 for each in record.checks)
        slack = 0 if self._plan.options.as_published else math.sqrt(max(best * (1 - best), 0.01) / self.objects)
        return check.iteration if (check.validation or 0) >= best - slack else record.best.iteration

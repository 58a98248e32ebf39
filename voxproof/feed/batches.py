"""The batch source that both engines draw on."""

import itertools
from collections.abc import Generator
from functools import lru_cache
from pathlib import Path

import numpy as np

from voxproof.corrupt import apply_all
from voxproof.corrupt.reshaping import grafted
from voxproof.encode import Tensor
from voxproof.feed.settings import Augment, Feed
from voxproof.feed.tensors import clean_tensors
from voxproof.io import Item, Points, index
from voxproof.parallel import cores, run_jobs
from voxproof.scan.loading import load_points
from voxproof.seeding import generator
from voxproof.settings import require

Batch = tuple[Tensor, ...]


class BatchSource:
    """Batch number n is a pure function of the files, the settings and n. It holds no object in memory."""

    def __init__(self, feed: Feed) -> None:
        dataset = index(feed.source)
        found = len(dataset.classes)
        # Caffe would train on a label past the last score without a word.
        require(found == feed.num_classes, f"{feed.source} has {found} classes, but num_classes is {feed.num_classes}")
        self.feed = feed
        self.items = dataset.split(feed.split)
        require(self.items, f"{feed.source} has no object in the {feed.split} split")
        self._corruptions = feed.corruptions
        self._undamaged = not self._corruptions and feed.augment == Augment() and not feed.encoding.random
        self._order = lru_cache(4)(self._epoch_order)

    def describe(self) -> str:
        feed = self.feed
        return (
            f"{len(self.items)} {feed.split} objects of {feed.num_classes} classes from {Path(feed.source).resolve()}"
        )

    def _epoch_order(self, epoch: int) -> np.ndarray:
        count, rng = len(self.items), generator("order", self.feed.seed, epoch)
        order = np.arange(count)
        if self.feed.balance:
            labels = np.array([item.label for item in self.items])
            # Evenly spaced marks give each object its share of the epoch, to within one.
            ends = np.cumsum(np.bincount(labels)[labels] ** -float(self.feed.balance))
            order = np.searchsorted(ends, (order + rng.random()) * ends[-1] / count).clip(max=count - 1)
        return rng.permutation(order) if self.feed.shuffle else order

    def _example(self, position: int) -> tuple[tuple[Tensor, ...], int, int, float]:
        """The tensors and the label, then the label of a piece grafted on, and that piece's share."""
        feed = self.feed
        epoch, place = divmod(position, len(self.items))
        order = self._order(epoch)
        item = self.items[order[place]]
        if self._undamaged:
            return clean_tensors(item, feed.encoding), item.label, item.label, 0
        rng = generator("sample", feed.seed, position)
        points, donor, share = self._cloud(item, epoch, rng), item, 0.0
        if feed.augment.mix and rng.random() < 0.5:
            donor = self.items[rng.choice(order)]
            points, share = grafted(points, self._cloud(donor, epoch, rng), feed.augment.mix, rng)
        return feed.encoding.encode(points, rng), item.label, donor.label, share

    def _cloud(self, item: Item, epoch: int, rng: np.random.Generator) -> Points:
        points = apply_all(self._corruptions, load_points(item.path), item.key, self.feed.seed, epoch)
        return self.feed.augment.apply(points, rng, self.feed.encoding.most_points)

    def batch(self, number: int, rank: int = 0, ranks: int = 1) -> Batch:
        """The arrays of `Feed.tops`, or the share of them that one of several ranks trains on."""
        feed = self.feed
        rows = feed.batch_size // ranks
        arrays = tuple(np.empty((rows, *shape[1:]), np.float32) for shape in feed.shapes)
        inputs = len(feed.encoding.shapes)
        if feed.soft_targets:
            arrays[-1][:] = feed.label_smoothing / feed.num_classes
        for row in range(rows):
            tensors, label, other, share = self._example(number * feed.batch_size + rank * rows + row)
            for array, tensor in zip(arrays, tensors, strict=False):
                array[row] = tensor
            arrays[inputs][row] = label
            if feed.soft_targets:
                arrays[-1][row, label] += (1 - feed.label_smoothing) * (1 - share)
                arrays[-1][row, other] += (1 - feed.label_smoothing) * share
        return arrays

    def stream(self, first: int = 0, rank: int = 0, ranks: int = 1, step: int = 1) -> Generator[Batch]:
        """Every `step`th batch from number `first` on, made ahead in other threads."""
        threads = min(8, max(1, cores() // (2 * ranks)))
        numbers = itertools.count(first, step)
        yield from run_jobs(lambda number: self.batch(number, rank, ranks), numbers, threads, ahead=threads + 1)

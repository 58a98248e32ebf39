"""The batch source that both engines draw on."""

import itertools
import math
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from copy import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from voxproof.corrupt import Corruption, apply_all, apply_randomly
from voxproof.corrupt.reshaping import grafted
from voxproof.encode import Tensor
from voxproof.feed.data import Corpus
from voxproof.feed.makers import in_processes
from voxproof.feed.settings import Feed
from voxproof.feed.sides import holds_single_views
from voxproof.feed.tensors import Sparse, clean_tensors, encode_item, sparse_tensors
from voxproof.geometry.bounds import longest_side
from voxproof.geometry.cloud import Cloud
from voxproof.geometry.voxel_filter import voxel_filter
from voxproof.io import Item
from voxproof.io.dataset import empty_split
from voxproof.parallel import cores, run_jobs
from voxproof.scan.loading import load_cloud
from voxproof.seeding import generator
from voxproof.settings import require

type Batch = tuple[Tensor, ...]
type Row = tuple[Tensor | Sparse | int, ...]
"""One example's part of each of a batch's arrays."""

KEPT_BYTES = 1 << 30
_REUSE_WINDOW = 4096
OTHER_SHARE = 0.2
OUTLIER_SHARE = 0.12
NEEDS_TEACHER = (
    'this net learns from teachers: use `voxproof train --teacher`, or take "teaching" out of its data layer'
)


class _Entry(NamedTuple):
    item: Item
    augment: Sequence[Corruption]


def _shares(feed: Feed, sizes: Sequence[int], labelled: int) -> np.ndarray:
    """By default a set's share goes with the root of its size, so that a few real scans count beside much CAD."""
    given, shares = feed.sources.shares, np.array([math.sqrt(size) for size in sizes])
    shares[: len(given)] = given
    if len(given) < len(sizes) and (others := shares[labelled:].sum()):
        shares[labelled:] *= shares[:labelled].sum() * OTHER_SHARE / (1 - OTHER_SHARE) / others
    return shares


class BatchSource:
    """Batch number n is a pure function of the files, the settings and n. It keeps up to a gigabyte of them in memory.

    Args:
        feed: The settings.
        corpus: The data, if it is indexed already.
        answers: The teachers' probabilities (classes,) for each object, where the feed has `teaching`.
    """

    def __init__(
        self, feed: Feed, corpus: Corpus | None = None, answers: Mapping[Item, np.ndarray] | None = None
    ) -> None:
        require(answers or not feed.teaching, NEEDS_TEACHER)
        self._answers = answers or {}
        self._corpus = corpus = corpus or Corpus.open(feed.sources)
        found = len(corpus.classes)
        # Caffe would train on a label past the last score without a word.
        require(found == feed.num_classes, f"{feed.sources} has {found} classes, but num_classes is {feed.num_classes}")
        sets = [each.split(feed.split) for each in corpus.parts + corpus.others]
        require(any(sets), empty_split(feed.sources, feed.split))
        self.feed, self._entries, weights = feed, [], []
        for items, share in zip(sets, _shares(feed, list(map(len, sets)), len(corpus.parts)), strict=True):
            scans = bool(items and feed.scan_augment and holds_single_views(items))
            augment = feed.scan_augment if scans else feed.augment
            self._entries += [_Entry(item, augment) for item in items]
            labels = np.array([item.label + 1 for item in items], int)
            each = np.bincount(labels)[labels] ** -float(0 if scans else feed.balance)
            weights.append(each * (share / each.sum()) if len(sets) > 1 and items else each)
        self._weights = np.concatenate(weights) if feed.balance or len(sets) > 1 else None
        self._outliers = () if corpus.others else feed.outliers
        self.undamaged = not (feed.corruptions or feed.augment or feed.mix or self._outliers or feed.encoding.random)
        self._kept: dict[Item, Cloud] = {}
        self._sparse: dict[Item, tuple[Sparse, ...]] = {}
        self._kept_bytes = 0
        self._order = lru_cache(4)(self._epoch_order)
        self._made = lru_cache(2 * _REUSE_WINDOW)(self._row)
        self._shuffled = lru_cache(2)(lambda turn: generator("reuse", feed.seed, turn).permutation(_REUSE_WINDOW))

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is one of many, so it starts with less room for keeping files."""
        return BatchSource, (self.feed, self._corpus, self._answers), {"_kept_bytes": KEPT_BYTES * 2 // 3}

    def __len__(self) -> int:
        """The objects in an epoch."""
        return len(self._entries)

    def _epoch_order(self, epoch: int) -> np.ndarray:
        count, rng = len(self), generator("order", self.feed.seed, epoch)
        order = np.arange(count)
        if self._weights is not None:
            # Evenly spaced picks give each object its share of the epoch, to within one.
            ends = np.cumsum(self._weights)
            order = np.searchsorted(ends, (order + rng.random()) * ends[-1] / count).clip(max=count - 1)
        return rng.permutation(order) if self.feed.shuffle else order

    def _example(self, position: int) -> tuple[Row, Item, Item, float]:
        """The tensors and the object, then the object of a piece grafted on, and that piece's share."""
        feed = self.feed
        epoch, place = divmod(position, len(self))
        order = self._order(epoch)
        entry = self._entries[order[place]]
        item = labelled = entry.item
        if self.undamaged:
            return self._clean(item), item, item, 0
        rng = generator("sample", feed.seed, position)
        if self._outliers and rng.random() < OUTLIER_SHARE:
            entry, labelled = _Entry(item, (*self._outliers, *entry.augment)), replace(item, label=-1)
        cloud, donor, share = self._cloud(entry, epoch, rng), entry, 0.0
        if feed.mix and rng.random() < 0.5:
            donor = self._entries[rng.choice(order)]
            points, share = grafted(cloud.points, self._cloud(donor, epoch, rng).points, feed.mix, rng)
            cloud = replace(cloud, points=points)
        return encode_item(item, cloud, feed.encoding, rng), labelled, donor.item, share

    def _row(self, position: int) -> Row:
        feed, (tensors, item, donor, share) = self.feed, self._example(position)
        label = item.label % feed.outputs  # "None of these" is the last score.
        if not feed.soft_targets:
            return *tensors, label
        target = np.full(feed.outputs, feed.label_smoothing / feed.outputs, np.float32)
        self._add_target(target, item, (1 - feed.label_smoothing) * (1 - share))
        self._add_target(target, donor, (1 - feed.label_smoothing) * share)
        return *tensors, label, target

    def _examples_of(self, number: int, rank: int, ranks: int) -> list[int]:
        """Examples are made a window at a time, and each window is gone through `reuse` times, in a new order."""
        count, reuse = self.feed.batch_size // ranks, self.feed.reuse
        start = number * self.feed.batch_size + rank * count
        if reuse == 1:
            return list(range(start, start + count))
        places = (divmod(position, _REUSE_WINDOW) for position in range(start, start + count))
        return [turn // reuse * _REUSE_WINDOW + int(self._shuffled(turn)[place]) for turn, place in places]

    def _clean(self, item: Item) -> Row:
        encoding = self.feed.encoding
        if item.cloud or not encoding.cacheable:
            return clean_tensors(item, encoding)
        if (tensors := self._sparse.get(item)) is None:
            tensors = sparse_tensors(item, encoding)
            if self._kept_bytes < KEPT_BYTES:
                self._sparse[item] = tensors
                self._kept_bytes += sum(each.positions.nbytes + each.values.nbytes for each in tensors)
        return tensors

    def _load(self, item: Item) -> Cloud:
        if cloud := self._kept.get(item):
            return cloud
        cloud, detail = load_cloud(item), self.feed.detail
        if detail and len(cloud.points) > 2 * detail**2 and (leaf := longest_side(cloud.points) / detail):
            cloud = replace(cloud, points=voxel_filter(cloud.points, leaf).astype(cloud.points.dtype))
        # Each epoch needs every object once, so there is nothing to gain by making room for a later one.
        if self._kept_bytes < KEPT_BYTES:
            self._kept[item], self._kept_bytes = cloud, self._kept_bytes + cloud.points.nbytes
        return cloud

    def _cloud(self, entry: _Entry, epoch: int, rng: np.random.Generator) -> Cloud:
        feed, item = self.feed, entry.item
        cloud = apply_all(feed.corruptions, self._load(item), item.key, feed.seed, epoch)
        return apply_randomly(entry.augment, cloud, rng, item.key, 2 * (feed.encoding.most_points or 0))

    def _add_target(self, target: np.ndarray, item: Item, weight: float) -> None:
        """Teachers have no say on an object that is none of the classes."""
        taught = self.feed.teaching if item.label >= 0 else 0
        target[item.label] += weight * (1 - taught)
        if taught:
            target[: self.feed.num_classes] += weight * taught * self._answers[item]

    def _rows(self, numbers: Sequence[int]) -> list[Row]:
        return list(map(self._row, numbers))

    def _stacked(self, rows: Iterable[Row], count: int, out: Batch = ()) -> Batch:
        arrays = out or tuple(np.empty((count, *shape[1:]), np.float32) for shape in self.feed.shapes)
        for place, row in enumerate(rows):
            for array, value in zip(arrays, row, strict=True):
                if isinstance(value, Sparse):
                    value.fill(array[place])
                else:
                    array[place] = value
        return arrays

    def batch(self, number: int, rank: int = 0, ranks: int = 1, out: Batch = ()) -> Batch:
        """The arrays of `Feed.tops`, or one of several ranks' share of them. It fills `out` if that is given."""
        examples = self._examples_of(number, rank, ranks)
        return self._stacked(map(self._row if self.feed.reuse == 1 else self._made, examples), len(examples), out)

    def _from_processes(self, batches: Iterator[list[int]], workers: int) -> Generator[Batch]:
        """The processes make each example once, and this one keeps it for as long as it may be reused."""
        batches, planned = itertools.tee(batches)
        reuse, rows, windows = self.feed.reuse, dict[int, Row](), dict[int, set[int]]()

        def unmade(examples: list[int]) -> list[int]:
            new = []
            for each in examples:
                windows.pop(each // _REUSE_WINDOW - 2, None)
                if each not in (asked := windows.setdefault(each // _REUSE_WINDOW, set())):
                    asked.add(each)
                    new.append(each)
            return new

        # The next window is made while this one is gone through again.
        ahead = 2 * workers + (reuse - 1) * _REUSE_WINDOW // self.feed.batch_size
        with in_processes(self._rows, workers) as make:

            def numbered(examples: list[int]) -> dict[int, Row]:
                return dict(zip(examples, make(examples), strict=True)) if examples else {}

            with closing(run_jobs(numbered, map(unmade, planned), workers, ahead=ahead)) as made:
                for examples, new in zip(batches, made, strict=False):
                    rows |= new
                    yield self._stacked(map(rows.pop if reuse == 1 else rows.__getitem__, examples), len(examples))
                    if len(rows) > 2 * _REUSE_WINDOW:
                        current = examples[-1] // _REUSE_WINDOW * _REUSE_WINDOW
                        rows = {each: row for each, row in rows.items() if each >= current}

    def stream(
        self, first: int = 0, rank: int = 0, ranks: int = 1, step: int = 1, cores_free: bool = False
    ) -> Generator[Batch]:
        """Every `step`th batch from number `first` on, made ahead on half the cores.

        Where that is several, augmented batches come from other processes, unless the feed runs the user's own code.
        With `cores_free`, as when a GPU runs the net, it uses all the cores but one.
        """
        share = cores() // (ranks * step)
        workers = max(1, share - 1 if cores_free else share // 2)
        numbers = itertools.count(first, step)
        if workers == 1 or self.undamaged or self.feed.own_code:
            yield from run_jobs(lambda number: self.batch(number, rank, ranks), numbers, workers, ahead=workers + 1)
        else:
            yield self.batch(next(numbers), rank, ranks)  # This compiles the kernels, which the processes then load.
            yield from self._from_processes((self._examples_of(number, rank, ranks) for number in numbers), workers)

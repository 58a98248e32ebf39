"""Class scores for every object under every corruption. Each object is read once, and scored once per draw."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np

from voxproof.corrupt import Corruption
from voxproof.corrupt.table import apply_each
from voxproof.encode.base import BaseEncoding
from voxproof.engines.base import Encoded, Scorer
from voxproof.feed.tensors import clean_tensors, damaged_tensors, encoded
from voxproof.io import Item
from voxproof.parallel import cores, run_jobs
from voxproof.scan.loading import load_points

BATCH_SIZE = 64
_BYTES_AHEAD = 1 << 30


def score_stream(scorer: Scorer, objects: Iterable[Encoded], batch_size: int = BATCH_SIZE) -> Iterator[np.ndarray]:
    """One row of scores for each object. The last batch is as short as it needs to be, never padded or wrapped."""
    objects = iter(objects)
    while batch := list(islice(objects, batch_size)):
        yield from scorer(batch)


def score_items(
    scorer: Scorer,
    encoding: BaseEncoding,
    items: Sequence[Item],
    corruptions: Sequence[Corruption] = (),
    seed: int = 0,
    batch_size: int = BATCH_SIZE,
) -> np.ndarray:
    """Scores (objects, classes), after one draw of all of `corruptions` together."""

    def tensors(item: Item) -> Encoded:
        if corruptions:
            return damaged_tensors(item, load_points(item.path), encoding, corruptions, seed, 0)
        return clean_tensors(item, encoding, seed)

    return np.array(list(score_stream(scorer, run_jobs(tensors, items, ahead=batch_size), batch_size)))


def corrupted_labels(
    scorer: Scorer,
    encoding: BaseEncoding,
    items: Sequence[Item],
    corruptions: Sequence[Corruption],
    draws: int,
    seed: int,
    batch_size: int = BATCH_SIZE,
) -> Iterator[np.ndarray]:
    """For each object in turn, the predicted labels (corruptions, draws)."""

    def variants(item: Item) -> list[Encoded]:
        points = load_points(item.path)
        return [
            encoded(item, damaged, encoding, seed, draw)
            for draw in range(draws)
            for damaged in apply_each(corruptions, points, item.key, seed, draw)
        ]

    each = 4 * sum(map(math.prod, encoding.shapes.values())) * len(corruptions) * draws
    ahead = min(cores(), _BYTES_AHEAD // (each + 1)) + 1
    rows = score_stream(scorer, chain.from_iterable(run_jobs(variants, items, ahead=ahead)), batch_size)
    for _ in items:
        yield np.argmax(list(islice(rows, len(corruptions) * draws)), axis=1).reshape(draws, len(corruptions)).T

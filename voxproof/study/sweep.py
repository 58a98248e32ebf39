"""Class scores for every object under every corruption. Each object is read once, and scored once per draw."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice

import numpy as np

from voxproof.corrupt import Corruption
from voxproof.encode.base import BaseEncoding
from voxproof.engines.base import Predictor
from voxproof.feed.tensors import clean_tensors
from voxproof.io import Item
from voxproof.parallel import cores, run_jobs
from voxproof.scan.convert import load_points
from voxproof.seeding import generator

BATCH_SIZE = 64
Encoded = tuple[np.ndarray, ...]
Scorer = Callable[[Sequence[Encoded]], np.ndarray]
"""Scores (N, classes) for N encoded objects."""


def stacking(predictor: Predictor) -> Scorer:
    return lambda objects: predictor.predict([np.stack(arrays) for arrays in zip(*objects, strict=True)])


def score_stream(scorer: Scorer, objects: Iterable[Encoded], batch_size: int = BATCH_SIZE) -> Iterator[np.ndarray]:
    """One row of scores for each object. The last batch is as short as it needs to be, never padded or wrapped."""
    objects = iter(objects)
    while batch := list(islice(objects, batch_size)):
        yield from scorer(batch)


def clean_scores(
    scorer: Scorer, encoding: BaseEncoding, items: Sequence[Item], seed: int = 0, batch_size: int = BATCH_SIZE
) -> np.ndarray:
    objects = run_jobs(partial(clean_tensors, encoding=encoding, seed=seed), items, ahead=batch_size)
    return np.array(list(score_stream(scorer, objects, batch_size)))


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
            encoding.encode(corruption.apply(points, item.key, seed, draw), generator("encode", item.key, seed, draw))
            for corruption in corruptions
            for draw in range(draws)
        ]

    rows = score_stream(scorer, chain.from_iterable(run_jobs(variants, items, ahead=cores() + 1)), batch_size)
    for _ in items:
        yield np.argmax(list(islice(rows, len(corruptions) * draws)), axis=1).reshape(len(corruptions), draws)

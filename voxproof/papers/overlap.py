"""Looking for a leak: test objects that are near copies of training objects."""

from collections.abc import Sequence

import numpy as np

from voxproof.encode import Grid
from voxproof.feed.tensors import clean_tensors
from voxproof.io import Dataset, Item
from voxproof.parallel import run_jobs

_CHUNK = 1024


def _grids(items: Sequence[Item]) -> np.ndarray:
    return np.stack(list(run_jobs(lambda item: clean_tensors(item, Grid())[0].ravel(), items)))


def nearest_overlap(dataset: Dataset) -> np.ndarray:
    """For each test object, the highest intersection over union of its 32³ adaptive grid with a training object's."""
    seen = dataset.train + dataset.validation
    highest = np.zeros(len(dataset.test))
    for start in range(0, len(dataset.test), _CHUNK):
        rows = slice(start, start + _CHUNK)
        tested = _grids(dataset.test[rows])
        for first in range(0, len(seen), _CHUNK):
            trained = _grids(seen[first : first + _CHUNK])
            shared = tested @ trained.T
            union = tested.sum(axis=1)[:, None] + trained.sum(axis=1) - shared
            highest[rows] = np.maximum(highest[rows], (shared / union).max(axis=1))
    return highest

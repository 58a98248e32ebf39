"""Looking for a leak: test objects that are near copies of training objects."""

from collections.abc import Sequence

import numpy as np

from voxproof.encode import Grid
from voxproof.feed.tensors import clean_tensors
from voxproof.io import Dataset, Item
from voxproof.parallel import run_jobs
from voxproof.study.copies import overlaps, packed


def _grids(items: Sequence[Item]) -> np.ndarray:
    return np.array(list(run_jobs(lambda item: packed(clean_tensors(item, Grid())[0]), items)))


def nearest_overlap(dataset: Dataset) -> np.ndarray:
    """For each test object, the highest intersection over union of its 32³ adaptive grid with a training object's."""
    seen = _grids(dataset.train + dataset.validation)
    return np.array(list(run_jobs(lambda cells: overlaps(cells, seen).max(initial=0), _grids(dataset.test))))

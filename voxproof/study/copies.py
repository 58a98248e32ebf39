"""Finding objects that are copies, or nearly copies, of each other."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from voxproof.encode import Grid, Tensor
from voxproof.feed.checks import Facts
from voxproof.geometry.bounds import bounds
from voxproof.geometry.cloud import Cloud
from voxproof.geometry.units import METRES

NEAR_OVERLAP = 0.9
_SIZE_SLACK = 0.05
_CHUNK = 256


class Outline(NamedTuple):
    """An object's `packed` grid, its box's sides as shares of the longest, and that side in metres, or else NaN."""

    cells: np.ndarray
    proportions: np.ndarray
    metres: float


def packed(grid: Tensor) -> np.ndarray:
    """A 32³ grid as bits, (64, 8) uint64, with a row for each block of 8³ cells."""
    blocks = (grid > 0).reshape(4, 8, 4, 8, 4, 8).transpose(0, 2, 4, 1, 3, 5)
    return np.packbits(blocks.ravel()).view(np.uint64).reshape(64, 8)


def block_counts(cells: np.ndarray) -> np.ndarray:
    """The full cells in each block of `packed` grids, (..., 64)."""
    return np.bitwise_count(cells).sum(axis=-1, dtype=np.int16)


def outline(cloud: Cloud) -> Outline:
    """What `near_copies` compares, from an upright cloud."""
    low, high = bounds(cloud.points)
    longest = float(max(high - low)) or 1.0
    metres = longest * METRES[cloud.units] if cloud.units else math.nan
    return Outline(packed(Grid().encode(cloud.points)[0]), (high - low) / longest, metres)


def overlaps(cells: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The intersection over union of one `packed` grid with each of `others`, (N, 64, 8)."""
    found = np.empty(len(others))
    for start in range(0, len(others), _CHUNK):
        chunk = others[start : start + _CHUNK]
        shared, union = (np.bitwise_count(each).sum((1, 2), np.uint16) for each in (chunk & cells, chunk | cells))
        found[start : start + _CHUNK] = shared / union
    return found


def linked(marks: Sequence[Iterable[Hashable]]) -> np.ndarray:
    """For each object, the number of the first that shares a mark with it, directly or through other objects."""
    sets, holders = np.arange(len(marks)), defaultdict(list)
    for number, own in enumerate(marks):
        for mark in own:
            holders[mark].append(number)
    for members in holders.values():
        _join(sets, members)
    return sets


def _join(sets: np.ndarray, members: Sequence[int]) -> None:
    if len(found := set(sets[members].tolist())) > 1:
        sets[np.isin(sets, list(found))] = min(found)


def exact_copies(facts: Sequence[Facts]) -> np.ndarray:
    """For each object, the number of the first that has the same bytes or the same points."""
    return linked([(each.file, each.points) for each in facts])


def near_copies(facts: Sequence[Facts], outlines: Sequence[Outline]) -> np.ndarray:
    """For each object, the number of the first in its set of exact and near copies.

    Near copies were made by voxproof from one file, or else have 32³ adaptive grids that overlap by 0.9. Those grids
    stretch every plain box to the same cube, so the proportions must agree too, and the real sizes where both are
    known. A copy that has been turned is not found.

    Example:
        `near_copies(checked(items), [outline(load_cloud(item)) for item in items])`
    """
    sets = linked([each.hashes for each in facts])
    if not outlines:
        return sets
    cells, proportions, metres = map(np.array, zip(*outlines, strict=True))
    blocks = block_counts(cells)
    totals = blocks.sum(axis=1)
    # The counts of full cells bound the overlap from above, first in all and then by block. Few pairs are left.
    order = np.argsort(totals, kind="stable")
    ends = np.searchsorted(totals[order], totals[order] / NEAR_OVERLAP + 1)
    for place, number in enumerate(order):
        rest = order[place + 1 : ends[place]]
        rest = rest[sets[rest] != sets[number]]
        for sizes in (*proportions.T, metres):
            differ = np.abs(sizes[rest] - sizes[number]) > _SIZE_SLACK * np.maximum(sizes[rest], sizes[number])
            rest = rest[~differ]
        most = np.minimum(blocks[rest], blocks[number]).sum(axis=1)
        rest = rest[most / (totals[rest] + totals[number] - most) >= NEAR_OVERLAP]
        _join(sets, [number, *rest[overlaps(cells[number], cells[rest]) >= NEAR_OVERLAP]])
    return sets

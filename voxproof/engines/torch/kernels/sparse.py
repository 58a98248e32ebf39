"""Sparse times dense: sums of a few scaled runs of an array."""

from typing import Any

import numpy as np

from voxproof.engines.torch.kernels.runtime import helper, inlined
from voxproof.engines.torch.kernels.vectors import LANES, REGISTERS, Width, full, load, store
from voxproof.jit import kernel


@kernel
def compress_rows(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A matrix's nonzeros: where each row's start, their columns and their values."""
    starts = np.empty(len(matrix) + 1, np.uint64)
    columns = np.empty(matrix.size, np.int32)
    values = np.empty(matrix.size, np.float32)
    starts[0] = count = np.uint64(0)
    for row in range(len(matrix)):
        for column in range(matrix.shape[1]):
            columns[count] = column
            values[count] = value = matrix[row, column]
            count += np.uint64(value != 0)
        starts[row + 1] = count
    return starts, columns[:count], values[:count]


@inlined
def weighted_sum(source: Any, at: int, offsets: Any, values: Any, first: int, last: int, width: Width) -> Any:
    """The sum over terms `first` to `last` of the term's value times the run of `source` at its offset from `at`."""
    sums = full(0.0, width)
    for term in range(first, last):
        sums += values[term] * load(source, at + offsets[term], width)
    return sums


def widest(run: int) -> Width:
    """The largest equal part of a run of whole registers whose sums the processor can hold."""
    return Width(LANES * max(count for count in range(1, REGISTERS - 1) if run % (count * LANES) == 0))


@helper
def accumulate(target: Any, source: Any, values: Any, width: Width) -> None:
    """Add scaled patches of one array to patches of another.

    Each side is `(array, corners, runs, picks)`. Term `i` names the patch at `corners[picks[i]]`, which is made of
    the `width` floats at each offset in `runs` from there. Terms are grouped by target and summed in registers.
    """
    target_array, target_corners, target_runs, target_picks = target
    source_array, source_corners, source_runs, source_picks = source
    one = np.uint32(1)
    starts = np.zeros(len(target_corners) + 2, np.uint32)
    for term in range(len(values)):
        starts[target_picks[term] + np.uint32(2)] += one
    for group in range(len(target_corners)):
        starts[group + 2] += starts[group + 1]
    offsets = np.empty(len(values), np.int32)
    grouped = np.empty(len(values), np.float32)
    for term in range(len(values)):
        slot = starts[target_picks[term] + one]
        starts[target_picks[term] + one] = slot + one
        offsets[slot] = source_corners[source_picks[term]]
        grouped[slot] = values[term]
    for run in range(len(target_runs)):
        for group in range(len(target_corners)):
            first, last = starts[group], starts[group + 1]
            if first < last:
                at = target_corners[group] + target_runs[run]
                sums = weighted_sum(source_array, source_runs[run], offsets, grouped, first, last, width)
                store(target_array, at, load(target_array, at, width) + sums)

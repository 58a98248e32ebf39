"""A wide inner product's forward pass, skipping the zeros that ReLU leaves in its input."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.nn import functional

from voxproof.engines.torch.kernels.runtime import array, empty, helper, launch, share, threaded
from voxproof.engines.torch.kernels.sparse import weighted_sum
from voxproof.engines.torch.kernels.vectors import CACHE_LINE, LANES, Width, load, load_transposed, prefetch, store

# The weight is transposed in tiles of PANEL outputs by DEPTH inputs, which fit the first-level cache.
PANEL = 8 * LANES
PANEL_WIDTH = Width(PANEL)
DEPTH = 32
# Memory delivers long runs best, so the weight is prefetched this many inputs at a time, row by row.
STRETCH = 256
# Below these sizes the transposition does not pay.
SMALLEST_WEIGHT = 1 << 20
SMALLEST_BATCH = 4


@torch.no_grad()
def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """x (N, K) times the transpose of weight (O, K), plus bias. Forward only."""
    outputs, length = weight.shape
    if outputs % PANEL or weight.numel() < SMALLEST_WEIGHT or len(x) < SMALLEST_BATCH or x.shape[1:] != (length,):
        return functional.linear(x, weight, bias)
    tiles = length // DEPTH
    counts = np.empty((tiles, len(x)), np.uint64)
    offsets = np.empty((tiles, len(x) * DEPTH), np.int16)
    values = np.empty(offsets.shape, np.float32)
    launch(_compress, array(x), counts, offsets, values)
    sums = empty(outputs // PANEL, len(x), PANEL)
    launch(_multiply, array(weight), counts, offsets, values, sums, empty(torch.get_num_threads(), DEPTH * PANEL))
    rest = functional.linear(x[:, tiles * DEPTH :], weight[:, tiles * DEPTH :], bias)
    return rest + torch.from_numpy(sums).transpose(0, 1).flatten(1)


@threaded
def _compress(threads: int, x: Any, ends: Any, offsets: Any, values: Any) -> None:
    """List each tile's nonzero inputs, sample after sample."""
    for tile in prange(len(ends)):
        count = np.uint64(0)
        for sample in range(len(x)):
            for row in range(DEPTH):
                offsets[tile, count] = row * PANEL
                values[tile, count] = value = x[sample, np.uint64(np.int64(tile) * DEPTH + row)]
                count += np.uint64(value != 0)
            ends[tile, sample] = count


@threaded
def _multiply(threads: int, weight: Any, ends: Any, offsets: Any, values: Any, sums: Any, scratch: Any) -> None:
    for thread in prange(threads):
        first, last = share(thread, threads, len(sums))
        for panel in range(first, last):
            _multiply_panel(weight[panel * PANEL :], ends, offsets, values, sums[panel], scratch[thread])


@helper
def _multiply_panel(weight: Any, ends: Any, offsets: Any, values: Any, sums: Any, transposed: Any) -> None:
    length = weight.shape[1]
    lines = PANEL * DEPTH // CACHE_LINE
    lines_per_sample = -(-lines // len(sums))
    sums[:] = 0
    for tile in range(len(ends)):
        left = tile * DEPTH
        for output in range(0, PANEL, LANES):
            for row in range(0, DEPTH, LANES):
                columns = load_transposed(weight, output * length + left + row, length)
                for lane in range(LANES):
                    store(transposed, (row + lane) * PANEL + output, columns[lane])
        upcoming = left - left % STRETCH + STRETCH
        line = left % STRETCH * PANEL // CACHE_LINE
        last_line = line + lines
        tile_offsets, tile_values = offsets[tile], values[tile]
        first = np.uint64(0)
        for sample in range(len(sums)):
            for _ in range(min(lines_per_sample, last_line - line)):
                prefetch(weight, line * CACHE_LINE // STRETCH * length + upcoming + line * CACHE_LINE % STRETCH)
                line += 1
            last = ends[tile, sample]
            terms = weighted_sum(transposed, 0, tile_offsets, tile_values, first, last, PANEL_WIDTH)
            store(sums, sample * PANEL, load(sums, sample * PANEL, PANEL_WIDTH) + terms)
            first = last

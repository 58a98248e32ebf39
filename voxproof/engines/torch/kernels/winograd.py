"""Convolution, ReLU and max pooling by Winograd's F(4x4, 5x5), which needs 64 products for every 400.

Rows and columns are transformed, in tiles of 8 x 8 pixels; depth taps simply lengthen the matrix products. A block
of tiles goes through all three stages while it is in the cache.
"""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from voxproof.engines.torch.kernels import vectors
from voxproof.engines.torch.kernels.runtime import array, empty, helper, inlined, launch, share, threaded
from voxproof.engines.torch.kernels.vectors import LANES, REGISTER, Width, full, if_below, load, maximum, store

TAPS, OUT, TILE = 5, 4, 8
POINTS = TILE * TILE
# Outputs in one matrix product: six rows of them nearly fill the registers.
PANEL = vectors.REGISTERS // 8 * LANES
PANEL_WIDTH = Width(PANEL)
BLOCK_ROWS = 24

_NODES = np.array([0, 1, -1, 2, -2, 1 / 2, -1 / 2])
_SCALES = np.array([1, -2 / 9, -2 / 9, 1 / 90, 1 / 90, 32 / 45, 32 / 45])
_FILTER_TRANSFORM = np.vstack([np.vander(_NODES, TAPS, increasing=True) * _SCALES[:, None], np.eye(TAPS)[-1]])


def pooled_convolution(x: Tensor, weight: Tensor, bias: Tensor, slack: Tensor | None) -> tuple[Tensor, np.ndarray]:
    """x (N, D, H, W, C) and weight (O, C, kd, kh, kw) give (N, O, D', H', W'). LANES must divide C, and PANEL O.

    With a `slack` for each output channel, also returns (N, windows, O) bytes: a bit for each corner of the window
    that is within the slack of its maximum, and none if that maximum is surely not positive.
    """
    outputs, channels, depth, rows, columns = weight.shape
    transform = np.kron(_FILTER_TRANSFORM[:, :rows], _FILTER_TRANSFORM[:, :columns])
    taps = weight.detach().reshape(-1, PANEL, channels, depth, rows * columns).permute(0, 4, 3, 2, 1).flatten(2)
    filters = empty(len(taps), POINTS, depth * channels * PANEL)
    torch.bmm(torch.from_numpy(transform).float().expand(len(taps), -1, -1), taps, out=torch.from_numpy(filters))

    sizes = np.array(x.shape[1:4]) - weight.shape[2:] + 1
    out = empty(len(x), outputs, *(-(-sizes // 2)))
    leaders = np.empty((0 if slack is None else len(x), out[0, 0].size, outputs), np.uint8)
    block_rows = max(1, BLOCK_ROWS // x.shape[1]) * x.shape[1] + 1
    # The odd cache line keeps the 64 points of a tile from competing for one cache set.
    spectra = empty(torch.get_num_threads(), POINTS, block_rows * channels | vectors.CACHE_LINE)
    products = empty(torch.get_num_threads(), POINTS, block_rows * PANEL | vectors.CACHE_LINE)
    slacks = array(bias if slack is None else slack)
    launch(_forward, array(x), filters, array(bias), slacks, sizes, out, leaders, spectra, products)
    return torch.from_numpy(out), leaders


@threaded
def _forward(threads: int, *arrays: Any) -> None:
    for thread in prange(threads):
        _forward_tiles(thread, threads, arrays)


@helper
def _forward_tiles(thread: int, threads: int, arrays: Any) -> None:
    x, filters, bias, slack, sizes, out, leaders = arrays[:7]
    spectra, products = arrays[7][thread], arrays[8][thread]
    samples, depth, _, _, channels = x.shape
    down, across = -(-sizes[1] // OUT), -(-sizes[2] // OUT)
    block = max(1, BLOCK_ROWS // depth)
    halfway = np.empty(POINTS * LANES, np.float32)
    values = np.empty((2, OUT, OUT, LANES), np.float32)
    spectra[:] = 0
    first_tile, last_tile = share(thread, threads, samples * down * across)
    for first in range(first_tile, last_tile, block):
        tiles = min(block, last_tile - first)
        for tile in range(tiles):
            sample, top, left = _locate(first + tile, down, across)
            for z in range(depth):
                _transform_tile(x, sample, z, top, left, halfway, spectra, (tile * depth + z) * channels)
        for panel in range(len(filters)):
            _multiply(spectra, filters, panel, products, (tiles - 1) * depth + sizes[0], channels)
            for tile in range(tiles):
                sample, top, left = _locate(first + tile, down, across)
                for z in range(0, sizes[0], 2):
                    planes = min(2, sizes[0] - z)
                    for lane in range(0, PANEL, LANES):
                        for plane in range(planes):
                            at = (tile * depth + z + plane) * PANEL + lane
                            _restore_tile(products, at, halfway, values, plane * OUT * OUT * LANES)
                        place = sample, panel * PANEL + lane, z, top, left
                        _pool_tile(values, planes, place, sizes, bias, slack, halfway, out, leaders)


@inlined
def _locate(tile: int, down: int, across: int) -> tuple[int, int, int]:
    return tile // (down * across), tile // across % down * OUT, tile % across * OUT


@inlined
def _transform_tile(x: Any, sample: int, z: int, top: int, left: int, halfway: Any, spectra: Any, to: int) -> None:
    _, depth, rows, columns, channels = x.shape
    corner = (((sample * depth + z) * rows + top) * columns + left) * channels
    stride = spectra.shape[1]
    for lane in range(0, channels, LANES):
        for row in range(TILE):
            inside = columns - left if top + row < rows else 0
            at = corner + row * columns * channels + lane
            _transform(x, at, channels, inside, halfway, row * LANES, TILE * LANES)
        for column in range(TILE):
            _transform(halfway, column * TILE * LANES, LANES, TILE, spectra, to + lane + column * stride, TILE * stride)


@inlined
def _transform(source: Any, at: int, step: int, inside: int, target: Any, to: int, stride: int) -> None:
    """Eight inputs, of which those from `inside` on are past the image's edge, to eight points."""
    zero = full(0.0, REGISTER)
    d0 = load(source, at, REGISTER) if inside > 0 else zero
    d1 = load(source, at + step, REGISTER) if inside > 1 else zero
    d2 = load(source, at + 2 * step, REGISTER) if inside > 2 else zero
    d3 = load(source, at + 3 * step, REGISTER) if inside > 3 else zero
    d4 = load(source, at + 4 * step, REGISTER) if inside > 4 else zero
    d5 = load(source, at + 5 * step, REGISTER) if inside > 5 else zero
    d6 = load(source, at + 6 * step, REGISTER) if inside > 6 else zero
    d7 = load(source, at + 7 * step, REGISTER) if inside > 7 else zero
    store(target, to, d0 - d6 + 5.25 * (d4 - d2))
    even, odd = d2 + d6 - 4.25 * d4, d1 + d5 - 4.25 * d3
    store(target, to + stride, even + odd)
    store(target, to + 2 * stride, even - odd)
    even, odd = d6 + 0.25 * d2 - 1.25 * d4, 0.5 * d1 - 2.5 * d3 + 2.0 * d5
    store(target, to + 3 * stride, even + odd)
    store(target, to + 4 * stride, even - odd)
    even, odd = d6 + 4.0 * d2 - 5.0 * d4, 2.0 * d1 - 2.5 * d3 + 0.5 * d5
    store(target, to + 5 * stride, even + odd)
    store(target, to + 6 * stride, even - odd)
    store(target, to + 7 * stride, d7 - d1 + 5.25 * (d3 - d5))


@helper
def _multiply(spectra: Any, filters: Any, panel: int, products: Any, rows: int, channels: int) -> None:
    """At each point, rows of spectra times a panel of filters. A row runs on into the next planes' for depth taps."""
    size = filters.shape[2]
    length = np.uint64(size // PANEL)
    stride = np.uint64(channels)
    paired = rows + rows % 2
    for point in range(POINTS):
        start = (panel * POINTS + point) * size
        for row in range(0, paired - 5, 6):
            s0 = s1 = s2 = s3 = s4 = s5 = full(0.0, PANEL_WIDTH)
            a0 = np.uint64(row * channels)
            a1 = a0 + stride
            a2 = a1 + stride
            a3 = a2 + stride
            a4 = a3 + stride
            a5 = a4 + stride
            upcoming = start + size + row // 6 * (size // PANEL) * vectors.CACHE_LINE
            for k in range(length):
                vectors.prefetch(filters, upcoming + np.int64(k) * vectors.CACHE_LINE)
                weights = load(filters, start + np.int64(k) * PANEL, PANEL_WIDTH)
                s0 += spectra[point, a0 + k] * weights
                s1 += spectra[point, a1 + k] * weights
                s2 += spectra[point, a2 + k] * weights
                s3 += spectra[point, a3 + k] * weights
                s4 += spectra[point, a4 + k] * weights
                s5 += spectra[point, a5 + k] * weights
            to = point * products.shape[1] + row * PANEL
            store(products, to, s0)
            store(products, to + PANEL, s1)
            store(products, to + 2 * PANEL, s2)
            store(products, to + 3 * PANEL, s3)
            store(products, to + 4 * PANEL, s4)
            store(products, to + 5 * PANEL, s5)
        for row in range(paired - paired % 6, paired, 2):
            s0 = s1 = full(0.0, PANEL_WIDTH)
            a0 = np.uint64(row * channels)
            for k in range(length):
                weights = load(filters, start + np.int64(k) * PANEL, PANEL_WIDTH)
                s0 += spectra[point, a0 + k] * weights
                s1 += spectra[point, a0 + stride + k] * weights
            to = point * products.shape[1] + row * PANEL
            store(products, to, s0)
            store(products, to + PANEL, s1)


@inlined
def _restore_tile(products: Any, at: int, halfway: Any, values: Any, to: int) -> None:
    stride = products.shape[1]
    for row in range(TILE):
        _restore(products, at + row * TILE * stride, stride, halfway, row * LANES, TILE * LANES)
    for column in range(OUT):
        _restore(halfway, column * TILE * LANES, LANES, values, to + column * LANES, OUT * LANES)


@inlined
def _restore(source: Any, at: int, step: int, target: Any, to: int, stride: int) -> None:
    """Eight points to four outputs."""
    m1, m2 = load(source, at + step, REGISTER), load(source, at + 2 * step, REGISTER)
    m3, m4 = load(source, at + 3 * step, REGISTER), load(source, at + 4 * step, REGISTER)
    m5, m6 = load(source, at + 5 * step, REGISTER), load(source, at + 6 * step, REGISTER)
    store(target, to, load(source, at, REGISTER) + (m1 + m2) + (m3 + m4) + (m5 + m6))
    store(target, to + stride, (m1 - m2) + 2.0 * (m3 - m4) + 0.5 * (m5 - m6))
    store(target, to + 2 * stride, (m1 + m2) + 4.0 * (m3 + m4) + 0.25 * (m5 + m6))
    store(
        target, to + 3 * stride, (m1 - m2) + 8.0 * (m3 - m4) + 0.125 * (m5 - m6) + load(source, at + 7 * step, REGISTER)
    )


@inlined
def _pool_tile(
    values: Any, planes: int, place: Any, sizes: Any, bias: Any, slacks: Any, lanes: Any, out: Any, leaders: Any
) -> None:
    sample, channel, z, top, left = place
    _, outputs, depth, rows, columns = out.shape
    windows = depth * rows * columns
    flat = out.ravel()
    for y in range(0, min(OUT, sizes[1] - top), 2):
        for x in range(0, min(OUT, sizes[2] - left), 2):
            # A window that overhangs the edge reads its first row or column twice, and sets no bit for the second.
            tall, wide = int(top + y + 1 < sizes[1]), int(left + x + 1 < sizes[2])
            at, below, beside = (y * OUT + x) * LANES, tall * OUT * LANES, wide * LANES
            best = load(values, at, REGISTER)
            for plane in range(planes):
                corner = at + plane * OUT * OUT * LANES
                best = maximum(maximum(best, load(values, corner, REGISTER)), load(values, corner + beside, REGISTER))
                corner += below
                best = maximum(maximum(best, load(values, corner, REGISTER)), load(values, corner + beside, REGISTER))
            peak = best + load(bias, channel, REGISTER)
            window = (z // 2 * rows + (top + y) // 2) * columns + (left + x) // 2
            store(lanes, 0, maximum(peak, 0.0))
            for lane in range(LANES):
                flat[np.uint64((sample * outputs + channel + lane) * windows + window)] = lanes[lane]
            if len(leaders):
                slack = load(slacks, channel, REGISTER)
                floor = best - slack
                bits = full(0.0, REGISTER)
                for plane in range(planes):
                    corner, bit = at + plane * OUT * OUT * LANES, 1 << 4 * plane
                    bits += if_below(floor, load(values, corner, REGISTER), bit, 0.0)
                    bits += if_below(floor, load(values, corner + beside, REGISTER), 2 * bit * wide, 0.0)
                    bits += if_below(floor, load(values, corner + below, REGISTER), 4 * bit * tall, 0.0)
                    bits += if_below(floor, load(values, corner + below + beside, REGISTER), 8 * bit * tall * wide, 0.0)
                bits = if_below(0.0, peak + slack, maximum(bits, 1.0), 0.0)
                store(leaders, (sample * windows + window) * outputs + channel, bits)

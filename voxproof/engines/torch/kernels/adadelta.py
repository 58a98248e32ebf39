"""Caffe's AdaDelta in one pass over memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from voxproof.engines.torch.kernels import vectors
from voxproof.engines.torch.kernels.runtime import array, empty, helper, inlined, launch, share, threaded
from voxproof.engines.torch.kernels.sparse import compress_rows, weighted_sum
from voxproof.engines.torch.kernels.vectors import CACHE_LINE, LANES, Width, if_below, load, prefetch, store

# Decay shrinks a dead unit for ever. Values are cut to zero before they, or their squares, turn denormal and slow.
SMALLEST = 1e-15
SMALLEST_SQUARE = SMALLEST**2

STEP = 4 * LANES
WIDE, SINGLE = Width(STEP), Width(1)
# Columns of an inner product that are updated together: their inputs and input gradients stay in the cache.
COLUMNS = 2048
PREFETCH_AHEAD = 512


def adadelta_update(weight: Tensor, grad: Tensor, histories: Sequence[Tensor], **rule: float) -> None:
    """Caffe's step with L2 decay, in place on the contiguous weight and its two histories. `_rule` takes `rule`."""
    launch(_update, *_state(grad.shape, weight, *histories), array(grad).ravel(), *_rule(**rule))


def adadelta_outer_update(
    weight: Tensor, top_grad: Tensor, bottom: Tensor, histories: Sequence[Tensor], bottom_grad: bool, **rule: float
) -> Tensor | None:
    """`adadelta_update` for the (O, K) gradient `top_grad.T @ bottom`, which is never stored.

    Zeros in top_grad (N, O) cost nothing. If `bottom_grad`, returns `top_grad @ weight` for the weight as it was.
    """
    inputs = array(bottom).reshape(len(top_grad), -1)
    state = _state((top_grad.shape[1], inputs.shape[1]), weight, *histories)
    starts, samples, values = compress_rows(array(top_grad.T))
    result = empty(len(inputs) if bottom_grad else 0, inputs.shape[1])
    scratch = empty(torch.get_num_threads(), 2, len(inputs), COLUMNS + CACHE_LINE)
    terms = starts, samples * (COLUMNS + CACHE_LINE), values
    launch(_outer_update, *state, *terms, inputs, result, scratch, *_rule(**rule))
    return torch.from_numpy(result) if bottom_grad else None


def _state(shape: tuple[int, ...], *tensors: Tensor) -> list[np.ndarray]:
    if not all(tensor.is_contiguous() and tensor.shape == shape for tensor in tensors):
        raise ValueError(f"the weight and its histories must be contiguous, with the gradient's shape {tuple(shape)}")
    return [array(tensor).ravel() for tensor in tensors]


def _rule(rate: float, momentum: float, delta: float, decay: float) -> tuple[np.float32, ...]:
    return tuple(map(np.float32, (rate, momentum, 1 - momentum, delta, decay)))


@inlined
def _flush(value: Any, smallest: float) -> Any:
    return if_below(vectors.magnitude(value), smallest, 0.0, value)


@inlined
def _step(state: Any, at: int, grad: Any, rule: Any, width: Width) -> None:
    weights, history, update_history = state
    rate, kept, fresh, delta, decay = rule
    weight = load(weights, at, width)
    grad = _flush(grad + decay * weight, SMALLEST)
    squares = kept * load(history, at, width) + fresh * (grad * grad)
    update_squares = load(update_history, at, width)
    update = _flush(grad * vectors.sqrt((update_squares + delta) / (squares + delta)), SMALLEST)
    store(history, at, _flush(squares, SMALLEST_SQUARE))
    store(update_history, at, _flush(kept * update_squares + fresh * (update * update), SMALLEST_SQUARE))
    store(weights, at, _flush(weight - rate * update, SMALLEST))


@threaded
def _update(threads: int, *arrays: Any) -> None:
    for thread in prange(threads):
        _update_part(thread, threads, arrays)


@helper
def _update_part(thread: int, threads: int, arrays: Any) -> None:
    state, grad, rule = arrays[:3], arrays[3], arrays[4:]
    first, last = share(thread, threads, grad.size // STEP)
    for at in range(first * STEP, last * STEP, STEP):
        _step(state, at, load(grad, at, WIDE), rule, WIDE)
    if thread == threads - 1:
        for at in range(last * STEP, grad.size):
            _step(state, at, load(grad, at, SINGLE), rule, SINGLE)


@threaded
def _outer_update(threads: int, *arrays: Any) -> None:
    for thread in prange(threads):
        _outer_update_part(thread, threads, arrays)


@helper
def _outer_update_part(thread: int, threads: int, arrays: Any) -> None:
    state, rule = arrays[:3], arrays[9:]
    starts, offsets, values, bottom, bottom_grad, scratch = arrays[3:9]
    samples, length = bottom.shape
    inputs, input_grads = scratch[thread, 0], scratch[thread, 1]
    wanted = len(bottom_grad) > 0
    first, last = share(thread, threads, -(-length // STEP))
    for left in range(first * STEP, last * STEP, COLUMNS):
        columns = min(COLUMNS, last * STEP - left, length - left)
        for sample in range(samples):
            for column in range(columns):
                inputs[sample, column] = bottom[sample, np.uint64(left + column)]
                input_grads[sample, column] = 0
        for row in range(len(starts) - 1):
            at = row * length + left
            terms = offsets, values, starts[row], starts[row + 1]
            for column in range(0, columns - STEP + 1, STEP):
                # The hardware cannot foresee the jump to the next row.
                ahead = column + PREFETCH_AHEAD
                ahead += at + (length - columns if ahead >= columns else 0)
                for line in range(0, STEP, CACHE_LINE):
                    prefetch(state[0], ahead + line)
                    prefetch(state[1], ahead + line)
                    prefetch(state[2], ahead + line)
                _outer_step(state, at, column, terms, inputs, input_grads, wanted, rule, WIDE)
            for column in range(columns - columns % STEP, columns):
                _outer_step(state, at, column, terms, inputs, input_grads, wanted, rule, SINGLE)
        for sample in range(len(bottom_grad)):
            for column in range(columns):
                bottom_grad[sample, np.uint64(left + column)] = input_grads[sample, column]


@inlined
def _outer_step(
    state: Any, at: int, column: int, terms: Any, inputs: Any, input_grads: Any, wanted: bool, rule: Any, width: Width
) -> None:
    offsets, values, first, last = terms
    if wanted:
        weight = load(state[0], at + column, width)
        for term in range(first, last):
            place = offsets[term] + column
            store(input_grads, place, load(input_grads, place, width) + values[term] * weight)
    _step(state, at + column, weighted_sum(inputs, column, offsets, values, first, last, width), rule, width)

"""An object's undamaged tensors, encoded once and then read from the cache."""

import math
from collections.abc import Sequence

import numpy as np

from voxproof import cache
from voxproof.corrupt import Corruption, apply_all
from voxproof.encode import Tensor
from voxproof.encode.base import BaseEncoding
from voxproof.errors import errors_about
from voxproof.io import Item, Points
from voxproof.scan.loading import load_points
from voxproof.seeding import generator

# Grids are about nine tenths zeros, so only the rest is stored.
_NONZERO = np.dtype([("position", "<u4"), ("value", "<f4")])
_UNUSED = generator()


def _pack(tensors: tuple[Tensor, ...]) -> bytes:
    flat = np.concatenate([tensor.ravel() for tensor in tensors])
    positions = np.flatnonzero(flat != 0)
    entries = np.empty(len(positions), _NONZERO)
    entries["position"], entries["value"] = positions, flat[positions]
    return entries.tobytes()


def _unpack(content: bytes, encoding: BaseEncoding) -> tuple[Tensor, ...]:
    entries = np.frombuffer(content, _NONZERO)
    sizes = [math.prod(shape) for shape in encoding.shapes.values()]
    flat = np.zeros(sum(sizes), np.float32)
    flat[entries["position"]] = entries["value"]
    starts = [sum(sizes[:number]) for number in range(len(sizes))]
    parts = zip(starts, sizes, encoding.shapes.values(), strict=True)
    return tuple(flat[start : start + size].reshape(shape) for start, size, shape in parts)


def clean_tensors(item: Item, encoding: BaseEncoding, seed: int = 0) -> tuple[Tensor, ...]:
    if encoding.random:
        return damaged_tensors(item, load_points(item.path), encoding, (), seed, 0)
    with errors_about(item.path):
        stamp = cache.file_stamp(item.path)
    subject = str(item.path.absolute()), encoding.to_json()
    make = lambda: _pack(encoding.encode(load_points(item.path), _UNUSED))  # noqa: E731
    return _unpack(cache.remembered("tensors", subject, stamp, make), encoding)


def damaged_tensors(
    item: Item, points: Points, encoding: BaseEncoding, corruptions: Sequence[Corruption], seed: int, draw: int
) -> tuple[Tensor, ...]:
    """`points` are the item's, read once for all its draws."""
    return encoded(item, apply_all(corruptions, points, item.key, seed, draw), encoding, seed, draw)


def encoded(item: Item, points: Points, encoding: BaseEncoding, seed: int, draw: int) -> tuple[Tensor, ...]:
    # Seeding a generator takes as long as making a small grid.
    return encoding.encode(points, generator("encode", item.key, seed, draw) if encoding.random else _UNUSED)

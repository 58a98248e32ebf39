"""An object's undamaged tensors, encoded once and then read from the cache."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from voxproof import cache
from voxproof.corrupt import Corruption, apply_all
from voxproof.encode import Tensor
from voxproof.encode.base import BaseEncoding
from voxproof.io import Item, Points
from voxproof.io.atomic import write_bytes
from voxproof.io.files import naming
from voxproof.scan.loading import load_points
from voxproof.seeding import generator

# Grids are about nine tenths zeros, so only the rest is stored.
_NONZERO = np.dtype([("position", "<u4"), ("value", "<f4")])
_UNUSED = generator()


def _pack(tensors: tuple[Tensor, ...]) -> bytes:
    flat = np.concatenate([tensor.ravel() for tensor in tensors])
    positions = np.flatnonzero(flat != 0)
    entries = np.zeros(len(positions) + 1, _NONZERO)
    entries["position"][0] = len(entries)
    entries["position"][1:], entries["value"][1:] = positions, flat[positions]
    return entries.tobytes()


def _unpack(path: Path, encoding: BaseEncoding) -> tuple[Tensor, ...] | None:
    """None where the entry is missing, or was cut short by a power failure."""
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        return None
    if not content or int.from_bytes(content[:4], "little") * _NONZERO.itemsize != len(content):
        return None
    entries = np.frombuffer(content, _NONZERO)[1:]
    sizes = [math.prod(shape) for shape in encoding.shapes.values()]
    flat = np.zeros(sum(sizes), np.float32)
    flat[entries["position"]] = entries["value"]
    starts = [sum(sizes[:number]) for number in range(len(sizes))]
    parts = zip(starts, sizes, encoding.shapes.values(), strict=True)
    return tuple(flat[start : start + size].reshape(shape) for start, size, shape in parts)


def clean_tensors(item: Item, encoding: BaseEncoding, seed: int = 0) -> tuple[Tensor, ...]:
    if encoding.random:
        return damaged_tensors(item, load_points(item.path), encoding, (), seed, 0)
    with naming(item.path):
        path = cache.entry("tensors", cache.file_stamp(item.path), encoding.to_json())
    if (tensors := _unpack(path, encoding)) is None:
        tensors = encoding.encode(load_points(item.path), _UNUSED)
        write_bytes(path, _pack(tensors))
    return tensors


def damaged_tensors(
    item: Item, points: Points, encoding: BaseEncoding, corruptions: Sequence[Corruption], seed: int, draw: int
) -> tuple[Tensor, ...]:
    """`points` are the item's, read once for all its draws."""
    return encoded(item, apply_all(corruptions, points, item.key, seed, draw), encoding, seed, draw)


def encoded(item: Item, points: Points, encoding: BaseEncoding, seed: int, draw: int) -> tuple[Tensor, ...]:
    # Seeding a generator takes as long as making a small grid.
    return encoding.encode(points, generator("encode", item.key, seed, draw) if encoding.random else _UNUSED)

"""An object's tensors. Undamaged ones are encoded once, and then read from the cache."""

import math
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from voxproof import cache
from voxproof.encode import Encoding, Tensor
from voxproof.errors import UserCodeError, errors_about
from voxproof.geometry.cloud import Cloud
from voxproof.io import Item
from voxproof.scan.loading import load_cloud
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


class Sparse(NamedTuple):
    """An array without its zeros. `positions` index it once it is flattened."""

    shape: tuple[int, ...]
    positions: np.ndarray
    values: np.ndarray

    def fill(self, array: Tensor) -> Tensor:
        """Write it over a contiguous array."""
        array.fill(0)
        array.reshape(-1)[self.positions] = self.values
        return array


def encode_item(item: Item, cloud: Cloud, encoding: Encoding, rng: np.random.Generator) -> tuple[Tensor, ...]:
    """Encode a version of the item's cloud. Any fault names the item."""
    try:
        with errors_about(item.path):
            return encoding.encode_cloud(cloud, rng)
    except UserCodeError as error:
        raise UserCodeError(f"{error}, from {item.path}") from error.__cause__


def encoded(item: Item, cloud: Cloud, encoding: Encoding, seed: int = 0, draw: int = 0) -> tuple[Tensor, ...]:
    """The same, with the random numbers of this object and draw."""
    # Seeding a generator takes as long as making a small grid.
    return encode_item(item, cloud, encoding, generator("encode", item.key, seed, draw) if encoding.random else _UNUSED)


def sparse_tensors(item: Item, encoding: Encoding) -> tuple[Sparse, ...]:
    """An undamaged file's arrays in a cacheable encoding."""
    with errors_about(item.path):
        stamp = cache.file_stamp(item.path)
    subject = str(item.path.absolute()), item.row, item.hints.known, encoding.to_json()
    content = cache.remembered("tensors", subject, stamp, lambda: _pack(encoded(item, load_cloud(item), encoding)))
    entries, shapes = np.frombuffer(content, _NONZERO), encoding.shapes.values()
    starts = list(accumulate(map(math.prod, shapes), initial=0))
    parts = np.split(entries, np.searchsorted(entries["position"], starts[1:-1]))
    return tuple(
        Sparse(shape, part["position"].astype(np.intp) - start, part["value"].copy())
        for shape, part, start in zip(shapes, parts, starts, strict=False)
    )


def clean_tensors(item: Item, encoding: Encoding, seed: int = 0) -> tuple[Tensor, ...]:
    if item.cloud or not encoding.cacheable:
        return encoded(item, load_cloud(item), encoding, seed)
    return tuple(each.fill(np.empty(each.shape, np.float32)) for each in sparse_tensors(item, encoding))

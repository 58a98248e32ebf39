"""Checking a data set before hours depend on it."""

import dataclasses
from collections.abc import Sequence, Set
from functools import partial

from voxproof import cache
from voxproof.encode.base import BaseEncoding
from voxproof.errors import VoxproofError, errors_about
from voxproof.feed.tensors import clean_tensors
from voxproof.io import Dataset, Item
from voxproof.io.derive import content_hash, read_stamp
from voxproof.parallel import run_jobs
from voxproof.progress import log, track
from voxproof.seeding import digest


def _fault(encoding: BaseEncoding, item: Item) -> str | None:
    try:
        clean_tensors(item, encoding)
    except VoxproofError as error:
        return str(error)
    return None


def find_faults(items: Sequence[Item], encoding: BaseEncoding) -> dict[Item, str]:
    """Read every object once, which also fills the cache. Returns what is wrong with each that cannot be used."""
    faults = track(run_jobs(partial(_fault, encoding), items), "Reading", len(items), "files")
    return {item: fault for item, fault in zip(items, faults, strict=True) if fault}


def check_files(items: Sequence[Item], encoding: BaseEncoding) -> None:
    """Log each bad file but the last, which is raised."""
    if faults := list(find_faults(items, encoding).values()):
        for fault in faults[:-1]:
            log.error(fault)
        raise VoxproofError(faults[-1])


def _stamp(item: Item) -> tuple[int, ...]:
    with errors_about(item.path):
        return cache.file_stamp(item.path)


def _identity(item: Item) -> str:
    """A hash of the file, and one of the mesh that it was made from, which are the same for a mesh."""
    own, stamp = content_hash(item.path), read_stamp(item.path)
    return f"{own} {stamp[0] if stamp else own}"


def _identities(items: Sequence[Item]) -> list[list[str]]:
    subject, state = [str(item.path.absolute()) for item in items], [_stamp(item) for item in items]
    lines = cache.remembered("identities", subject, state, lambda: "\n".join(run_jobs(_identity, items)).encode())
    return [line.split() for line in lines.decode().splitlines()]


def fingerprint(dataset: Dataset, splits: Sequence[str] = ("train", "validation")) -> str:
    """A hash of the splits' names, classes and bytes. It is the same wherever the data set is copied."""
    items = [item for split in splits for item in dataset.split(split)]
    layout = [[(item.key, dataset.classes[item.label]) for item in dataset.split(split)] for split in splits]
    return digest(layout, digest(*(own for own, _ in _identities(items))))


def marks(items: Sequence[Item]) -> list[set[str]]:
    """For each object, hashes that it shares with its copies, its mesh and its clouds, whatever they are named."""
    return [{each[:16] for each in hashes} for hashes in _identities(items)]


def without_seen(dataset: Dataset, seen: Set[str]) -> Dataset:
    """Keep a run's training and validation objects out of a held-out test split.

    They get there when a set with no split of its own has grown, or its files are named another way.
    """
    if dataset.own_test:
        return dataset
    test = tuple(item for item, own in zip(dataset.test, marks(dataset.test), strict=True) if not own & seen)
    if dropped := len(dataset.test) - len(test):
        log.warning("%d objects of the held-out test split were used in training, and are left out", dropped)
    return dataclasses.replace(dataset, test=test)

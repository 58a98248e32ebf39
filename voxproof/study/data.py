"""Checking a data set before hours depend on it."""

from collections.abc import Sequence
from functools import partial

from voxproof import cache
from voxproof.encode.base import BaseEncoding
from voxproof.errors import VoxproofError
from voxproof.feed.tensors import clean_tensors
from voxproof.io import Dataset, Item
from voxproof.io.atomic import write_text
from voxproof.io.files import naming
from voxproof.io.mirror import content_hash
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
    with naming(item.path):
        return cache.file_stamp(item.path)


def fingerprint(dataset: Dataset, splits: Sequence[str] = ("train", "validation")) -> str:
    """A hash of the splits' names, classes and bytes. It is the same wherever the data set is copied."""
    items = [item for split in splits for item in dataset.split(split)]
    layout = [[(item.key, dataset.classes[item.label]) for item in dataset.split(split)] for split in splits]
    path = cache.entry("fingerprints", [_stamp(item) for item in items])
    if not (content := path.read_text() if path.exists() else ""):
        content = digest(*run_jobs(content_hash, [item.path for item in items]))
        write_text(path, content)
    return digest(layout, content)

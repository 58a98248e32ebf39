"""Reading a data set once before hours depend on it: what is wrong with each object, and what identifies it."""

import hashlib
from collections.abc import Iterable, Sequence
from itertools import batched

import msgspec
import numpy as np

from voxproof import cache
from voxproof.errors import VoxproofError, errors_about
from voxproof.geometry.units import METRES
from voxproof.io import Dataset, Item, Points
from voxproof.io.derive import content_hash, first_source, read_stamp
from voxproof.parallel import run_jobs
from voxproof.progress import log, track
from voxproof.scan.loading import load_cloud
from voxproof.seeding import digest

_CHUNK = 16
_ROUGH_STEP = 4e-4


class Facts(msgspec.Struct, frozen=True, array_like=True):
    """Hashes of an object's file, of the file that voxproof made it from, and of its points; or else its `fault`.

    `metres` is its longest side, if its units are known. `kin` are hashes that it shares with a rounded, moved or
    reordered copy, and with the file that it first came from.
    """

    file: str = ""
    source: str = ""
    points: str = ""
    metres: float | None = None
    has_floor: bool = False
    kin: tuple[str, ...] = ()
    fault: str = ""

    @property
    def hashes(self) -> set[str]:
        """It shares one with its copies, its mesh and its clouds, whatever their names and formats."""
        return {each[:16] for each in (self.file, self.source, self.points, *self.kin)}


def _rough(points: Points) -> list[str]:
    """From the count and each axis's spread and skew. They are rounded twice, since a copy may cross one boundary."""
    offsets = points.T.astype(float, order="C")
    offsets -= offsets.mean(axis=1, keepdims=True)
    squares = offsets * offsets
    spreads = np.sqrt(squares.mean(axis=1))
    spreads += 1e-3 * spreads.max() + 1e-30
    steps = (np.log(spreads) + 0.3 * (squares * offsets).mean(axis=1) / spreads**3) / _ROUGH_STEP
    return [digest(len(points), shift, np.floor(steps + shift).astype(int).tolist()) for shift in (0.1, 0.6)]


def _read(item: Item) -> Facts:
    try:
        cloud = load_cloud(item)
        points = hashlib.sha256(cloud.points.astype(np.float32, copy=False).data).hexdigest()[:32]
        alone = item.cloud is None and item.row is None
        file, stamp = (content_hash(item.path), read_stamp(item.path)) if alone else (points, None)
        first = first_source(item.path) if stamp else None
    except VoxproofError as error:
        return Facts(fault=str(error))
    size = max(float(np.ptp(axis)) for axis in cloud.points.T) * METRES[cloud.units] if cloud.units else None
    return Facts(
        file,
        stamp[0] if stamp else file,
        points,
        size,
        cloud.floor is not None,
        (*_rough(cloud.points), *filter(None, [first])),
    )


def _state(item: Item) -> object:
    with errors_about(item.path):
        return cache.file_stamp(item.path), item.row, item.hints.known


def survey(items: Sequence[Item]) -> list[Facts]:
    """Read every object, or take the answers from the cache if no file has changed."""

    def read_all() -> bytes:
        chunks = run_jobs(lambda chunk: list(map(_read, chunk)), batched(items, _CHUNK, strict=False))
        facts = (each for chunk in chunks for each in chunk)
        return msgspec.msgpack.encode(list(track(facts, "Reading", len(items), "files")))

    if any(item.cloud for item in items):
        content = read_all()
    else:
        subject = [str(item.path.absolute()) for item in items]
        content = cache.remembered("facts", subject, list(map(_state, items)), read_all)
    facts = msgspec.msgpack.decode(content, type=list[Facts])
    # A fault may be of the moment, such as a missing library.
    return [_read(item) if each.fault else each for item, each in zip(items, facts, strict=True)]


def checked(items: Sequence[Item]) -> list[Facts]:
    """`survey`, for objects that must all be sound. Each bad file is logged but the last, which is raised."""
    facts = survey(items)
    if faults := [each.fault for each in facts if each.fault]:
        for fault in faults[:-1]:
            log.error(fault)
        raise VoxproofError(faults[-1])
    return facts


def all_hashes(facts: Iterable[Facts]) -> set[str]:
    return {each for one in facts for each in one.hashes}


def fingerprint(splits: Sequence[Sequence[Item]], hints: bool = False) -> str:
    """A hash of the names, classes and bytes of each split's objects. It is the same for a copy of the data."""
    layout = [
        [(item.key, item.class_name, *(item.hints.known.items() if hints else ())) for item in items]
        for items in splits
    ]
    return digest(layout, digest(*(each.file for items in splits for each in checked(items))))


def dataset_fingerprint(dataset: Dataset, splits: Sequence[str] = ("train", "validation")) -> str:
    return fingerprint([dataset.split(split) for split in splits])

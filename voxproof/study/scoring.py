"""Class scores for every object under every corruption. Each object is read once, and scored once per draw."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, chain, islice

import numpy as np

from voxproof.corrupt import Corruption, apply_all, apply_each
from voxproof.errors import UserCodeError, errors_about
from voxproof.feed.tensors import clean_tensors, encoded
from voxproof.geometry.cloud import Cloud
from voxproof.geometry.strays import without_specks
from voxproof.inference.model import BATCH_SIZE, Encoded, Model
from voxproof.io import Item, holds_mesh, read_mesh
from voxproof.parallel import cores, run_jobs
from voxproof.progress import log
from voxproof.scan.loading import load_cloud
from voxproof.settings import require

DRAWS = 5
_BYTES_AHEAD = 1 << 30


@dataclass(frozen=True)
class Sampling:
    """Which objects are scored, under how many draws of each corruption, and how many at a time."""

    draws: int = DRAWS
    seed: int = 0
    split: str = "test"
    batch_size: int = BATCH_SIZE

    def __post_init__(self) -> None:
        require(self.draws >= 1, f"draws must be at least 1, not {self.draws}")
        require(self.batch_size >= 1, f"the batch size must be at least 1, not {self.batch_size}")


def _stream(model: Model, objects: Iterable[tuple[Item, Encoded]], batch_size: int) -> Iterator[np.ndarray]:
    """One row of scores for each object. The last batch is as short as it needs to be, never padded or wrapped."""
    for batch in batched(objects, 1 if model.one_by_one else batch_size, strict=False):
        items, arrays = zip(*batch, strict=True)
        where = str(items[0].path) if items[0] is items[-1] else f"the batch from {items[0].path} to {items[-1].path}"
        try:
            with errors_about(where):
                scores = model.scorer(arrays)
        except UserCodeError as error:
            raise UserCodeError(f"{error} {where}") from error.__cause__
        yield from scores


def encode_items(
    model: Model, items: Sequence[Item], corruptions: Sequence[Corruption] = (), sampling: Sampling = Sampling()
) -> Iterator[tuple[Item, Encoded]]:
    """Each object with its arrays, after one draw of all of `corruptions` together."""

    def tensors(item: Item) -> tuple[Item, Encoded]:
        if not corruptions:
            return item, clean_tensors(item, model.encoding, sampling.seed)
        cloud = apply_all(corruptions, load_cloud(item), item.key, sampling.seed)
        return item, encoded(item, cloud, model.encoding, sampling.seed)

    return run_jobs(tensors, items, ahead=sampling.batch_size)


def score_encoded(model: Model, objects: Iterable[tuple[Item, Encoded]], batch_size: int = BATCH_SIZE) -> np.ndarray:
    return np.array(list(_stream(model, objects, batch_size)))


def score_items(
    model: Model, items: Sequence[Item], corruptions: Sequence[Corruption] = (), sampling: Sampling = Sampling()
) -> np.ndarray:
    """The model's scores (objects, scores) for what `encode_items` gives."""
    return score_encoded(model, encode_items(model, items, corruptions, sampling), sampling.batch_size)


def require_numbers(model: Model, scores: np.ndarray) -> np.ndarray:
    """The greatest of scores that are NaN would be the first class's."""
    require(np.isfinite(scores).all(), f"{model.name} gives scores that are not numbers")
    return scores


def without_mesh_kinds(corruptions: Sequence[Corruption], why: str) -> Sequence[Corruption]:
    """Those that clouds allow. It warns of the rest, and refuses to be left with none."""
    kept = [each for each in corruptions if not each.needs_mesh]
    if names := " and ".join(dict.fromkeys(each.name for each in corruptions if each.needs_mesh)):
        require(kept, f"{names} can only be cast on meshes, and {why}")
        log.warning("Leaving out %s: they are cast on meshes, and %s", names, why)
    return kept


def possible(corruptions: Sequence[Corruption], items: Sequence[Item]) -> Sequence[Corruption]:
    """The corruptions that all these objects allow."""
    if any(each.needs_mesh for each in corruptions):
        for item in items:
            if item.cloud or item.row is not None or not holds_mesh(item.path):
                return without_mesh_kinds(corruptions, f"{item.name} is a cloud")
    return corruptions


def damaged_clouds(item: Item, corruptions: Sequence[Corruption], seed: int, draws: int) -> Iterator[Cloud]:
    """For each draw in turn, the object under each corruption alone."""
    cloud, mesh = load_cloud(item), None
    if any(each.needs_mesh for each in corruptions):
        mesh = without_specks(read_mesh(item.path)).given(item.hints).upright()
    with errors_about(item.path):
        for draw in range(draws):
            yield from apply_each(corruptions, cloud, item.key, seed, draw, mesh)


def corrupted_labels(
    model: Model, items: Sequence[Item], corruptions: Sequence[Corruption], sampling: Sampling
) -> Iterator[np.ndarray]:
    """For each object in turn, the predicted labels (corruptions, draws)."""
    draws, seed = sampling.draws, sampling.seed

    def variants(item: Item) -> list[tuple[Item, Encoded]]:
        clouds = enumerate(damaged_clouds(item, corruptions, seed, draws))
        return [(item, encoded(item, each, model.encoding, seed, n // len(corruptions))) for n, each in clouds]

    each = 4 * sum(map(math.prod, model.encoding.shapes.values())) * len(corruptions) * draws
    ahead = min(cores(), _BYTES_AHEAD // (each + 1)) + 1
    rows = _stream(model, chain.from_iterable(run_jobs(variants, items, ahead=ahead)), sampling.batch_size)
    for _ in items:
        scores = require_numbers(model, np.array(list(islice(rows, len(corruptions) * draws))))
        yield scores[:, : len(model.classes)].argmax(axis=1).reshape(draws, len(corruptions)).T

"""The experiments' data: a data set in metres, and scans to test on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from voxproof.corrupt import Corruption
from voxproof.geometry.bounds import longest_side
from voxproof.io import Dataset, Item, Points, index
from voxproof.io.derive import Derivation, derive_files
from voxproof.papers.prepared import REMEDY, require_converted, require_same_objects, with_test_split
from voxproof.scan.loading import load_cloud, load_points
from voxproof.scan.resize import resize
from voxproof.settings import require

SIMULATED = Corruption(kind="reconstruction", level=6)
_SIZE_SAMPLE = 10
_MOST_SIZE_RATIO = 3


@dataclass(frozen=True)
class Scans:
    """They are the `dataset`'s test split."""

    dataset: Dataset
    simulated: bool


def metric_clouds(data: Path, units: str | None, folder: Path, cluster: str | None) -> Dataset:
    dataset = with_test_split(data)
    require(data.is_dir(), f"{data} is a list: give a data set's folder")
    outcome = resize(data, folder, units=units, cluster=cluster, only=dataset.keys, remedy=REMEDY)
    return require_same_objects(dataset, folder, outcome)


def _reconstructed(path: Path, key: str) -> Iterator[tuple[str, Points]]:
    yield "", SIMULATED.apply(load_points(path), key)


def simulated_scans(clouds: Dataset, folder: Path, cluster: str | None) -> Scans:
    """One of each test object."""
    keys = {item.key for item in clouds.test}
    product = Derivation("Simulating scans", _reconstructed, SIMULATED.to_json(), seeded=True)
    require_converted(derive_files(clouds.root, folder, product, False, None, cluster, only=keys, remedy=REMEDY))
    found = index(folder, clouds.classes).split("all")
    return Scans(Dataset(folder, clouds.classes, (), (), tuple(item for item in found if item.key in keys)), True)


def _typical_size(items: Sequence[Item], label: int) -> float:
    own = [item for item in items if item.label == label][:_SIZE_SAMPLE]
    return float(np.median([longest_side(load_cloud(item).points) for item in own]))


def real_scans(folder: Path, clouds: Dataset) -> Scans:
    """All of a folder of labelled scans. They are to be in metres, with z up."""
    found = index(folder, clouds.classes)
    items, known = found.split("all"), clouds.split("all")
    labels = {item.label for item in items}
    ratio = np.median([_typical_size(items, label) / _typical_size(known, label) for label in labels])
    require(
        1 / _MOST_SIZE_RATIO < ratio < _MOST_SIZE_RATIO,
        f"{folder}: its objects are about {ratio:.3g} times the size of their classes'. "
        "Bring the scans to metres with `voxproof resize --units`",
    )
    return Scans(Dataset(found.root, found.classes, (), (), items), False)

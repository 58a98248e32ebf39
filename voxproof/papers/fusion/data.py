"""The experiments' data: a data set in metres, and scans to test on."""

from collections.abc import Iterator, Set
from functools import partial
from pathlib import Path

import numpy as np

from voxproof.corrupt import Corruption
from voxproof.io import Dataset, Points, index
from voxproof.io.mirror import Product, mirror
from voxproof.papers.prepared import require_mirror, with_test_split
from voxproof.scan.bounds import longest_side
from voxproof.scan.convert import load_points
from voxproof.scan.resize import resize
from voxproof.settings import require

SIMULATED = Corruption(kind="reconstruction", level=6)
_SIZE_SAMPLE = 50
_MOST_SIZE_RATIO = 8


def metric_clouds(data: Path, units: str | None, folder: Path, cluster: str | None) -> Dataset:
    dataset = with_test_split(data)
    require(data.is_dir(), f"{data} is a list: give a data set's folder")
    return require_mirror(dataset, folder, resize(data, folder, units=units, cluster=cluster))


def _reconstructed(keys: Set[str], path: Path, key: str) -> Iterator[tuple[str, Points]]:
    if key in keys:
        yield "", SIMULATED.apply(load_points(path), key)


def simulated_scans(clouds: Dataset, folder: Path, cluster: str | None) -> Dataset:
    """One of each test object."""
    keys = {item.key for item in clouds.test}
    product = Product("Simulating scans", partial(_reconstructed, keys), SIMULATED.to_json(), seeded=True)
    failures = mirror(clouds.root, folder, product, False, None, cluster).failures
    require(not failures, "".join(failures[:1]))
    found = index(folder, clouds.classes).split("all")
    return Dataset(folder, clouds.classes, (), (), tuple(item for item in found if item.key in keys))


def _typical_size(dataset: Dataset) -> float:
    items = dataset.test[:: max(1, len(dataset.test) // _SIZE_SAMPLE)]
    return float(np.median([longest_side(load_points(item.path)) for item in items]))


def real_scans(folder: Path, clouds: Dataset) -> Dataset:
    """All of a folder of labelled scans, as a test split. They are to be in metres, with z up."""
    found = index(folder, clouds.classes)
    scans = Dataset(found.root, found.classes, (), (), found.split("all"))
    theirs, ours = _typical_size(scans), _typical_size(clouds)
    require(
        ours / _MOST_SIZE_RATIO < theirs < ours * _MOST_SIZE_RATIO,
        f"{folder}: its objects are about {theirs:.3g} long, and the data set's {ours:.3g} m. "
        "Bring the scans to metres with `voxproof resize --units`",
    )
    return scans

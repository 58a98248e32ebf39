"""Clouds in metres: from files of known units, or for ModelNet from a table of real sizes."""

import csv
import math
import os
from collections.abc import Collection, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from statistics import NormalDist

import numpy as np

from voxproof.geometry.bounds import longest_side
from voxproof.geometry.units import METRES, require_units
from voxproof.io import Points, index
from voxproof.io.derive import REMEDY, Derivation, Outcome, derive_files
from voxproof.scan.loading import points_of
from voxproof.seeding import generator
from voxproof.settings import require


@cache
def class_sizes() -> dict[str, tuple[float, float]]:
    """For ModelNet's classes, the 5th and 95th percentiles of the longest side in metres. They are model-labelled."""
    lines = Path(__file__).with_name("class_sizes.csv").read_text().splitlines()
    return {row["class"]: (float(row["low"]), float(row["high"])) for row in csv.DictReader(lines)}


def drawn_size(class_name: str, key: str) -> float:
    """The object's own draw from a log-normal distribution with its class's percentiles."""
    low, high = map(math.log, class_sizes()[class_name])
    return generator("size", key).lognormal((low + high) / 2, (high - low) / 2 / NormalDist().inv_cdf(0.95))


def _scaled(factor: float, path: Path, key: str) -> Iterator[tuple[str, Points]]:
    yield "", points_of(path) * factor


def _sized(classes: Mapping[str, str], path: Path, key: str) -> Iterator[tuple[str, Points]]:
    points = points_of(path)
    require(longest := longest_side(points), f"{path}: has no extent to rescale")
    yield "", np.multiply(points, drawn_size(classes[key], key) / longest, dtype=points.dtype)


def resize(
    source: str | os.PathLike[str],
    destination: str | os.PathLike[str],
    *,
    units: str | None = None,
    force: bool = False,
    workers: int | None = None,
    cluster: str | None = None,
    only: Collection[str] | None = None,
    remedy: str = REMEDY,
) -> Outcome:
    """Write PCD clouds in metres, from meshes or clouds in `units`.

    Without `units`, `source` is a data set of ModelNet's classes, and each object gets a size drawn for its class.
    That size gives the class away in part, so compare any result with one that does not use it.
    """
    require_units(units)
    if units:
        product = Derivation("Resizing", partial(_scaled, METRES[units]), f"resize {units}")
    else:
        require(Path(source).is_dir(), f"{source} is not a data set's folder: say with --units what its units are")
        dataset = index(source)
        unknown = sorted(set(dataset.classes) - class_sizes().keys())
        require(not unknown, f"no real size is known for {', '.join(unknown[:3])}: say with --units what the files use")
        classes = {item.key: dataset.classes[item.label] for item in dataset.split("all")}
        product = Derivation("Resizing", partial(_sized, classes), f"resize {class_sizes()}", seeded=True)
        only = only or classes
    return derive_files(Path(source), Path(destination), product, force, workers, cluster, only=only, remedy=remedy)

"""Clouds in metres: from files of known units, or for ModelNet from a table of real sizes."""

import csv
import math
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from statistics import NormalDist

import numpy as np

from voxproof.errors import VoxproofError
from voxproof.geometry.bounds import longest_side
from voxproof.geometry.cloud import Hints
from voxproof.geometry.units import METRES, require_units
from voxproof.io import Cloud, find_files, index, read
from voxproof.io.derive import REMEDY, Derivation, Outcome, derive_files
from voxproof.scan.loading import file_cloud, file_hints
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


def _in_metres(units: str | None, classes: Mapping[str, str], path: Path, key: str) -> Iterator[tuple[str, Cloud]]:
    cloud = file_cloud(path).given(file_hints(path, Hints(units=units))).upright()
    if cloud.units:
        factor = METRES[cloud.units]
    else:
        require(key in classes, f"{path}: does not state its units: say with --units what they are")
        require(longest := longest_side(cloud.points), f"{path}: has no extent to rescale")
        factor = drawn_size(classes[key], key) / longest
    pose = cloud.viewpoint and (*(factor * length for length in cloud.viewpoint[:3]), *cloud.viewpoint[3:])
    points = np.multiply(cloud.points, factor, dtype=cloud.points.dtype)
    yield "", Cloud(points, viewpoint=pose, units="m", floor=cloud.floor and cloud.floor * factor)


def _states_units(source: Path) -> bool:
    """Whether a file does, or the first of a tree."""
    if not source.is_dir():
        return read(source).units is not None
    with suppress(VoxproofError):  # The file's own job reports it.
        return any(read(path).units for path in find_files(source)[:1])
    return False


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
    """Write upright PCD clouds in metres, from meshes or clouds in `units`, or in the units that each file states.

    Where neither is known, `source` is a data set of ModelNet's classes, and each object gets a size drawn for its
    class. That size gives the class away in part, so compare any result with one that does not use it. `destination`,
    `force`, `workers`, `cluster`, `only` and `remedy` are as in `convert`.

    Example:
        `resize("parts", "parts-in-metres", units="mm")`
    """
    require_units(units)
    if units or _states_units(Path(source)):
        product = Derivation("Resizing", partial(_in_metres, units, {}), f"resize {units}")
    else:
        require(Path(source).is_dir(), f"{source} is not a data set's folder: say with --units what its units are")
        dataset = index(source)
        unknown = sorted(set(dataset.classes) - class_sizes().keys())
        require(not unknown, f"no real size is known for {', '.join(unknown[:3])}: say with --units what the files use")
        classes = {item.key: dataset.classes[item.label] for item in dataset.split("all")}
        product = Derivation("Resizing", partial(_in_metres, None, classes), f"resize {class_sizes()}", seeded=True)
        only = only or classes
    return derive_files(Path(source), Path(destination), product, force, workers, cluster, only=only, remedy=remedy)

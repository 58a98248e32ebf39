"""ModelNet's furniture at real sizes, and at real heights above the floor. Its files state neither."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from voxproof.geometry.voxel_filter import voxel_filter
from voxproof.io import Cloud, index
from voxproof.io.derive import Derivation, derive_files
from voxproof.papers.prepared import REMEDY, require_same_objects
from voxproof.scan.loading import points_of
from voxproof.scan.resize import class_sizes, drawn_size
from voxproof.seeding import generator

# The least, the usual and the greatest height in metres. These figures are model-labelled.
HEIGHTS = {
    "bathtub": (0.4, 0.5, 0.62),
    "bed": (0.6, 0.9, 1.2),
    "chair": (0.75, 0.92, 1.1),
    "desk": (0.7, 0.77, 0.85),
    "dresser": (0.75, 1.05, 1.35),
    "monitor": (0.33, 0.44, 0.55),
    "night_stand": (0.52, 0.63, 0.75),
    "sofa": (0.72, 0.83, 0.95),
    "table": (0.45, 0.78, 0.8),
    "toilet": (0.68, 0.76, 0.85),
}
RAISED = {"monitor": (0.68, 0.95)}
# Enough for any simulated view, in a third of the memory.
_CELLS = 80


def _furnished(classes: Mapping[str, str], path: Path, key: str) -> Iterator[tuple[str, Cloud]]:
    name, rng, points = classes[key], generator("furnishing", key), points_of(path).astype(float)
    points -= points.min(axis=0)
    points *= drawn_size(name, key) / points.max()
    # Toward a usual height: a table of any length is about as high as any other.
    factor = np.clip(rng.triangular(*HEIGHTS[name]) / max(points[:, 2].max(), 1e-3), 0.5, 1.6)
    points *= (factor**0.4, factor**0.4, factor)
    floor = -rng.uniform(*RAISED[name]) if name in RAISED else 0.0
    yield "", Cloud(voxel_filter(points, points.max() / _CELLS).astype(np.float32), units="m", floor=floor)


def furnished(cad: Path, folder: Path, cluster: str | None) -> Path:
    """A folder of clouds in metres, if `cad` is a folder of ModelNet10's classes. Otherwise `cad` as it is."""
    dataset = index(cad)
    if not (cad.is_dir() and set(dataset.classes) <= HEIGHTS.keys()):
        return cad
    classes = {item.key: item.class_name for item in dataset.split("all")}
    settings = f"furnish {HEIGHTS} {RAISED} {class_sizes()} {_CELLS}"
    derivation = Derivation("Sizing the CAD models", partial(_furnished, classes), settings, seeded=True)
    outcome = derive_files(cad, folder, derivation, False, None, cluster, only=classes, remedy=REMEDY)
    return require_same_objects(dataset, folder, outcome).root

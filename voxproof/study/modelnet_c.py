"""The ModelNet-C benchmark (Ren et al. 2022): its sweep, its HDF5 files and its mean corruption error."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from voxproof.corrupt import Corruption
from voxproof.corrupt.modelnet_c import CORRUPTIONS, LEVELS
from voxproof.io import packed
from voxproof.io.packed import MODELNET40
from voxproof.nets.weights import write_hdf5
from voxproof.study.results import Evaluation

SWEEP = tuple(Corruption(kind=kind, level=level) for kind in CORRUPTIONS for level in LEVELS)
# DGCNN's published accuracy, averaged over the five levels.
BASELINE = {
    "scale": 0.906,
    "jitter": 0.684,
    "rotate": 0.785,
    "dropout_global": 0.752,
    "dropout_local": 0.793,
    "add_global": 0.705,
    "add_local": 0.725,
}
PUBLISHED = {"PointNet": 1.422, "DGCNN": 1.0, "RPC": 0.863, "GDANet + WOLFMix": 0.571, "EPiC + WOLFMix": 0.501}


def on_modelnet40(evaluation: Evaluation) -> bool:
    """Whether it scored a test split of ModelNet40's classes, as both benchmarks' published figures do."""
    tested = {evaluation.classes[label].casefold() for label in evaluation.labels}
    return tested == set(MODELNET40) and evaluation.split == "test"


def mean_errors(evaluation: Evaluation, sweep: tuple[Corruption, ...]) -> dict[str, float]:
    """The error over its levels, for each kind of the sweep that was measured at all of them."""
    accuracies = {(row.kind, row.level): row.accuracy for row in evaluation.rows}
    lacking = {each.kind for each in sweep if (each.kind, each.level) not in accuracies}
    return {
        kind: 1 - float(np.mean([accuracies[kind, each.level] for each in sweep if each.kind == kind]))
        for kind in dict.fromkeys(each.kind for each in sweep if each.kind not in lacking)
    }


def corruption_errors(evaluation: Evaluation) -> dict[str, float]:
    """Each corruption's CE, and "mCE". Empty unless this is the whole sweep on ModelNet40, the baseline's data."""
    found = mean_errors(evaluation, SWEEP)
    if not (found.keys() == BASELINE.keys() and on_modelnet40(evaluation)):
        return {}
    errors = {kind: found[kind] / (1 - baseline) for kind, baseline in BASELINE.items()}
    return errors | {"mCE": float(np.mean(list(errors.values())))}


def listing(figures: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {value:.3f}" for name, value in figures.items())


def describe(errors: Mapping[str, float]) -> str:
    return f"Corruption error against DGCNN: {listing(errors)}\nPublished mCE: {listing(PUBLISHED)}"


def file_name(corruption: Corruption | None) -> str:
    return f"{corruption.kind}_{corruption.level:g}.h5" if corruption else "clean.h5"


def write_file(path: Path, clouds: np.ndarray, labels: np.ndarray) -> None:
    write_hdf5(path, {"data": clouds, "label": labels, packed.FORMAT_KEY: np.array(packed.FORMAT)})

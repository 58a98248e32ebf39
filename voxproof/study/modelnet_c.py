"""The ModelNet-C benchmark (Ren et al. 2022): its sweep, its HDF5 files and its mean corruption error."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from voxproof.corrupt import Corruption
from voxproof.corrupt.modelnet_c import CORRUPTIONS, LEVELS, standard_cloud
from voxproof.errors import errors_about
from voxproof.geometry.motion import to_z_up
from voxproof.geometry.up import UP_AXES
from voxproof.io import Item, Points, as_points, index
from voxproof.io.atomic import atomic
from voxproof.nets.weights import open_hdf5, write_hdf5
from voxproof.parallel import run_jobs
from voxproof.progress import track
from voxproof.scan.loading import load_points
from voxproof.seeding import generator
from voxproof.settings import require
from voxproof.study.results import Evaluation

SWEEP = tuple(Corruption(kind=kind, level=level) for kind in CORRUPTIONS for level in LEVELS)
MODELNET40 = tuple(
    """airplane bathtub bed bench bookshelf bottle bowl car chair cone cup curtain desk door dresser flower_pot
    glass_box guitar keyboard lamp laptop mantel monitor night_stand person piano plant radio range_hood sink sofa
    stairs stool table tent toilet tv_stand vase wardrobe xbox""".split()  # noqa: SIM905
)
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
_CLASS_NAMES = "shape_names.txt"


def corruption_errors(evaluation: Evaluation) -> dict[str, float]:
    """Each corruption's CE, and "mCE". Empty unless this is the whole sweep on ModelNet40, the baseline's data."""
    accuracies = {(row.kind, row.level): row.accuracy for row in evaluation.rows}
    tested = {evaluation.classes[label] for label in evaluation.labels}
    whole = all((each.kind, each.level) in accuracies for each in SWEEP)
    if not (whole and tested == set(MODELNET40) and evaluation.split == "test"):
        return {}
    errors = {
        kind: (1 - float(np.mean([accuracies[kind, level] for level in LEVELS]))) / (1 - baseline)
        for kind, baseline in BASELINE.items()
    }
    return errors | {"mCE": float(np.mean(list(errors.values())))}


def file_name(corruption: Corruption | None) -> str:
    return f"{corruption.kind}_{corruption.level:g}.h5" if corruption else "clean.h5"


def is_layout(data: Path) -> bool:
    return (data / file_name(None)).is_file()


def classes_of(data: Path, wanted: Sequence[str] | None = None) -> tuple[str, ...]:
    """`wanted` if given, else the classes of a data set or of a folder in ModelNet-C's layout."""
    if wanted or not is_layout(data):
        return tuple(wanted or index(data).classes)
    names = data / _CLASS_NAMES
    return tuple(names.read_text(encoding="utf-8-sig", errors="replace").splitlines()) if names.exists() else MODELNET40


def read_file(data: Path, corruption: Corruption | None, classes: Sequence[str]) -> tuple[list[Points], np.ndarray]:
    """One file's clouds, turned to z up, and their labels in the order of `classes`."""
    path, own = data / file_name(corruption), classes_of(data)
    with open_hdf5(path) as arrays:
        require({"data", "label"} <= set(arrays), f"{path}: needs the data sets `data` and `label`")
        clouds, labels = np.asarray(arrays["data"]), np.asarray(arrays["label"]).ravel()
    with errors_about(path):
        require(clouds.ndim == 3 and 0 < len(clouds) == len(labels), "needs one label for each of its clouds")
        require(np.isin(labels, range(len(own))).all(), f"has a label outside its {len(own)} classes")
        names = [own[int(label)] for label in labels]
        unknown = sorted(set(names).difference(classes))
        require(not unknown, f"the model does not know {', '.join(unknown[:3])}")
        return [to_z_up(as_points(cloud), "y") for cloud in clouds], np.array([classes.index(name) for name in names])


def write_files(data: str | os.PathLike[str], out: str | os.PathLike[str], seed: int = 0) -> None:
    """Write a data set's test split in ModelNet-C's layout, which has y up. These are the sweep's first draws."""
    dataset, out = index(data), Path(out)
    require(dataset.test, f"{data} has no object in the test split")
    require(not out.exists(), f"{out} exists: choose another destination")

    def versions(item: Item) -> list[Points]:
        points = load_points(item.path)
        clean = standard_cloud(points, generator("modelnet-c", item.key, seed))
        return [cloud @ UP_AXES["y"] for cloud in (clean, *(each.apply(points, item.key, seed) for each in SWEEP))]

    objects = list(track(run_jobs(versions, dataset.test), "Corrupting", len(dataset.test), "objects"))
    labels = np.array([[item.label] for item in dataset.test])
    with atomic(out) as folder:
        for corruption, clouds in zip((None, *SWEEP), zip(*objects, strict=True), strict=True):
            write_hdf5(folder / file_name(corruption), {"data": np.array(clouds, np.float32), "label": labels})
        (folder / _CLASS_NAMES).write_text("".join(f"{name}\n" for name in dataset.classes), encoding="utf-8")

"""The ModelNet-C benchmark (Ren et al. 2022): its sweep, its HDF5 files and its mean corruption error."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from voxproof.corrupt import Corruption
from voxproof.corrupt.modelnet_c import CORRUPTIONS, LEVELS, standard_cloud
from voxproof.io import Cloud, Item, Points, index, packed
from voxproof.io.atomic import atomic
from voxproof.io.packed import MODELNET40
from voxproof.nets.weights import write_hdf5
from voxproof.parallel import run_jobs
from voxproof.progress import track
from voxproof.scan.loading import load_cloud
from voxproof.seeding import generator
from voxproof.settings import require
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


def classes_of(data: Path) -> tuple[str, ...]:
    return packed.published_classes(data / file_name(None))


def read_file(data: Path, corruption: Corruption | None, classes: Sequence[str]) -> tuple[list[Points], np.ndarray]:
    """One file's clouds, turned to the meshes' frame, and their labels in the order of `classes`."""
    path = data / file_name(corruption)
    own, labels = packed.read_labels(path)
    places = {name.casefold(): place for place, name in enumerate(classes)}
    places |= {name: place for place, name in enumerate(classes)}
    names = [own[label] if own[label] in places else own[label].casefold() for label in labels]
    unknown = sorted(set(names).difference(places))
    require(not unknown, f"{path}: the model does not know {', '.join(unknown[:3])}")
    return [cloud.points for cloud in packed.read_all(path)], np.array([places[name] for name in names])


def read_items(data: Path, corruption: Corruption | None, classes: Sequence[str]) -> list[Item]:
    name, (clouds, labels) = file_name(corruption), read_file(data, corruption, classes)
    pairs = enumerate(zip(clouds, labels.tolist(), strict=True))
    return [Item(data / name, f"{name}:{row}", label, str(row), cloud=Cloud(points)) for row, (points, label) in pairs]


def write_files(data: str | os.PathLike[str], out: str | os.PathLike[str], seed: int = 0) -> None:
    """Write a data set's test split in ModelNet-C's layout and PointNet's frame. These are the sweep's first draws."""
    dataset, out = index(data), Path(out)
    require(dataset.test, f"{data} has no object in the test split")
    require(not out.exists(), f"{out} exists: choose another destination")

    def versions(item: Item) -> list[Points]:
        points = load_cloud(item).points
        clean = standard_cloud(points, generator("modelnet-c", item.key, seed))
        clouds = (clean, *(each.apply(points, item.key, seed) for each in SWEEP))
        return [cloud @ packed.POINTNET_FRAME.T for cloud in clouds]

    objects = list(track(run_jobs(versions, dataset.test), "Corrupting", len(dataset.test), "objects"))
    labels = np.array([[item.label] for item in dataset.test])
    with atomic(out) as folder:
        for corruption, clouds in zip((None, *SWEEP), zip(*objects, strict=True), strict=True):
            arrays = {"data": np.array(clouds, np.float32), "label": labels, packed.FORMAT_KEY: np.array(packed.FORMAT)}
            write_hdf5(folder / file_name(corruption), arrays)
        (folder / packed.CLASS_NAMES).write_text("".join(f"{name}\n" for name in dataset.classes), encoding="utf-8")

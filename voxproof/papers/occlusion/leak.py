"""How closely each test object resembles a training object."""

from pathlib import Path
from typing import ClassVar

from voxproof.feed.checks import dataset_fingerprint
from voxproof.io import Dataset
from voxproof.papers.overlap import nearest_overlap
from voxproof.papers.stored import FORMAT, Stored


class Leak(Stored, frozen=True):
    """`overlap` is `nearest_overlap` of each test object. `data` is the fingerprint that a run's record has too."""

    FILE: ClassVar[str] = "leak.json"
    data: str
    labels: tuple[int, ...]
    overlap: tuple[float, ...]


def measure_leak(dataset: Dataset, folder: Path) -> Leak:
    """Measure it and store it in `folder`, unless it is there already."""
    key = dataset_fingerprint(dataset, ["train", "validation", "test"])
    if found := Leak.current(folder, key):
        return found
    return Leak(
        format=FORMAT,
        key=key,
        data=dataset_fingerprint(dataset),
        labels=tuple(item.label for item in dataset.test),
        overlap=tuple(round(value, 4) for value in nearest_overlap(dataset).tolist()),
    ).save(folder)

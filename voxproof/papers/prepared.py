"""The clouds that an experiment makes of its data."""

from pathlib import Path

from voxproof.io import Dataset, holds_mesh, index
from voxproof.io.derive import Outcome
from voxproof.scan.convert import convert
from voxproof.scan.scanner import PRESETS
from voxproof.settings import require

REMEDY = "choose another --out"


def with_test_split(data: Path) -> Dataset:
    dataset = index(data, stratified=True)
    require(dataset.test, f"{data} has too few objects to hold any out for testing")
    return dataset


def require_converted(outcome: Outcome) -> None:
    first = "".join(outcome.failures[:1])
    require(not first, f"{len(outcome.failures)} of the files could not be converted; the first is {first}")


def require_same_objects(source: Dataset, folder: Path, outcome: Outcome) -> Dataset:
    """The data set in `folder`, which must hold each object of `source` and no other."""
    require_converted(outcome)
    # Conversion deletes nothing, so another data set's clouds would be trained on too.
    made = index(folder, stratified=True)
    extra = made.keys - source.keys
    require(not extra, f"{folder} holds {min(extra, default='')}, which {source.root} does not: {REMEDY}")
    return made


def clouds_of(data: Path, folder: Path, preset: str, cluster: str | None) -> Path:
    """`data` itself if it holds only clouds, or else `folder`, into which it is converted."""
    dataset = with_test_split(data)
    if not any(item.row is None and holds_mesh(item.path) for item in dataset.split("all")):
        return data
    require(data.is_dir(), f"{data} lists meshes: give their folder, or list clouds from `convert --preset {preset}`")
    outcome = convert(data, folder, PRESETS[preset], cluster=cluster, only=dataset.keys, remedy=REMEDY)
    return require_same_objects(dataset, folder, outcome).root

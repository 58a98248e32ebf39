"""The clouds that an experiment makes of its data."""

from pathlib import Path

from voxproof.io import Dataset, holds_mesh, index
from voxproof.io.mirror import Outcome
from voxproof.scan.convert import convert
from voxproof.scan.scanner import PRESETS
from voxproof.settings import require


def with_test_split(data: Path) -> Dataset:
    dataset = index(data)
    require(dataset.test, f"{data} has too few objects to hold any out for testing")
    return dataset


def require_mirror(source: Dataset, folder: Path, outcome: Outcome) -> Dataset:
    """The data set in `folder`, which must hold each object of `source` and no other."""
    failures = outcome.failures
    require(not failures, f"{len(failures)} of the files could not be converted; the first is {''.join(failures[:1])}")
    # Conversion deletes nothing, so another data set's clouds would be trained on too.
    made = index(folder)
    extra = {item.key for item in made.split("all")} - {item.key for item in source.split("all")}
    require(not extra, f"{folder} holds {min(extra, default='')}, which {source.root} does not: choose another --out")
    return made


def clouds_of(data: Path, folder: Path, preset: str, cluster: str | None) -> Path:
    """`data` itself if it holds only clouds, or else `folder`, into which it is converted."""
    dataset = with_test_split(data)
    if not any(holds_mesh(item.path) for item in dataset.split("all")):
        return data
    require(data.is_dir(), f"{data} lists meshes: give their folder, or list clouds from `convert --preset {preset}`")
    return require_mirror(dataset, folder, convert(data, folder, PRESETS[preset], cluster=cluster)).root

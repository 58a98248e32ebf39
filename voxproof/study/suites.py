"""The published corruption benchmarks. Each is a sweep, a layout of files and a figure of merit."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from voxproof.corrupt import Corruption
from voxproof.corrupt.corruption import sample_generator
from voxproof.corrupt.modelnet40_c import clean_cloud
from voxproof.corrupt.modelnet_c import standard_cloud
from voxproof.io import Item, Points, index, packed
from voxproof.io.atomic import atomic
from voxproof.io.dataset import empty_split
from voxproof.parallel import run_jobs
from voxproof.progress import track
from voxproof.scan.loading import load_cloud
from voxproof.settings import require
from voxproof.study import modelnet40_c, modelnet_c
from voxproof.study.results import Evaluation
from voxproof.study.scoring import damaged_clouds, possible, without_mesh_kinds


@dataclass(frozen=True)
class Suite:
    """A benchmark, which is generated from any data set or read from a folder of its own files.

    Args:
        title: Its published name.
        sweep: Every corruption at every level. Pass it to `evaluate`.
        clean: Makes its undamaged cloud from an object's points.
        file_name: The file of one corruption at one level, or with None that of the clean clouds.
        write_file: Writes one such file, from clouds (objects, N, 3) and labels (objects, 1).
        key: Where its figures go in the first row of `evaluate --json`.
        figures: Works those out. They are empty for an evaluation that lacks the sweep.
        describe: Puts them into words, beside the published ones.

    Example:
        `MODELNET40_C.figures(evaluate("runs/first", "modelnet40", MODELNET40_C.sweep, draws=1))["error_rate"]`
    """

    title: str
    sweep: tuple[Corruption, ...]
    clean: Callable[[Points, np.random.Generator], Points]
    file_name: Callable[[Corruption | None], str]
    write_file: Callable[[Path, np.ndarray, np.ndarray], None]
    key: str
    figures: Callable[[Evaluation], dict[str, Any]]
    describe: Callable[[Mapping[str, Any]], str]

    def write(self, data: str | os.PathLike[str], out: str | os.PathLike[str], seed: int = 0) -> None:
        """Write a data set's test split in the released layout and PointNet's frame: the sweep's first draws."""
        dataset, out = index(data), Path(out)
        require(dataset.test, empty_split(data, "test"))
        require(not out.exists(), f"{out} exists: choose another destination")
        sweep, labels = possible(self.sweep, dataset.test), np.array([[item.label] for item in dataset.test])

        def versions(item: Item) -> list[Points]:
            clean = self.clean(load_cloud(item).points, sample_generator(item.key, seed, 0))
            clouds = (clean, *(each.points for each in damaged_clouds(item, sweep, seed, draws=1)))
            return [(cloud @ packed.POINTNET_FRAME.T).astype(np.float32) for cloud in clouds]

        with atomic(out) as folder, ExitStack() as stack:
            folder.mkdir()
            # The clouds come object by object and are stored file by file. For ModelNet40 they are over 2 GB.
            spools = [stack.enter_context(TemporaryFile(dir=folder)) for _ in range(1 + len(sweep))]
            for clouds in track(run_jobs(versions, dataset.test), "Corrupting", len(labels), "objects"):
                for spool, cloud in zip(spools, clouds, strict=True):
                    spool.write(cloud.tobytes())
            for corruption, spool in zip((None, *sweep), spools, strict=True):
                with spool:
                    spool.seek(0)
                    stacked = np.fromfile(spool, np.float32).reshape(len(labels), -1, 3)
                self.write_file(folder / self.file_name(corruption), stacked, labels)
            (folder / packed.CLASS_NAMES).write_text("".join(f"{name}\n" for name in dataset.classes), encoding="utf-8")


MODELNET_C = Suite(
    "ModelNet-C",
    modelnet_c.SWEEP,
    standard_cloud,
    modelnet_c.file_name,
    modelnet_c.write_file,
    "ce",
    modelnet_c.corruption_errors,
    modelnet_c.describe,
)
MODELNET40_C = Suite(
    "ModelNet40-C",
    modelnet40_c.SWEEP,
    clean_cloud,
    modelnet40_c.file_name,
    modelnet40_c.write_file,
    "modelnet40_c",
    modelnet40_c.error_rates,
    modelnet40_c.describe,
)
SUITES = (MODELNET_C, MODELNET40_C)


@dataclass(frozen=True)
class SuiteFolder:
    """A folder of a benchmark's files, released or ours."""

    suite: Suite
    folder: Path

    @classmethod
    def at(cls, folder: Path) -> SuiteFolder | None:
        """None unless the folder holds at least one of a benchmark's files."""
        for suite in SUITES:
            if any((folder / suite.file_name(each)).is_file() for each in (None, *suite.sweep)):
                return cls(suite, folder)
        return None

    def path(self, corruption: Corruption | None) -> Path:
        path = self.folder / self.suite.file_name(corruption)
        require(path.is_file(), f"{self.folder} is in {self.suite.title}'s layout, but {path.name} is missing")
        return path

    @property
    def classes(self) -> tuple[str, ...]:
        return packed.published_classes(self.path(None))

    def sweep(self, wanted: Sequence[Corruption]) -> Sequence[Corruption]:
        """`wanted`, once it is sure that their files are here. A set that was made from clouds has none of meshes."""
        require(set(wanted) <= set(self.suite.sweep), f"{self.folder} holds only {self.suite.title}'s corruptions")
        cast = (self.folder / self.suite.file_name(each) for each in self.suite.sweep if each.needs_mesh)
        if not any(path.exists() for path in cast):
            wanted = without_mesh_kinds(wanted, f"{self.folder} has no files of them")
        return [each for each in wanted if self.path(each)]

    def read(self, corruption: Corruption | None, classes: Sequence[str]) -> list[Item]:
        """One file's clouds, turned to the meshes' frame, with labels in the order of `classes`."""
        path = self.path(corruption)
        own, labels = packed.read_labels(path)
        places = {name.casefold(): place for place, name in enumerate(classes)}
        places |= {name: place for place, name in enumerate(classes)}
        names = [own[label] if own[label] in places else own[label].casefold() for label in labels]
        unknown = sorted(set(names).difference(places))
        require(not unknown, f"{path}: the model does not know {', '.join(unknown[:3])}")
        pairs = enumerate(zip(packed.read_all(path), names, strict=True))
        return [Item(path, f"{path.name}:{row}", places[name], str(row), cloud=cloud) for row, (cloud, name) in pairs]

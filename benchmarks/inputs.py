"""What is timed on: seeded picks from a data set of meshes, and clouds made from them. Each is made on first use."""

import shutil
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, cached_property
from itertools import count, cycle
from pathlib import Path

import numpy as np

import voxproof
from voxproof.errors import VoxproofError
from voxproof.geometry.motion import subsample
from voxproof.io import Item, Points, as_points, index, read_mesh, write_cloud
from voxproof.runs.models import POINTS_MODEL, find_model
from voxproof.scan.loading import points_of
from voxproof.scan.scanner import stage, surface_hits
from voxproof.seeding import generator

SAMPLE = 200
SMALL, LARGE = 2048, 1_000_000
_EACH_CLASS = 5


class Inputs:
    """With `tiny`, every input and loop is only large enough to show that its row works."""

    def __init__(self, data: Path, frames: Path, model: str, scratch: Path, tiny: bool) -> None:
        self._data, self._frames, self._model, self._scratch, self.tiny = data, frames, model, scratch, tiny
        self._numbers = count()
        self.resources = ExitStack()
        """Closed after each row."""
        self.cloud_file, self.run, self.export = cache(self._cloud_file), cache(self._run), cache(self._export)

    def count(self, usual: int, tiny: int = 2) -> int:
        return min(usual, tiny) if self.tiny else usual

    def _kept(self, suffix: str = "") -> Path:
        return self._scratch / f"{next(self._numbers)}{suffix}"

    def new(self, suffix: str = "") -> Path:
        """A path that nothing has used, since commands skip an output that is current. It lasts for one row."""
        (folder := self._kept()).mkdir()
        self.resources.callback(shutil.rmtree, folder)
        return folder / f"new{suffix}"

    def writing(self, suffix: str, write: Callable[[Path], object]) -> Callable[[], Path]:
        """Work that calls `write` with a new path each time, and returns that path."""

        def work() -> Path:
            write(path := self.new(suffix))
            return path

        return work

    @cached_property
    def _shuffled(self) -> list[Item]:
        items = index(self._data).split("all")
        return [items[number] for number in generator("benchmarks").permutation(len(items))]

    @cached_property
    def sample(self) -> list[Path]:
        return [item.path for item in self._shuffled[:SAMPLE]]

    def mesh(self, largest: bool = False) -> Path:
        """The sample's median file, or its largest."""
        by_size = sorted(self.sample, key=lambda path: path.stat().st_size)
        return by_size[-1 if largest and not self.tiny else len(by_size) // 2]

    def cloud(self, points: int) -> Points:
        """So many of the rays' hits on the median mesh, in the order in which they were scanned."""
        staged, points = stage(read_mesh(self.mesh())), self.count(points, 2 * SMALL)
        resolution = 256 * max(1, 1.1 * (points / len(surface_hits(staged))) ** 0.5)
        hits = surface_hits(staged, int(resolution))
        return as_points(hits[np.sort(generator("cloud").choice(len(hits), points, replace=False, shuffle=False))])

    def _cloud_file(self, points: int) -> Path:
        write_cloud(path := self._kept(".pcd"), self.cloud(points))
        return path

    @cached_property
    def dataset(self) -> Path:
        """Clouds as `convert` makes them by default, of five objects a class. Two of those are for testing."""
        root = self._kept()
        for label in sorted({item.label for item in self._shuffled})[: self.count(1000)]:
            for number, item in enumerate([item for item in self._shuffled if item.label == label][:_EACH_CLASS]):
                write_cloud(
                    root / f"class{label}" / ("test" if number < 2 else "train") / f"{number}.pcd", points_of(item.path)
                )
        return root

    def cloud_folder(self, files: int) -> Path:
        """Different samples of 4,096 points of the data set's clouds, which is about a segmented object's size."""
        root, rng = self.new(), generator("folder")
        clouds = cycle(map(points_of, sorted(self.dataset.rglob("*.pcd"))))
        for number in range(self.count(files)):
            write_cloud(root / f"{number:05}.pcd", subsample(next(clouds), 2 * SMALL, rng))
        return root

    def frames(self, count: int) -> list[Path]:
        if not (paths := sorted(self._frames.glob("*.png"))):
            raise VoxproofError(f"{self._frames} holds no depth images: pass --frames")
        return [paths[int(place)] for place in np.linspace(0, len(paths) - 1, self.count(count))]

    @cached_property
    def model(self) -> Path:
        """The folder of the model that classifies and detects."""
        if not ((folder := find_model(self._model).folder) / POINTS_MODEL).exists():
            raise VoxproofError(f"{folder} has no {POINTS_MODEL}: pass --model")
        return folder.absolute()

    def _run(self, recipe: str) -> voxproof.Run:
        """A run of one step. A net's speed does not depend on how well it has learned."""
        return voxproof.train(recipe, self.dataset, self._kept(), iterations=1, batch_size=2)

    def _export(self, model: str | Path) -> Path:
        return voxproof.export(model, self._kept())

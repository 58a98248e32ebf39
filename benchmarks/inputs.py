"""What is timed on: seeded picks from a data set of meshes, and clouds made from them. Each is made on first use."""

from collections.abc import Callable
from functools import cached_property
from itertools import count
from pathlib import Path

import numpy as np

import voxproof
from voxproof.geometry.motion import subsample
from voxproof.io import Item, Points, as_points, index, read_mesh, write_cloud
from voxproof.scan.loading import points_of
from voxproof.scan.scanner import stage, surface_hits
from voxproof.seeding import generator

SAMPLE = 200
OBJECTS = 50
SMALL, LARGE = 2048, 1_000_000


class Inputs:
    def __init__(self, data: Path, scratch: Path, frames: Path) -> None:
        self.frames = frames
        self._data, self._scratch, self._numbers = data, scratch, count()
        self._runs: dict[str, Path] = {}

    def new(self, suffix: str = "") -> Path:
        """A path that nothing has used, since commands skip an output that is current."""
        return self._scratch / f"{next(self._numbers)}{suffix}"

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

    @cached_property
    def meshes(self) -> dict[str, Path]:
        """The sample's median file and its largest."""
        by_size = sorted(self.sample, key=lambda path: path.stat().st_size)
        return {f"{len(read_mesh(path).faces):,} faces": path for path in (by_size[len(by_size) // 2], by_size[-1])}

    def cloud(self, points: int) -> Points:
        """So many of the rays' hits on the median mesh, in the order in which they were scanned."""
        staged = stage(read_mesh(next(iter(self.meshes.values()))))
        resolution = 256 * max(1, 1.1 * (points / len(surface_hits(staged))) ** 0.5)
        hits = surface_hits(staged, int(resolution))
        return as_points(hits[np.sort(generator("cloud").choice(len(hits), points, replace=False, shuffle=False))])

    @cached_property
    def clouds(self) -> dict[str, Points]:
        return {f"{points:,} points": self.cloud(points) for points in (SMALL, LARGE)}

    def file(self, points: Points) -> Path:
        write_cloud(path := self.new(".pcd"), points)
        return path

    @cached_property
    def dataset(self) -> Path:
        """Clouds as `convert` makes them by default, equally many of each class. Two in five are for testing."""
        root, labels = self.new(), {item.label for item in self._shuffled}
        for label in labels:
            picks = [item for item in self._shuffled if item.label == label][: max(5, OBJECTS // len(labels))]
            for number, item in enumerate(picks):
                split = "test" if number % 5 < 2 else "train"
                write_cloud(root / f"class{label}" / split / f"{number}.pcd", points_of(item.path))
        return root

    @cached_property
    def thin_dataset(self) -> Path:
        root = self.new()
        for path in self.dataset.rglob("*.pcd"):
            write_cloud(root / path.relative_to(self.dataset), subsample(points_of(path), SMALL, generator("thin")))
        return root

    @cached_property
    def sources(self) -> dict[str, Path]:
        """For the commands that take a file or a tree."""
        files = len(index(self.dataset).split("all"))
        return {name: self.file(points) for name, points in self.clouds.items()} | {f"{files} clouds": self.dataset}

    def run(self, recipe: str) -> Path:
        """A run of one step. A net's speed does not depend on how well it has learned."""
        if recipe not in self._runs:
            self._runs[recipe] = voxproof.train(recipe, self.dataset, self.new(), iterations=1).folder
        return self._runs[recipe]

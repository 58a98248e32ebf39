"""The table of recipes: a net, what it is fed, and how it is trained."""

import dataclasses
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from voxproof.encode import Fitted, Grid, PointSet
from voxproof.errors import VoxproofError
from voxproof.feed.settings import Augment, Feed
from voxproof.nets import solvers, volumetric
from voxproof.nets.builder import NetBuilder
from voxproof.nets.pointnet import pointnet
from voxproof.nets.schema import Message, SolverParameter


@dataclass(frozen=True)
class Recipe:
    name: str
    summary: str
    feed: Feed
    body: Callable[[NetBuilder, list[str], int], str]
    schedule: Callable[[int], solvers.Fields]
    iterations: int
    check_every: int = 100

    def net(self, num_classes: int = 10) -> Message:
        feed = self.feed.replace(num_classes=num_classes)
        builder = NetBuilder(self.name)
        builder.losses(self.body(builder, builder.data(feed), num_classes), feed)
        return builder.net

    def solver(self, iterations: int | None = None) -> Message:
        iterations = self.iterations if iterations is None else iterations
        return SolverParameter(max_iter=iterations, test_interval=self.check_every, **self.schedule(iterations))

    def shrunk(self) -> "Recipe":
        """The same layers on a very small input and batch: for trying a script out, not for results."""
        return dataclasses.replace(self, feed=self.feed.replace(batch_size=4, encoding=self.feed.encoding.shrunk()))


_MILD_AUGMENTATION = Augment(mirror=True, stretch=0.15, occlusion=40, noise=3)
_PAPER_NAME = re.compile(r"([a-z]+)-([a-z]+)-([1-9]\d*)(-3d)?(-augmented)?")


def _paper_recipe(name: str) -> Recipe | None:
    if not (match := _PAPER_NAME.fullmatch(name)):
        return None
    grid, occupancy, size, three_d, augmented = match.groups()
    feed = Feed(
        encoding=Grid(grid=grid, occupancy=occupancy, size=int(size)),
        augment=_MILD_AUGMENTATION if augmented else Augment(),
    )
    summary = f"The paper's {'3D' if three_d else '2.5D'} net on {size}³ {grid} {occupancy} grids"
    summary += ", with augmentation" if augmented else ""
    body, iterations = (volumetric.paper_net_3d, 25_000) if three_d else (volumetric.paper_net, 5_000)
    return Recipe(name, summary, feed, body, solvers.paper_adadelta, iterations)


def _pointnet(name: str, points: int) -> Recipe:
    summary = f"PointNet with both T-Nets on {points:,} points in the unit sphere"
    return Recipe(name, summary, Feed(encoding=PointSet(points=points)), pointnet, solvers.pointnet_adam, 31_250, 250)


def _compact(name: str, summary: str, augment: Augment, iterations: int) -> Recipe:
    feed = Feed(encoding=Fitted(), augment=augment, balance=0.7, label_smoothing=0.1)
    schedule = partial(solvers.decaying_adam, rate=2e-3, decay=5e-5)
    return Recipe(name, f"A compact 3D net {summary}", feed, volumetric.compact_net, schedule, iterations, 500)


_DAMAGE = Augment(mirror=True, stretch=0.15, occlusion=40, noise=30, thin_to=256)
_SENSOR = _DAMAGE.replace(yaw=180, tilt=20, noise=1.5, views=0.75, view_tilt=45)
PAPER_CELLS = (
    *(f"{grid}-density-{size}" for grid in ("fixed", "adaptive") for size in (32, 48, 64)),
    "adaptive-binary-32",
    "adaptive-binary-64",
)
FUTURE_WORK = ("adaptive-area-32", "oriented-binary-32", "adaptive-binary-32-augmented")
RECIPES = {
    row.name: row
    for row in (
        *filter(None, map(_paper_recipe, (*PAPER_CELLS, "adaptive-binary-32-3d", *FUTURE_WORK))),
        Recipe(
            "voxnet", "VoxNet on 32³ fixed binary grids", Feed(encoding=Grid(grid="fixed")),
            volumetric.voxnet, solvers.decaying_adam, 5_000,
        ),
        _pointnet("pointnet", 2048),
        _pointnet("pointnet-512", 512),
        _compact("robust", "for aligned objects under noise and occlusion", _DAMAGE, 5_000),
        _compact("scan", "for one segmented object from a depth sensor", _SENSOR, 10_000),
        _compact("modelnet-c", "that sees none of ModelNet-C's corruptions", Augment(mirror=True, stretch=0.3), 10_000),
    )
}  # fmt: skip


def recipe(name: str) -> Recipe:
    """A row of the table, or any `<grid>-<occupancy>-<size>[-3d][-augmented]`."""
    if found := RECIPES.get(name) or _paper_recipe(name):
        return found
    raise VoxproofError(f"{name!r} is neither a recipe nor a solver file; `voxproof recipes` lists the recipes")

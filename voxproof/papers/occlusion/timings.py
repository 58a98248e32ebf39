"""The run time of each representation and net."""

import platform
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar

from voxproof.engines.base import Engine
from voxproof.feed.checks import dataset_fingerprint
from voxproof.inference.model import stacking
from voxproof.io import Points, index
from voxproof.nets.recipes import Recipe
from voxproof.papers.stored import FORMAT, Stored
from voxproof.papers.trials import published_plan
from voxproof.parallel import cores
from voxproof.progress import track
from voxproof.scan.loading import load_cloud
from voxproof.seeding import digest, generator
from voxproof.settings import Settings

OBJECTS = 32
_FEWEST_PASSES, _MOST_PASSES = 3, 10


class Timing(Settings, frozen=True):
    """Seconds for one object."""

    recipe: str
    input: tuple[int, ...]
    encoding: float
    forward: float


class Timings(Stored, frozen=True):
    """`points` is the mean size of the `objects` clouds that were timed."""

    FILE: ClassVar[str] = "timings.json"
    engine: str
    machine: str
    objects: int
    points: int
    rows: tuple[Timing, ...]


def _fastest(work: Callable[[], object]) -> float:
    """The least time is the one that other work on the machine, and a first call's compiling, disturbed least."""
    seconds: list[float] = []
    while len(seconds) < (_MOST_PASSES if sum(seconds) < 2 else _FEWEST_PASSES):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def _time(recipe: Recipe, data: Path, engine: Engine, clouds: Sequence[Points]) -> Timing:
    """With the fillers' weights, so that no net has to be trained first."""
    plan, rng = published_plan(recipe, data), generator("timings")

    def encode() -> list:
        return [recipe.feed.encoding.encode(points, rng) for points in clouds]

    encoding, batch = _fastest(encode), encode()
    engine.check(plan.net, plan.solver)
    with TemporaryDirectory() as folder, engine.trainer(plan.net, plan.solver, Path(folder), 0) as trainer:
        forward = _fastest(lambda: stacking(trainer)(batch))
    each = len(clouds)
    return Timing(recipe=recipe.name, input=batch[0][0].shape, encoding=encoding / each, forward=forward / each)


def measure_timings(recipes: Sequence[Recipe], data: Path, engine: Engine, folder: Path) -> Timings:
    """Time them on a sample of test objects and store that in `folder`, unless this machine's is there already."""
    dataset, used = (
        index(data, stratified=True),
        f"{engine.name} {engine.version} ({engine.device}, {engine.precision})",
    )
    machine = f"{cores()} {platform.machine()} cores"
    key = digest(
        [str(each.net()) for each in recipes], dataset_fingerprint(dataset, ["test"]), used, machine, platform.node()
    )
    if found := Timings.current(folder, key):
        return found
    picks = generator("timings").permutation(len(dataset.test))[:OBJECTS]
    clouds = [load_cloud(dataset.test[pick]).points for pick in picks]
    return Timings(
        format=FORMAT,
        key=key,
        engine=used,
        machine=machine,
        objects=len(clouds),
        points=sum(map(len, clouds)) // len(clouds),
        rows=tuple(_time(each, data, engine, clouds) for each in track(recipes, "Timing", len(recipes), "nets")),
    ).save(folder)

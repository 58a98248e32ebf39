"""Why our nets score above the authors': choices that their text and code leave open, tried one at a time."""

from collections.abc import Callable
from copy import replace
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
import numpy as np

from voxproof.encode import Grid, Tensor
from voxproof.geometry.bounds import bounds
from voxproof.geometry.cloud import Points
from voxproof.geometry.motion import rotation, transform
from voxproof.nets import solvers
from voxproof.nets.builder import NetBuilder
from voxproof.nets.recipes import Recipe, recipe
from voxproof.nets.schema import MESSAGES
from voxproof.nets.volumetric import paper_net
from voxproof.seeding import generator


@dataclass(frozen=True)
class Suspect:
    """`change` turns the paper's net named `base` into one that makes the other choice."""

    words: str
    base: str
    change: Callable[[Recipe], Recipe]


def _feed(**changes: Any) -> Callable[[Recipe], Recipe]:
    return lambda base: base.fed(**changes)


class TiedGrid(Grid, frozen=True, tag="tied"):
    """The authors' fixed grid, whose scale is 0 when the two longest sides tie, so that all points share a cell."""

    def encode(self, points: Points, rng: np.random.Generator | None = None) -> tuple[Tensor, ...]:
        low, high = bounds(points)
        _, second, longest = np.sort(high - low)
        return super().encode(points[:1] if second >= 0.999 * longest else points)


class CountGrid(Grid, frozen=True, tag="counts"):
    """Density without its division by the greatest count, which the authors' code has commented out."""

    def encode(self, points: Points, rng: np.random.Generator | None = None) -> tuple[Tensor, ...]:
        (shares,) = super().encode(points)
        return (np.round(shares * (len(points) / shares.sum(dtype=float))).astype(np.float32),)


class UnalignedGrid(Grid, frozen=True, tag="unaligned"):
    """Each cloud keeps one random heading, as if the meshes had never been aligned."""

    def encode(self, points: Points, rng: np.random.Generator | None = None) -> tuple[Tensor, ...]:
        heading = generator("heading", len(points), str(points[0].tolist())).uniform(0, 360)
        return super().encode(transform(points, rotation(2, heading), np.zeros(3)))


def _grid(kind: type[Grid]) -> Callable[[Recipe], Recipe]:
    return lambda base: base.fed(encoding=kind(**msgspec.structs.asdict(base.feed.encoding)))


def _adadelta(changes: solvers.Fields, iterations: int) -> solvers.Fields:
    return solvers.paper_adadelta(iterations) | changes


def _solver(**changes: Any) -> Callable[[Recipe], Recipe]:
    return partial(replace, schedule=partial(_adadelta, changes))


def _refilled(filler: dict[str, Any], net: NetBuilder, inputs: list[str], classes: int) -> str:
    scores = paper_net(net, inputs, classes)
    for layer in net.net.layer:
        for name in ("convolution_param", "inner_product_param"):
            if layer.HasField(name):
                getattr(layer, name).weight_filler.CopyFrom(MESSAGES["FillerParameter"](**filler))
    return scores


def _filler(**filler: Any) -> Callable[[Recipe], Recipe]:
    return partial(replace, body=partial(_refilled, filler))


_BINARY, _DENSITY, _FIXED = "adaptive-binary-32", "adaptive-density-32", "fixed-density-32"
SUSPECTS = {
    "momentum-0": Suspect("Caffe's default AdaDelta momentum, 0", _BINARY, _solver(momentum=0)),
    "rate-0.01": Suspect("A base rate of 0.01, as in Caffe's SGD examples", _BINARY, _solver(base_lr=0.01)),
    "unshuffled": Suspect("Data in file order, class by class", _BINARY, _feed(shuffle=False)),
    "gaussian": Suspect("Gaussian fillers of 0.01", _BINARY, _filler(type="gaussian", std=0.01)),
    "msra": Suspect("MSRA fillers", _BINARY, _filler(type="msra")),
    "unaligned": Suspect("Objects that do not all face one way", _BINARY, _grid(UnalignedGrid)),
    "tie": Suspect("One cell for an object whose longest sides tie", _FIXED, _grid(TiedGrid)),
    "counts": Suspect("Counts that are not normalised", _DENSITY, _grid(CountGrid)),
}


def recipe_of(name: str, shrunk: bool = False) -> Recipe:
    """A suspect's recipe, or any other."""
    suspect = SUSPECTS.get(name)
    base = recipe(suspect.base if suspect else name)
    base = base.shrunk() if shrunk else base
    return replace(suspect.change(base), name=name) if suspect else base

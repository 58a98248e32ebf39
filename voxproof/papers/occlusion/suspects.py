"""Why our nets score above the authors': choices that their text and code leave open, tried one at a time."""

from collections.abc import Callable
from copy import replace
from dataclasses import dataclass
from functools import partial
from typing import Any

from voxproof.nets import solvers
from voxproof.nets.builder import NetBuilder
from voxproof.nets.recipes import Recipe, recipe
from voxproof.nets.schema import MESSAGES
from voxproof.nets.volumetric import paper_net


@dataclass(frozen=True)
class Suspect:
    """`change` turns the paper's net named `base` into one that makes the other choice."""

    words: str
    base: str
    change: Callable[[Recipe], Recipe]


def _feed(**changes: Any) -> Callable[[Recipe], Recipe]:
    return lambda base: replace(base, feed=base.feed.replace(**changes))


def _grid(**changes: Any) -> Callable[[Recipe], Recipe]:
    return lambda base: _feed(encoding=base.feed.encoding.replace(**changes))(base)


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
    "momentum-0": Suspect("Caffe's default AdaDelta `momentum`, 0", _BINARY, _solver(momentum=0)),
    "rate-0.01": Suspect("`base_lr: 0.01`, as in Caffe's SGD examples", _BINARY, _solver(base_lr=0.01)),
    "unshuffled": Suspect("Data in file order, class by class", _BINARY, _feed(shuffle=False)),
    "gaussian": Suspect("Gaussian fillers of 0.01", _BINARY, _filler(type="gaussian", std=0.01)),
    "msra": Suspect("MSRA fillers", _BINARY, _filler(type="msra")),
    "tie": Suspect("One cell for an object whose longest sides tie", _FIXED, _grid(grid="tied")),
    "counts": Suspect("Counts that are not normalised", _DENSITY, _grid(occupancy="count")),
}


def recipe_of(name: str) -> Recipe:
    """A suspect's recipe, or any other."""
    if suspect := SUSPECTS.get(name):
        return replace(suspect.change(recipe(suspect.base)), name=name)
    return recipe(name)

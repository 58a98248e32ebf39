"""A net as a list of nodes in which every blob is written once, made ready for given input shapes."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from voxproof.engines.torch.layers import INPUT, LAYER_TYPES
from voxproof.engines.torch.layers.base import Op, Shape, Site
from voxproof.engines.torch.parameters import Parameter
from voxproof.errors import VoxproofError
from voxproof.nets.schema import Message
from voxproof.settings import require

type Value = tuple[str, int]  # a blob's name, and how often an in-place layer has rewritten it


@dataclass(frozen=True)
class Wired:
    layer: Message
    bottoms: tuple[Value, ...]
    tops: tuple[Value, ...]


@dataclass(frozen=True)
class Step:
    """`run(*bottoms)` returns the top, or a tuple of tops."""

    run: Callable[..., Any]
    bottoms: tuple[Value, ...]
    tops: tuple[Value, ...]


@dataclass(frozen=True)
class Node:
    """A layer with everything that it needs to run."""

    site: Site
    op: Op
    parameters: Sequence[Parameter]
    bottoms: tuple[Value, ...]
    tops: tuple[Value, ...]
    first: bool  # no layer with weights comes before it

    @property
    def layer(self) -> Message:
        return self.site.layer

    @property
    def blobs(self) -> list[Tensor]:
        return [parameter.tensor for parameter in self.parameters]

    def run(self, *bottoms: Tensor) -> Any:
        if self.layer.propagate_down:
            pairs = zip(bottoms, self.layer.propagate_down, strict=True)
            bottoms = tuple(bottom if propagate else bottom.detach() for bottom, propagate in pairs)
        return self.op.run(*bottoms, *self.blobs)


@contextmanager
def blaming(layer: Message) -> Iterator[None]:
    try:
        yield
    except VoxproofError as error:
        raise VoxproofError(f"layer {layer.name!r}: {error}") from None


def wire(layers: Sequence[Message]) -> list[Wired]:
    latest: dict[str, Value] = {}
    wired = []
    for layer in layers:
        with blaming(layer):
            for name in layer.bottom:
                require(name in latest, f"no earlier layer makes its bottom {name!r}")
            bottoms = tuple(latest[name] for name in layer.bottom)
            for index, name in enumerate(layer.top):
                in_place = name in layer.bottom[index : index + 1]
                require(in_place or name not in latest, f"its top {name!r} is already made by another layer")
                latest[name] = (name, latest[name][1] + 1 if in_place else 0)
        wired.append(Wired(layer, bottoms, tuple(latest[name] for name in layer.top)))
    return wired


def loss_weights(wired: Sequence[Wired]) -> dict[Value, float]:
    weights: dict[Value, float] = {}
    for each in wired:
        stated = each.layer.loss_weight or [LAYER_TYPES[each.layer.type].loss_weight]
        weights |= {top: weight for top, weight in zip(each.tops, stated, strict=False) if weight}
    return weights


def needed_for(wired: Sequence[Wired], values: Collection[Value]) -> tuple[list[Wired], set[Value]]:
    """The layers and the blobs that `values` depend on."""
    needed, layers = set(values), []
    for each in reversed(wired):
        if needed.intersection(each.tops):
            needed.update(each.bottoms)
            layers.append(each)
    return layers[::-1], needed


def prepare(
    wired: Sequence[Wired],
    inputs: Mapping[Value, Shape],
    training: bool,
    generator: torch.Generator,
    parameters_of: Callable[[Message, Op], Sequence[Parameter]],
) -> list[Node]:
    shapes, unweighted, nodes = dict(inputs), set(inputs), []
    for each in wired:
        if each.layer.type == INPUT:
            continue
        site = Site(each.layer, [shapes[bottom] for bottom in each.bottoms], training, generator)
        with blaming(each.layer):
            op = LAYER_TYPES[each.layer.type].prepare(site)
            parameters = parameters_of(each.layer, op)
        shapes.update(zip(each.tops, op.tops, strict=True))
        first = unweighted.issuperset(each.bottoms)
        if first and not parameters:
            unweighted.update(each.tops)
        nodes.append(Node(site, op, parameters, each.bottoms, each.tops, first))
    return nodes


def execute(steps: Sequence[Step], values: dict[Value, Tensor], kept: Collection[Value]) -> None:
    """Run the steps on `values`, dropping each blob after its last use unless it is in `kept`."""
    last_use = {bottom: step for step in steps for bottom in step.bottoms}
    for step in steps:
        tops = step.run(*(values[bottom] for bottom in step.bottoms))
        values.update(zip(step.tops, (tops,) if isinstance(tops, Tensor) else tops, strict=True))
        for bottom in set(step.bottoms):
            if last_use[bottom] is step and bottom not in kept:
                del values[bottom]

"""Starting from another model's weights, also for other classes."""

from collections.abc import Sequence

import numpy as np

from voxproof.feed.settings import Feed
from voxproof.nets import graph, shapes
from voxproof.nets.schema import Message
from voxproof.nets.weights import Weights, read_weights
from voxproof.runs.models import StoredModel
from voxproof.settings import require

RATE = 0.3
"""Of the recipe's own learning rate."""
EPOCHS = 100
FEWEST_ITERATIONS = 300


def _for_classes(blobs: list[np.ndarray], old: Sequence[str], new: Sequence[str], outputs: int) -> list[np.ndarray]:
    """The last layer's weights and biases. A class that both have keeps its row, and a new one starts at the mean."""
    places = {name.casefold(): row for row, name in enumerate(old)}
    rows = [places.get(name.casefold()) for name in new]
    rows += [len(old) if len(blobs[0]) > len(old) else None] * (outputs - len(new))
    return [np.stack([blob.mean(axis=0) if row is None else blob[row] for row in rows]) for blob in blobs]


def _weight_shapes(deploy: Message) -> dict[str, shapes.Shape]:
    blobs: dict[str, shapes.Shape] = {}
    traced = [(layer.name, shapes.trace(layer, blobs)) for layer in deploy.layer]
    return {name: each.weights[0] for name, each in traced if each and each.weights}


def fitting(pretrained: Weights, net: Message) -> Weights:
    """Those of the weights whose layers `net` has. A layer of the same name and another shape is refused."""
    deploy = graph.deploy(net)
    for name, shape in _weight_shapes(deploy).items():
        given = pretrained[name][0].shape if name in pretrained else shape
        require(given == shape, f"layer {name!r} has weights of shape {shape}, but the pretrained ones are {given}")
    return {layer.name: pretrained[layer.name] for layer in deploy.layer if layer.name in pretrained}


def initial_weights(parent: StoredModel, net: Message, feed: Feed, classes: Sequence[str]) -> Weights:
    """The parent's weights for `net`, whose layers must be the parent's but for the number of classes."""
    advice = "train the recipe or solver that made it"
    same = type(parent.encoding) is type(feed.encoding) and parent.encoding.shapes == feed.encoding.for_testing().shapes
    require(same, f"{parent.name} is fed {parent.encoding!r}, and this net {feed.encoding!r}: {advice}")
    stored, deploy = read_weights(parent.verified(parent.weights)), graph.deploy(net)
    wanted = _weight_shapes(deploy)
    weights = {layer.name: stored[layer.name] for layer in deploy.layer if layer.name in stored}
    if (last := next(reversed(wanted), "")) in weights and len(weights[last][0]) - len(parent.classes) in (0, 1):
        weights[last] = _for_classes(weights[last], parent.classes, classes, feed.outputs)
    for name, shape in wanted.items():
        require(
            name in weights and weights[name][0].shape == shape, f"{parent.name} has no layer like {name!r}: {advice}"
        )
    return weights

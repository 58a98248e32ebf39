"""`points.onnx`: a model from raw points to probabilities, with its encoding inside the graph."""

import math

import numpy as np

from voxproof.encode import Encoding
from voxproof.geometry.units import METRES
from voxproof.nets.onnx_graph import Writer, serialised, write_net
from voxproof.nets.schema import Message
from voxproof.nets.tracing import Value
from voxproof.nets.weights import Weights
from voxproof.seeding import generator


def _valid(points: Value) -> Value:
    """As our readers do, without rows that are not finite, and without (0, 0, 0) where more than one row is that."""
    size = np.abs(points).sum(axis=1)  # type: ignore[call-overload]
    zeros = size == 0
    return points.where_rows((size < math.inf) & ~(zeros & (zeros.astype(np.float32).sum() > 1)))


def points_onnx(encoding: Encoding, deploy: Message, weights: Weights) -> bytes | None:
    """None for an encoding that cannot be written as a graph.

    The inputs `metres` and `floor` have defaults, which stand for "not known". A model that needs units takes metres.
    """
    out = Writer()
    points = Value(out, "points", generator("tracing").random((20_000, 3), np.float32))
    metres, floor = Value(out, "metres", np.float32(1)), Value(out, "floor", np.float32(0))
    with np.errstate(all="ignore"):
        arrays = encoding.trace(_valid(points), metres, floor)
    if arrays is None:
        return None
    outputs = write_net(out, deploy, weights, [array[None].name for array in arrays])
    used = {name for node in out.nodes for name in node.input}
    defaults = {"metres": METRES.get(encoding.metric_units or "", 0), "floor": math.nan}
    for name in used & defaults.keys():
        out.constant(defaults[name], name=name)
    inputs: dict[str, list[str | int]] = {"points": ["count", 3], **{name: [] for name in defaults if name in used}}
    return serialised(out, deploy.name, inputs, {name: [1, shape[1]] for name, shape in outputs.items()})

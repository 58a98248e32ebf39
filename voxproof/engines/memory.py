"""Whether a net can train at all. The estimates are low, so that only a net that is sure to fail is refused."""

import math
from pathlib import Path

import psutil

from voxproof.errors import VoxproofError
from voxproof.nets import shapes
from voxproof.nets.schema import Message
from voxproof.settings import require

CAFFE_MAX_ELEMENTS = 2**31 - 1
_HISTORIES = {"AdaDelta": 2, "Adam": 2}
# The weights, their gradient, the histories, and what the update needs in between.
_COPIES = {"AdaDelta": 6, "Adam": 5}


def host_memory() -> int:
    """What this process could get, within a container's limit."""
    limit = Path("/sys/fs/cgroup/memory.max")
    text = limit.read_text().strip() if limit.exists() else "max"
    available = psutil.virtual_memory().available
    return min(available, int(text)) if text.isdecimal() else available


def traced_layers(net: Message) -> list[tuple[Message, shapes.LayerShapes]]:
    blobs: dict[str, shapes.Shape] = {}
    layers = []
    for layer in net.layer:
        try:
            traced = shapes.trace(layer, blobs)
        except ArithmeticError, IndexError, ValueError:
            raise VoxproofError(f"layer {layer.name!r}: its settings do not fit its bottoms") from None
        if traced:
            require(all(side > 0 for top in traced.tops for side in top), f"layer {layer.name!r}: its top is empty")
            layers.append((layer, traced))
    return layers


def _elements(blobs: list[shapes.Shape]) -> int:
    return sum(map(math.prod, blobs))


def caffe_bytes(net: Message, solver: Message) -> int:
    """Caffe keeps a gradient beside every blob."""
    layers = traced_layers(net)
    for layer, traced in layers:
        largest = max(map(math.prod, [*traced.tops, *traced.weights]), default=0)
        require(
            largest <= CAFFE_MAX_ELEMENTS,
            f"layer {layer.name!r} needs a blob of {largest:,} numbers, and Caffe's limit is {CAFFE_MAX_ELEMENTS:,}",
        )
    copies = _COPIES.get(solver.type, 3)
    weights = _elements([weight for _, traced in layers for weight in traced.weights])
    own = [traced for layer, traced in layers if layer.top != layer.bottom and layer.type not in ("Reshape", "Flatten")]
    return 4 * (copies * weights + 2 * _elements([top for traced in own for top in traced.tops]))


def torch_bytes(net: Message, solver: Message, device: str) -> int:
    """The fast paths may keep no layer's top, so only the inputs are counted; on a CPU, no gradient either."""
    layers = traced_layers(net)
    weights = _elements([weight for _, traced in layers for weight in traced.weights])
    inputs = _elements([top for layer, traced in layers if layer.type == "Input" for top in traced.tops])
    copies = _COPIES.get(solver.type, 3) if device == "cuda" else 1 + _HISTORIES.get(solver.type, 1)
    return 4 * (copies * weights + inputs)


def require_memory(needed: int, free: int) -> None:
    require(
        needed <= free,
        f"training this net takes at least {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB are free: "
        "use a smaller grid or batch",
    )

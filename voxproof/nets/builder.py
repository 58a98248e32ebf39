"""Writes a net layer by layer. Each method adds stock Caffe layers and returns the name of the resulting blob."""

import math
from collections import ChainMap
from collections.abc import Sequence
from typing import Any

from voxproof.feed import param_str
from voxproof.feed.settings import Feed
from voxproof.nets import graph, shapes
from voxproof.nets.schema import Message, NetParameter
from voxproof.settings import require

_FROZEN = {"lr_mult": 0, "decay_mult": 0}
_NO_DECAY = {"decay_mult": 0}


class NetBuilder:
    """Writes a net layer by layer. A recipe's `body` gets one, with the names of the input blobs.

    Each method adds stock Caffe layers, and returns the name of the resulting blob. `add` takes any layer type.

    Example:
        ```
        def body(net, inputs, classes):
            return net.fc("scores", net.relu(net.fc("hidden", inputs[0], 64)), classes)
        ```
    """

    def __init__(self, name: str) -> None:
        self.net: Message = NetParameter(name=name)
        self._phases: dict[str, dict[str, shapes.Shape]] = {"TEST": {}, "TRAIN": {}}
        self.shapes = ChainMap(*self._phases.values())
        """Each blob's shape in testing, or in training if only that has it."""

    def add(self, kind: str, name: str, *bottoms: str, in_place: bool = False, phase: str = "", **fields: Any) -> str:
        top = bottoms[0] if in_place else name
        include = [{"phase": phase}] if phase else []
        layer = self.net.layer.add(name=name, type=kind, bottom=bottoms, top=[top], include=include, **fields)
        for blobs in [self._phases[phase]] if phase else self._phases.values():
            shapes.trace(layer, blobs)
            require(all(side > 0 for side in blobs[top]), f"the input is too small for layer {name} of this net")
        return top

    def data(self, feed: Feed, **validation: Any) -> list[str]:
        """The training and validation data layers, the latter with any changes. Returns the encoded object's blobs."""
        for phase, settings in (("TRAIN", feed), ("TEST", feed.for_validation().replace(**validation))):
            python = {"module": graph.LAYER_MODULE, "layer": graph.LAYER_CLASS, "param_str": param_str.write(settings)}
            self.net.layer.add(
                name="data", type="Python", top=settings.tops, include=[{"phase": phase}], python_param=python
            )
            self._phases[phase].update(zip(settings.tops, settings.shapes, strict=True))
        return list(feed.encoding.shapes)

    def conv(
        self, name: str, bottom: str, filters: int, kernel: int, stride: int = 1, pad: int = 0, bias: bool = True
    ) -> str:
        """A 2D or 3D convolution, by the bottom's axes."""
        param: dict[str, Any] = {"num_output": filters, "kernel_size": [kernel], "weight_filler": {"type": "xavier"}}
        if stride > 1:
            param["stride"] = [stride]
        if pad:
            param["pad"] = [pad]
        if not bias:
            param["bias_term"] = False
        if len(self.shapes[bottom]) == 5:
            # Caffe's xavier filler aborts on five axes, and its cuDNN convolution takes only four.
            deviation = (self.shapes[bottom][1] * kernel**3) ** -0.5
            param |= {"weight_filler": {"type": "gaussian", "std": deviation}, "engine": "CAFFE"}
        return self.add("Convolution", name, bottom, convolution_param=param)

    def fc(self, name: str, bottom: str, units: int, bias: bool = True, filler: str = "xavier") -> str:
        param = {"num_output": units, "weight_filler": {"type": filler}} | ({} if bias else {"bias_term": False})
        return self.add("InnerProduct", name, bottom, inner_product_param=param)

    def normalised_conv(self, name: str, bottom: str, filters: int, kernel: int, stride: int = 1, pad: int = 0) -> str:
        """With batch norm and ReLU."""
        return self.relu(self.batch_norm(self.conv(name, bottom, filters, kernel, stride, pad, bias=False)))

    def normalised_fc(self, name: str, bottom: str, units: int) -> str:
        return self.relu(self.batch_norm(self.fc(name, bottom, units, bias=False)))

    def random_projection(self, name: str, bottom: str, units: int) -> str:
        """An inner product with standard normal weights, which never change."""
        param = {"num_output": units, "bias_term": False, "weight_filler": {"type": "gaussian", "std": 1}}
        return self.add("InnerProduct", name, bottom, inner_product_param=param, param=[_FROZEN])

    def power(self, name: str, bottom: str, **param: float) -> str:
        """(`shift` + `scale` x) ^ `power`."""
        return self.add("Power", name, bottom, power_param=param)

    def relu(self, bottom: str, leak: float = 0) -> str:
        fields: dict[str, Any] = {"relu_param": {"negative_slope": leak}} if leak else {}
        return self.add("ReLU", f"{bottom}_relu", bottom, in_place=True, **fields)

    def batch_norm(self, bottom: str) -> str:
        # Caffe's default fraction of 0.999 leaves the statistics of a short run far behind its weights.
        norm = {"moving_average_fraction": 0.9}
        self.add("BatchNorm", f"{bottom}_bn", bottom, in_place=True, batch_norm_param=norm, param=[_FROZEN] * 3)
        scale = {"bias_term": True}
        return self.add("Scale", f"{bottom}_scale", bottom, in_place=True, scale_param=scale, param=[_NO_DECAY] * 2)

    def dropout(self, bottom: str, ratio: float) -> str:
        return self.add("Dropout", f"{bottom}_drop", bottom, in_place=True, dropout_param={"dropout_ratio": ratio})

    def reshape(self, name: str, bottom: str, *dims: int) -> str:
        """Keeps the batch axis and gives each object the shape `dims`."""
        return self.add("Reshape", name, bottom, reshape_param={"shape": {"dim": [0, *dims]}})

    def regroup(self, name: str, bottom: str, *dims: int, phase: str = "") -> str:
        """As many rows of the shape `dims` as the numbers fill."""
        return self.add("Reshape", name, bottom, phase=phase, reshape_param={"shape": {"dim": [-1, *dims]}})

    def concat(self, name: str, bottoms: Sequence[str], axis: int = 1) -> str:
        return self.add("Concat", name, *bottoms, concat_param={"axis": axis})

    def max_pool(self, name: str, bottom: str) -> str:
        """Halves each of two or three spatial axes. Caffe pools two, so three take two passes; the result is exact."""
        square = {"pool": "MAX", "kernel_size": 2, "stride": 2}
        if len(self.shapes[bottom]) == 4:
            return self.add("Pooling", name, bottom, pooling_param=square)
        _, channels, depth, height, width = self.shapes[bottom]
        blob = self.reshape(f"{name}_planes", bottom, channels * depth, height, width)
        blob = self.add("Pooling", f"{name}_hw", blob, pooling_param=square)
        sides = self.shapes[blob][2:]
        blob = self.reshape(f"{name}_columns", blob, channels, depth, math.prod(sides))
        pair = {"pool": "MAX", "kernel_h": 2, "kernel_w": 1, "stride_h": 2, "stride_w": 1}
        blob = self.add("Pooling", f"{name}_d", blob, pooling_param=pair)
        return self.reshape(name, blob, channels, self.shapes[blob][2], *sides)

    def global_pool(self, name: str, bottom: str, method: str) -> str:
        return self.add("Pooling", name, bottom, pooling_param={"pool": method, "global_pooling": True})

    def matmul(self, name: str, left: str, right: str, phase: str = "") -> str:
        """One matrix product per object: (N, J, K) times (N, 1, K, P) gives (N, J, 1, P)."""
        _, rows, inner = self.shapes[left]
        blob = self.add("Tile", f"{name}_tiled", right, phase=phase, tile_param={"axis": 1, "tiles": rows})
        blob = self.add("Scale", f"{name}_terms", blob, left, phase=phase, scale_param={"axis": 0})
        mean = {"pool": "AVE", "kernel_h": inner, "kernel_w": 1}
        blob = self.add("Pooling", f"{name}_mean", blob, phase=phase, pooling_param=mean)
        return self.add("Power", name, blob, phase=phase, power_param={"scale": inner})

    def identity(self, name: str, side: int) -> str:
        """A flattened identity matrix: (1, then `side` zeros) `side` - 1 times, and a last 1."""
        one, zeros = (
            self.add(
                "DummyData",
                f"{name}_{part}",
                dummy_data_param={"shape": [{"dim": [length]}], "data_filler": [{"type": "constant", "value": value}]},
            )
            for part, length, value in (("one", 1, 1), ("zeros", side, 0))
        )
        period = self.concat(f"{name}_period", [one, zeros], axis=0)
        head = self.add("Tile", f"{name}_head", period, tile_param={"axis": 0, "tiles": side - 1})
        return self.concat(name, [head, one], axis=0)

    def mean_loss(self, name: str, bottom: str, operation: str, coefficient: float) -> None:
        """A training loss: `bottom` reduced for each object, then averaged, so that ranks can share a batch."""
        each = {"operation": operation, "axis": 1}
        blob = self.add("Reduction", f"{name}_each", bottom, phase="TRAIN", reduction_param=each)
        mean = {"operation": "MEAN", "coeff": coefficient}
        self.add("Reduction", name, blob, phase="TRAIN", reduction_param=mean, loss_weight=[1])

    def losses(self, scores: str, feed: Feed) -> None:
        """Cross-entropy, against the soft targets in training where the feed has them, and validation accuracy.

        With soft targets, an object may have several rows of scores in training.
        """
        if feed.soft_targets:
            blob = self.add("Softmax", "train_prob", scores, phase="TRAIN")
            blob = self.add("Log", "log_prob", blob, phase="TRAIN", log_param={"shift": 1e-12})
            target = "target"
            if (rows := self._phases["TRAIN"][scores][0] // feed.batch_size) > 1:
                target = self.add("Tile", "targets", target, phase="TRAIN", tile_param={"axis": 1, "tiles": rows})
                target = self.regroup("row_targets", target, feed.outputs, phase="TRAIN")
            blob = self.add("Eltwise", "terms", blob, target, phase="TRAIN", eltwise_param={"operation": "PROD"})
            self.mean_loss("loss", blob, "SUM", coefficient=-1)
            self.net.layer.add(name="unused", type="Silence", bottom=["label"], include=[{"phase": "TRAIN"}])
        self.add("SoftmaxWithLoss", "loss", scores, "label", phase="TEST" if feed.soft_targets else "")
        self.add("Accuracy", "accuracy", scores, "label", phase="TEST")

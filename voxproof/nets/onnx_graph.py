"""A deploy net and its weights as an ONNX model. It needs neither engine."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from voxproof.nets import graph, shapes
from voxproof.nets.portable import plain
from voxproof.nets.schema import Message
from voxproof.nets.weights import Weights
from voxproof.settings import require

_OPSET, _IR_VERSION = 17, 8


class Writer:
    """ONNX values are assigned once, so `values` maps each blob to the last one written under its name."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.values: dict[str, str] = {}
        self.shapes: dict[str, shapes.Shape] = {}

    def constant(self, value: Any, dtype: Any = np.float32, name: str = "") -> str:
        from onnx import numpy_helper

        name = name or f"constant {len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return self.constants[-1].name

    def node(self, operator: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        from onnx import helper

        self.nodes.append(helper.make_node(operator, inputs, [output or f"value {len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def reshape(self, value: str, dims: Sequence[int]) -> str:
        return self.node("Reshape", value, self.constant(dims, np.int64))


class _Site:
    """A layer, with its bottoms' values and shapes, its top's shape and its weights."""

    def __init__(self, out: Writer, layer: Message, blobs: Sequence[np.ndarray]) -> None:
        self.out, self.layer, self.blobs = out, layer, blobs
        self.values, self.shapes = [out.values[name] for name in layer.bottom], [out.shapes[n] for n in layer.bottom]
        traced = shapes.trace(layer, out.shapes)
        self.top = out.shapes[layer.top[0]]
        require(blobs or not (traced and traced.weights), f"there are no weights for layer {layer.name!r}")

    def apply(self, operator: str, *constants: Any, **attributes: Any) -> str:
        return self.out.node(operator, *self.values, *map(self.out.constant, constants), **attributes)


def _convolution(site: _Site) -> str:
    param, axes = site.layer.convolution_param, len(site.top) - 2
    strides, pads, dilations = (
        shapes.per_axis(param, *each, axes) for each in (("stride", 1), ("pad", 0), ("dilation", 1))
    )
    return site.apply("Conv", *site.blobs, strides=strides, pads=pads * 2, dilations=dilations, group=param.group)


def _inner_product(site: _Site) -> str:
    param = site.layer.inner_product_param
    require(param.axis == 1, f"layer {site.layer.name!r}: only axis 1 can be exported")
    rows = site.apply("Flatten", axis=1)
    return site.out.node("Gemm", rows, *map(site.out.constant, site.blobs), transB=int(not param.transpose))


def _pooling(site: _Site) -> str:
    param = site.layer.pooling_param
    require(param.pool != param.STOCHASTIC, f"layer {site.layer.name!r}: stochastic pooling cannot be exported")
    operator = "MaxPool" if param.pool == param.MAX else "AveragePool"
    if param.global_pooling:
        return site.apply(f"Global{operator}")
    kernel, strides, pads = (shapes.per_axis(param, name, 0, 2) for name in ("kernel_size", "stride", "pad"))
    require(param.pool == param.MAX or not any(pads), f"layer {site.layer.name!r}: a padded mean cannot be exported")
    # Caffe rounds the count of windows up. Padding the far side does the same, and ONNX ignores its padding.
    axes = zip(site.top[2:], site.shapes[0][2:], kernel, strides, pads, strict=True)
    far = [max((count - 1) * stride + width - side - pad, 0) for count, side, width, stride, pad in axes]
    return site.apply(operator, kernel_shape=kernel, strides=strides, pads=pads + far)


def _batch_norm(site: _Site) -> str:
    mean, variance, total = site.blobs
    factor = 1 / total.item() if total.item() else 0
    epsilon = site.layer.batch_norm_param.eps
    return site.apply("BatchNormalization", mean * 0 + 1, mean * 0, mean * factor, variance * factor, epsilon=epsilon)


def _broadcast(site: _Site, operators: Sequence[str], axis: int) -> str:
    """Scale and Bias: their operands, from a second bottom or the weights, line up with the bottom from `axis` on."""
    out, rank, result = site.out, len(site.top), site.values[0]
    operands: list[tuple[Any, shapes.Shape]] = [
        *zip(site.values[1:], site.shapes[1:], strict=True),
        *((blob, blob.shape) for blob in site.blobs),
    ]
    for operator, (operand, shape) in zip(operators, operands, strict=False):
        ones = [1] * (rank - axis % rank - len(shape))
        if isinstance(operand, str):
            lined_up = out.reshape(operand, [0] * len(shape) + ones)
        else:
            lined_up = out.constant(operand.reshape(*shape, *ones))
        result = out.node(operator, result, lined_up)
    return result


def _scaled_and_shifted(site: _Site, param: Message) -> str:
    return site.out.node("Add", site.apply("Mul", param.scale), site.out.constant(param.shift))


def _power(site: _Site) -> str:
    param, out = site.layer.power_param, site.out
    result = _scaled_and_shifted(site, param)
    return result if param.power == 1 else out.node("Pow", result, out.constant(param.power))


def _log(site: _Site) -> str:
    param = site.layer.log_param
    require(param.base == -1, f"layer {site.layer.name!r}: only the natural logarithm can be exported")
    return site.out.node("Log", _scaled_and_shifted(site, param))


def _eltwise(site: _Site) -> str:
    param, out = site.layer.eltwise_param, site.out
    scaled = [out.node("Mul", value, out.constant(c)) for value, c in zip(site.values, param.coeff, strict=False)]
    result, *others = scaled or site.values
    for other in others:
        result = out.node({param.PROD: "Mul", param.SUM: "Add", param.MAX: "Max"}[param.operation], result, other)
    return result


def _tile(site: _Site) -> str:
    repeats = [after // before for after, before in zip(site.top, site.shapes[0], strict=True)]
    return site.out.node("Tile", site.values[0], site.out.constant(repeats, np.int64))


def _dummy_data(site: _Site) -> str:
    fillers = site.layer.dummy_data_param.data_filler
    require(
        all(each.type == "constant" for each in fillers), f"layer {site.layer.name!r}: only constants can be exported"
    )
    return site.out.constant(np.full(site.top, fillers[0].value if fillers else 0))


def _reshape(site: _Site) -> str:
    return site.out.reshape(site.values[0], (-1, *site.top[1:]))


def _reduction(site: _Site) -> str:
    param, out = site.layer.reduction_param, site.out
    operators = {param.SUM: "ReduceSum", param.ASUM: "ReduceL1", param.SUMSQ: "ReduceSumSquare"}
    axes, operator = list(range(len(site.top), len(site.shapes[0]))), operators.get(param.operation, "ReduceMean")
    if operator == "ReduceSum":  # In this opset it alone takes its axes as an input.
        reduced = out.node(operator, site.values[0], out.constant(axes, np.int64), keepdims=0)
    else:
        reduced = site.apply(operator, axes=axes, keepdims=0)
    return out.node("Mul", reduced, out.constant(param.coeff))


def _slices(out: Writer, layer: Message) -> list[str]:
    shapes.trace(layer, out.shapes)
    axis, whole = layer.slice_param.axis, out.values[layer.bottom[0]]
    cuts = np.cumsum([0, *(out.shapes[top][axis] for top in layer.top)])
    return [
        out.node("Slice", whole, *(out.constant([each], np.int64) for each in (start, end, axis)))
        for start, end in pairwise(cuts)
    ]


def _relu(site: _Site) -> str:
    slope = site.layer.relu_param.negative_slope
    return site.apply("LeakyRelu", alpha=slope) if slope else site.apply("Relu")


_LAYERS: dict[str, Callable[[_Site], str]] = {
    "AbsVal": lambda site: site.apply("Abs"),
    "BatchNorm": _batch_norm,
    "Bias": lambda site: _broadcast(site, ["Add"], site.layer.bias_param.axis),
    "Concat": lambda site: site.apply("Concat", axis=site.layer.concat_param.axis),
    "Convolution": _convolution,
    "Dropout": lambda site: site.values[0],
    "DummyData": _dummy_data,
    "Eltwise": _eltwise,
    "Flatten": _reshape,
    "InnerProduct": _inner_product,
    "Log": _log,
    "Pooling": _pooling,
    "Power": _power,
    "ReLU": _relu,
    "Reduction": _reduction,
    "Reshape": _reshape,
    "Scale": lambda site: _broadcast(site, ["Mul", "Add"], site.layer.scale_param.axis),
    "Sigmoid": lambda site: site.apply("Sigmoid"),
    "Softmax": lambda site: site.apply("Softmax", axis=site.layer.softmax_param.axis),
    "TanH": lambda site: site.apply("Tanh"),
    "Tile": _tile,
}


def write_net(out: Writer, deploy: Message, weights: Weights, inputs: Sequence[str]) -> dict[str, shapes.Shape]:
    """Add the net's layers, fed by the values `inputs`. Returns each output's shape, by its name."""
    for layer in plain(deploy).layer:
        if layer.type == "Input":
            shapes.trace(layer, out.shapes)
            out.values |= dict(zip(layer.top, inputs, strict=True))
        elif layer.type == "Slice":
            out.values |= dict(zip(layer.top, _slices(out, layer), strict=True))
        elif layer.type != "Silence":
            exportable = layer.type in _LAYERS and len(layer.top) == 1
            require(exportable, f"layer {layer.name!r}: this {layer.type} layer cannot be exported to ONNX")
            out.values[layer.top[0]] = _LAYERS[layer.type](_Site(out, layer, weights.get(layer.name, ())))
    for name in graph.output_names(deploy):
        out.node("Flatten", out.values[name], output=name, axis=1)
    return {name: out.shapes[name][:2] for name in graph.output_names(deploy)}


def serialised(
    out: Writer, name: str, inputs: Mapping[str, Sequence[Any]], outputs: Mapping[str, Sequence[Any]]
) -> bytes:
    """The model, with float32 inputs and outputs of these shapes."""
    from onnx import TensorProto, helper

    first, last = (
        [helper.make_tensor_value_info(k, TensorProto.FLOAT, v) for k, v in each.items()] for each in (inputs, outputs)
    )
    body, opsets = (
        helper.make_graph(out.nodes, name or "net", first, last, out.constants),
        [helper.make_opsetid("", _OPSET)],
    )
    model = helper.make_model(body, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="voxproof")
    return model.SerializeToString()


def to_onnx(deploy: Message, weights: Weights) -> bytes:
    """The model takes any batch size. A layer type with no counterpart here is refused by name."""
    out, names = Writer(), graph.input_names(deploy)
    outputs = write_net(out, deploy, weights, names)
    ends = (
        {name: ["batch", *out.shapes[name][1:]] for name in names},
        {k: ["batch", v[1]] for k, v in outputs.items()},
    )
    return serialised(out, deploy.name, *ends)

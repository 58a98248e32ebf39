"""The shapes of a net's blobs and weights, worked out without an engine."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from voxproof.nets.schema import Message

type Shape = tuple[int, ...]


class LayerShapes(NamedTuple):
    tops: Sequence[Shape]
    weights: Sequence[Shape] = ()


def per_axis(param: Message, name: str, default: int, axes: int) -> list[int]:
    """A kernel size, stride or padding for each spatial axis, in whichever of Caffe's spellings it is given."""
    stem = name.removesuffix("_size")
    if name != "dilation" and (param.HasField(f"{stem}_h") or param.HasField(f"{stem}_w")):
        return [getattr(param, f"{stem}_h"), getattr(param, f"{stem}_w")]
    given = getattr(param, name)
    values = [given] if isinstance(given, int) else list(given) or [default]
    return values * axes if len(values) == 1 else values


def _window(layer: Message, bottom: Shape) -> tuple[list[int], Shape]:
    param, sides = layer.convolution_param, bottom[2:]
    kernel, stride, pad, dilation = (
        per_axis(param, name, default, len(sides))
        for name, default in (("kernel_size", 1), ("stride", 1), ("pad", 0), ("dilation", 1))
    )
    axes = zip(sides, kernel, stride, pad, dilation, strict=True)
    return kernel, tuple((side + 2 * p - d * (k - 1) - 1) // s + 1 for side, k, s, p, d in axes)


def _convolution(layer: Message, bottoms: list[Shape]) -> LayerShapes:
    param, (batch, channels, *_) = layer.convolution_param, bottoms[0]
    kernel, sides = _window(layer, bottoms[0])
    weight = (param.num_output, channels // param.group, *kernel)
    return LayerShapes([(batch, param.num_output, *sides)] * len(bottoms), [weight])


def _im2col(layer: Message, bottoms: list[Shape]) -> LayerShapes:
    kernel, sides = _window(layer, bottoms[0])
    return LayerShapes([(bottoms[0][0], bottoms[0][1] * math.prod(kernel), *sides)])


def _pooling(layer: Message, bottoms: list[Shape]) -> LayerShapes:
    param = layer.pooling_param
    if param.global_pooling:
        return LayerShapes([(*bottoms[0][:2], 1, 1)])
    sides = []
    windows = [per_axis(param, name, 0, 2) for name in ("kernel_size", "stride", "pad")]
    for side, kernel, stride, pad in zip((*bottoms[0], 1, 1)[2:4], *windows, strict=True):
        count = math.ceil((side + 2 * pad - kernel) / stride) + 1
        sides.append(count - (any(windows[2]) and (count - 1) * stride >= side + pad))
    return LayerShapes([(*bottoms[0][:2], *sides)])


def _inner_product(layer: Message, bottoms: list[Shape]) -> LayerShapes:
    param = layer.inner_product_param
    weight = (param.num_output, math.prod(bottoms[0][param.axis :]))
    return LayerShapes([(*bottoms[0][: param.axis], param.num_output)], [weight])


def reshaped_axes(param: Message, bottom: Shape) -> tuple[int, int]:
    """The first axis that a Reshape replaces, and the one after the last."""
    start = param.axis if param.axis >= 0 else len(bottom) + param.axis + 1
    return start, len(bottom) if param.num_axes < 0 else start + param.num_axes


def _reshape(layer: Message, bottoms: list[Shape]) -> LayerShapes:
    param, bottom = layer.reshape_param, bottoms[0]
    start, end = reshaped_axes(param, bottom)
    shape = [*bottom[:start], *(dim or bottom[start + i] for i, dim in enumerate(param.shape.dim)), *bottom[end:]]
    return LayerShapes([tuple(math.prod(bottom) // -math.prod(shape) if dim < 0 else dim for dim in shape)])


def _flatten(layer: Message, bottoms: list[Shape]) -> LayerShapes:
    param, bottom = layer.flatten_param, bottoms[0]
    start, end = param.axis % len(bottom), param.end_axis % len(bottom) + 1
    return LayerShapes([(*bottom[:start], math.prod(bottom[start:end]), *bottom[end:])])


def resized(shape: Shape, axis: int, length: int) -> Shape:
    axis %= len(shape)
    return (*shape[:axis], length, *shape[axis + 1 :])


def _concat(layer: Message, bottoms: list[Shape]) -> LayerShapes:
    axis = layer.concat_param.axis
    return LayerShapes([resized(bottoms[0], axis, sum(bottom[axis] for bottom in bottoms))])


def _slice(layer: Message, bottoms: list[Shape]) -> LayerShapes:
    axis = layer.slice_param.axis
    length = bottoms[0][axis]
    cuts = [0, *(layer.slice_param.slice_point or range(length // len(layer.top), length, length // len(layer.top)))]
    return LayerShapes([resized(bottoms[0], axis, b - a) for a, b in zip(cuts, [*cuts[1:], length], strict=True)])


def _tile(layer: Message, bottoms: list[Shape]) -> LayerShapes:
    param = layer.tile_param
    return LayerShapes([resized(bottoms[0], param.axis, bottoms[0][param.axis] * param.tiles)])


def _like_bottom(layer: Message, bottoms: list[Shape]) -> LayerShapes:
    return LayerShapes([bottoms[0]] * len(layer.top))


def _scalar(layer: Message, _: list[Shape]) -> LayerShapes:
    return LayerShapes([()] * len(layer.top))


_SAME_SHAPE = """AbsVal BatchNorm Bias BNLL Clip Dropout ELU Eltwise Exp Log LRN MVN Power PReLU ReLU Scale Sigmoid
    Silence Softmax Split Swish TanH Threshold"""
RULES: dict[str, Callable[[Message, list[Shape]], LayerShapes]] = {
    "Input": lambda layer, _: LayerShapes([tuple(shape.dim) for shape in layer.input_param.shape]),
    "DummyData": lambda layer, _: LayerShapes([tuple(shape.dim) for shape in layer.dummy_data_param.shape]),
    "Reduction": lambda layer, bottoms: LayerShapes([bottoms[0][: layer.reduction_param.axis]]),
    "Convolution": _convolution,
    "Im2col": _im2col,
    "Pooling": _pooling,
    "InnerProduct": _inner_product,
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Concat": _concat,
    "Slice": _slice,
    "Tile": _tile,
    **dict.fromkeys(_SAME_SHAPE.split(), _like_bottom),
    **dict.fromkeys(("Accuracy", "EuclideanLoss", "SoftmaxWithLoss"), _scalar),
}


def trace(layer: Message, blobs: dict[str, Shape]) -> LayerShapes | None:
    """Add a layer's tops to `blobs`. None where its type, or that of a layer before it, has no rule here.

    The weights leave out biases and other per-channel vectors.
    """
    if layer.type not in RULES or not all(name in blobs for name in layer.bottom):
        for name in layer.top:
            blobs.pop(name, None)
        return None
    shapes = RULES[layer.type](layer, [blobs[name] for name in layer.bottom])
    blobs.update(zip(layer.top, shapes.tops, strict=False))
    return shapes


def count_weights(net: Message) -> int:
    """The matrices and kernels alone, as far as they can be traced, for estimates of size."""
    blobs: dict[str, Shape] = {}
    traced = [trace(layer, blobs) for layer in net.layer]
    return sum(math.prod(weight) for shapes in traced if shapes for weight in shapes.weights)


def count_parameters(net: Message) -> int | None:
    """The weights, biases and scales of a net with Input layers. Shared ones count once, and statistics never.

    It is None if a layer's type has no rule here.
    """
    blobs: dict[str, Shape] = {}
    sizes: dict[object, int] = {}
    for position, layer in enumerate(net.layer):
        bottoms = [blobs.get(name, ()) for name in layer.bottom]
        if (traced := trace(layer, blobs)) is None:
            return None
        counts = []
        if traced.weights:
            param = layer.convolution_param if layer.type == "Convolution" else layer.inner_product_param
            counts = [math.prod(traced.weights[0]), *[param.num_output] * param.bias_term]
        elif layer.type in ("Scale", "Bias", "PReLU"):
            param = layer.bias_param if layer.type == "Bias" else layer.scale_param
            size = math.prod(bottoms[0][param.axis :][: param.num_axes if param.num_axes >= 0 else None])
            counts = [size] if len(bottoms) == 1 else []
            counts += [size if counts else math.prod(bottoms[1])] * layer.scale_param.bias_term
        for number, count in enumerate(counts):
            spec = layer.param[number].name if number < len(layer.param) else ""
            sizes[spec or (position, number)] = count
    return sum(sizes.values())

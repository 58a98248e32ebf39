"""The table of layer types. A new layer is one function from a `Site` to an `Op`, and one row here."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field

import torch

from voxproof.engines.torch.layers import affine, elementwise, scoring, shaping, spatial
from voxproof.engines.torch.layers.base import Op, Site

_NONE, _ONE, _TWO, _ONE_OR_TWO = range(1), range(1, 2), range(2, 3), range(1, 3)
_SOME, _SEVERAL = range(1, sys.maxsize), range(2, sys.maxsize)


@dataclass(frozen=True)
class LayerType:
    """`fields` names, for each parameter message, the fields that `prepare` honours; the rest are refused."""

    prepare: Callable[[Site], Op]
    fields: dict[str, str] = field(default_factory=dict)
    bottoms: range = _ONE
    tops: range = _ONE
    loss_weight: float = 0.0


# `engine`, `force_nd_im2col` and `stable_prod_grad` choose between ways to compute the same values.
_WINDOW = "kernel_size kernel_h kernel_w stride stride_h stride_w pad pad_h pad_w engine"
_PATCHES = f"{_WINDOW} dilation force_nd_im2col"
_LEARNED = "num_output bias_term weight_filler bias_filler"

INPUT = "Input"  # its tops are the net's inputs, so it has nothing to prepare
LAYER_TYPES = {
    "AbsVal": LayerType(elementwise.applying(torch.abs)),
    "Accuracy": LayerType(scoring.accuracy, {"accuracy_param": "top_k axis ignore_label"}, _TWO),
    "BatchNorm": LayerType(affine.batch_norm, {"batch_norm_param": "use_global_stats moving_average_fraction eps"}),
    "Bias": LayerType(affine.bias, {"bias_param": "axis num_axes filler"}, _ONE_OR_TWO),
    "Concat": LayerType(shaping.concat, {"concat_param": "axis concat_dim"}, _SOME),
    "Convolution": LayerType(spatial.convolution, {"convolution_param": f"{_PATCHES} {_LEARNED} group"}),
    "Dropout": LayerType(elementwise.dropout, {"dropout_param": "dropout_ratio"}),
    "DummyData": LayerType(shaping.dummy_data, {"dummy_data_param": "shape data_filler"}, _NONE, _SOME),
    "Eltwise": LayerType(elementwise.eltwise, {"eltwise_param": "operation coeff stable_prod_grad"}, _SEVERAL),
    "EuclideanLoss": LayerType(scoring.euclidean_loss, bottoms=_TWO, loss_weight=1.0),
    "Exp": LayerType(elementwise.exp, {"exp_param": "base scale shift"}),
    "Flatten": LayerType(shaping.flatten, {"flatten_param": "axis end_axis"}),
    "Im2col": LayerType(spatial.im2col, {"convolution_param": _PATCHES}),
    "InnerProduct": LayerType(affine.inner_product, {"inner_product_param": f"{_LEARNED} axis transpose"}),
    INPUT: LayerType(lambda site: Op(tuple, []), {"input_param": "shape"}, _NONE, _SOME),
    "Log": LayerType(elementwise.log, {"log_param": "base scale shift"}),
    "Pooling": LayerType(spatial.pooling, {"pooling_param": f"{_WINDOW} pool global_pooling"}),
    "Power": LayerType(elementwise.power, {"power_param": "power scale shift"}),
    "ReLU": LayerType(elementwise.relu, {"relu_param": "negative_slope engine"}),
    "Reduction": LayerType(scoring.reduction, {"reduction_param": "operation axis coeff"}),
    "Reshape": LayerType(shaping.reshape, {"reshape_param": "shape axis num_axes"}),
    "Scale": LayerType(affine.scale, {"scale_param": "axis num_axes filler bias_term bias_filler"}, _ONE_OR_TWO),
    "Sigmoid": LayerType(elementwise.applying(torch.sigmoid)),
    "Silence": LayerType(shaping.silence, bottoms=_SOME, tops=_NONE),
    "Slice": LayerType(shaping.slice_, {"slice_param": "axis slice_dim slice_point"}, tops=_SOME),
    "Softmax": LayerType(scoring.softmax, {"softmax_param": "axis engine"}),
    "SoftmaxWithLoss": LayerType(
        scoring.softmax_with_loss,
        {"softmax_param": "axis engine", "loss_param": "ignore_label normalization normalize"},
        _TWO,
        loss_weight=1.0,
    ),
    "Split": LayerType(shaping.split, tops=_SOME),
    "TanH": LayerType(elementwise.applying(torch.tanh)),
    "Tile": LayerType(shaping.tile, {"tile_param": "axis tiles"}),
}

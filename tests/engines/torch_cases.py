"""Small nets that each exercise one layer or one fast path. Each ends in the blob `y`."""

from engines.comparison import inputs_layer, layer, net_of, random_batch

from voxproof.engines.torch.net import Net

LINE, IMAGE, VOLUME, ROWS = (2, 4, 9), (2, 4, 7, 8), (2, 2, 5, 6, 7), (5, 3)


def conv(bottom, top, settings):
    return layer("Convolution", bottom, top, f"convolution_param {{ {settings} }}")


def pool(bottom, top, settings):
    return layer("Pooling", bottom, top, f"pooling_param {{ {settings} }}")


def reshape(bottom, top, *dims):
    return layer("Reshape", bottom, top, f"reshape_param {{ shape {{ dim: {list(dims)} }} }}")


def relu(blob):
    return layer("ReLU", blob, blob, name=f"{blob}_relu")


def normalised(blob, bias="true"):
    norm = layer("BatchNorm", blob, blob, "batch_norm_param { moving_average_fraction: 0.9 }", name=f"{blob}_bn")
    return norm + layer("Scale", blob, blob, f"scale_param {{ bias_term: {bias} }}", name=f"{blob}_scale")


def volume_pool(bottom, channels, side, kernel=2):
    half = -((kernel - side) // 2) + 1
    return (
        reshape(bottom, "planes", 0, -1, side, side)
        + pool("planes", "hw", f"kernel_size: {kernel} stride: 2")
        + reshape("hw", "columns", 0, channels, side, -1)
        + pool("columns", "d", f"kernel_h: {kernel} kernel_w: 1 stride_h: 2 stride_w: 1")
        + reshape("d", "y", 0, channels, half, half, half)
    )


def _single(kind, field, *variants):
    """Each variant is the bottoms' shapes, then the settings."""
    cases = {}
    for *shapes, settings in variants:
        named = dict(zip("abc", shapes, strict=False))
        if kind in ("Accuracy", "SoftmaxWithLoss"):
            named["label"] = named.pop("b")
        text = layer(kind, " ".join(named), "y", f"{field} {{ {settings} }}" if field else settings)
        cases[f"{kind} {shapes} {settings}"] = (named, text)
    return cases


_POSITIVE = layer("Exp", "a", "positive")
_SHARING = 'inner_product_param { num_output: 3 } param { name: "w" lr_mult: 2 }'
_CONSTANTS = "shape { dim: [5, 3] } shape { dim: 3 } data_filler { value: 2 } data_filler { value: -1 }"

# fmt: off
LAYERS = {
    **_single(
        "Convolution", "convolution_param",
        (LINE, "num_output: 3 kernel_size: 3 stride: 2 pad: 1"),
        (IMAGE, "num_output: 6 kernel_size: 3 group: 2 dilation: 2 pad: 1"),
        (IMAGE, "num_output: 3 kernel_h: 2 kernel_w: 3 stride_h: 2 stride_w: 1 pad_w: 2 bias_term: false"),
        ((3, 1, 6, 1), "num_output: 4 kernel_size: [3, 1]"),
        (VOLUME, "num_output: 4 kernel_size: [2, 3, 3] stride: [1, 2, 2] pad: [0, 1, 2] engine: CAFFE"),
        ((2, 1, 5, 5, 5), "num_output: 4 kernel_size: 3 force_nd_im2col: true"),
    ),
    **_single(
        "Im2col", "convolution_param",
        ((2, 1, 3, 5), "kernel_h: 1 kernel_w: 5"), ((2, 3, 4, 6), "kernel_size: 2 stride: 2"),
        (IMAGE, "kernel_size: 3 stride: 2 pad: 1 dilation: [1, 2]"), (VOLUME, "kernel_size: 2"),
    ),
    **_single(
        "Pooling", "pooling_param",
        *((IMAGE, f"pool: {method} {window}") for method in ("MAX", "AVE") for window in (
            "kernel_size: 2 stride: 2", "kernel_size: 3 stride: 2 pad: 1", "kernel_size: 2 stride: 2 pad: 1",
            "kernel_size: 3 stride: 3 pad: 2", "kernel_h: 8 kernel_w: 2 stride_h: 3 stride_w: 1",
            "kernel_size: 3 stride: 2 pad_h: 1 pad_w: 0", "global_pooling: true",
        )),
    ),
    **_single(
        "InnerProduct", "inner_product_param",
        (IMAGE, "num_output: 5"), (IMAGE, "num_output: 5 axis: -2 transpose: true"),
        (ROWS, "num_output: 2 bias_term: false"),
    ),
    **_single(
        "BatchNorm", "batch_norm_param",
        (IMAGE, ""), (VOLUME, "moving_average_fraction: 0.9 eps: 0.01"), (ROWS, ""),
        (IMAGE, "use_global_stats: true"), (IMAGE, "use_global_stats: false"),
    ),
    **_single(
        "Scale", "scale_param",
        (VOLUME, "bias_term: true"), (IMAGE, "axis: 2 num_axes: -1"), (IMAGE, "num_axes: 0 bias_term: true"),
        (IMAGE, (2, 4), "axis: 0"), (IMAGE, (7,), "axis: -2 bias_term: true"),
    ),
    **_single("Bias", "bias_param", (IMAGE, ""), (IMAGE, "num_axes: 2"), (IMAGE, (4, 7), "")),
    **_single("ReLU", "relu_param", (IMAGE, ""), (IMAGE, "negative_slope: 0.1")),
    **_single("Sigmoid", "", (IMAGE, "")),
    **_single("TanH", "", (IMAGE, "")),
    **_single("AbsVal", "", (IMAGE, "")),
    **_single("Dropout", "dropout_param", (IMAGE, "dropout_ratio: 0")),
    **_single("Power", "power_param", (ROWS, ""), (ROWS, "scale: 2 shift: -1"), (ROWS, "power: 2 scale: 0.5 shift: 1")),
    **_single("Exp", "exp_param", (ROWS, ""), (ROWS, "base: 2 scale: 0.5 shift: 1")),
    **_single(
        "Eltwise", "eltwise_param",
        (ROWS, ROWS, ""), (ROWS, ROWS, ROWS, "coeff: [1, -2, 0.5]"), (ROWS, ROWS, ROWS, "operation: PROD"),
        (ROWS, ROWS, ROWS, "operation: MAX"),
    ),
    **_single("Concat", "concat_param", (ROWS, (5, 2), ""), (ROWS, ROWS, "concat_dim: 0"), (LINE, LINE, "axis: -1")),
    **_single(
        "Reshape", "reshape_param",
        (IMAGE, "shape { dim: [0, -1, 4] }"), (IMAGE, "shape { dim: [2, 2] } axis: 1 num_axes: 1"),
        (IMAGE, "shape { dim: 1 } axis: -1 num_axes: 0"), (IMAGE, "shape { dim: [0, 2, -1] } axis: -3"),
    ),
    **_single("Flatten", "flatten_param", (IMAGE, ""), (IMAGE, "axis: 0 end_axis: -2")),
    **_single("Tile", "tile_param", (IMAGE, "tiles: 3"), (IMAGE, "axis: -1 tiles: 2")),
    **_single(
        "Reduction", "reduction_param",
        (IMAGE, ""), (IMAGE, "operation: ASUM axis: 1"), (IMAGE, "operation: SUMSQ axis: -1 coeff: 0.5"),
        (IMAGE, "operation: MEAN axis: 2"),
    ),
    **_single("Softmax", "softmax_param", (IMAGE, ""), (IMAGE, "axis: -1")),
    **_single(
        "SoftmaxWithLoss", "loss_param",
        (ROWS, (5,), ""), (LINE, (2, 9), "ignore_label: 1"), (LINE, (2, 9), "normalize: false"),
        *((LINE, (2, 9), f"ignore_label: 2 normalization: {mode}") for mode in ("FULL", "BATCH_SIZE", "NONE")),
    ),
    **_single("EuclideanLoss", "", (LINE, (2, 36), "loss_weight: 0.3")),
    **_single("Accuracy", "accuracy_param", ((40, 3), (40,), ""), (LINE, (2, 9), "top_k: 2 ignore_label: 0")),
    "Accuracy with ties": ({"a": (60, 3), "label": (60,)}, relu("a") + layer("Accuracy", "a label", "y")),
    "SoftmaxWithLoss past its cap": (
        {"a": ROWS, "label": (5,)},
        layer("Power", "a", "huge", "power_param { scale: 300 }") + layer("SoftmaxWithLoss", "huge label", "y"),
    ),
    "Eltwise MAX with ties": (
        {"a": ROWS},
        layer("Bias", "a", "b") + layer("Eltwise", "a b", "gap", "eltwise_param { coeff: [1, -1] }")
        + layer("Power", "a", "negative", "power_param { scale: -1 }") + layer("AbsVal", "a", "size")
        + layer("Eltwise", "gap size negative", "y", "eltwise_param { operation: MAX }"),
    ),
    "Log": ({"a": ROWS}, _POSITIVE + layer("Log", "positive", "y")),
    "Log in base 10": (
        {"a": ROWS}, _POSITIVE + layer("Log", "positive", "y", "log_param { base: 10 scale: 2 shift: 1 }"),
    ),
    "Power below 0": ({"a": ROWS}, _POSITIVE + layer("Power", "positive", "y", "power_param { power: -0.5 }")),
    "Slice and Silence": (
        {"a": IMAGE},
        layer("Slice", "a", "p y q", "slice_param { axis: 2 slice_point: [1, 4] }")
        + layer("Silence", "p q", "", name="quiet"),
    ),
    "Slice evenly": ({"a": IMAGE}, layer("Slice", "a", "p q") + layer("Concat", "q p", "y")),
    "Split": ({"a": ROWS}, layer("Split", "a", "p q") + layer("Scale", "p q", "y", "scale_param { axis: 0 }")),
    "DummyData": (
        {"a": ROWS},
        layer("DummyData", "", "p q", f"dummy_data_param {{ {_CONSTANTS} }}")
        + layer("Eltwise", "a p", "sum") + layer("Scale", "sum q", "y"),
    ),
    "loss_weight on an inner top": ({"a": ROWS}, layer("TanH", "a", "p", "loss_weight: 0.7") + layer("Exp", "p", "y")),
    "propagate_down": ({"a": ROWS, "b": ROWS}, layer("Eltwise", "a b", "y", "propagate_down: [false, true]")),
    "shared weights": (
        {"a": ROWS}, layer("InnerProduct", "a", "p", _SHARING) + layer("InnerProduct", "p", "y", _SHARING),
    ),
    "frozen weights": (
        {"a": ROWS}, layer("InnerProduct", "a", "y", "inner_product_param { num_output: 2 } param { lr_mult: 0 }"),
    ),
    "include and exclude": (
        {"a": ROWS},
        layer("TanH", "a", "y", "include { phase: TRAIN }") + layer("Exp", "a", "y", "exclude { phase: TRAIN }")
        + layer("ReLU", "y", "y", 'include { stage: "other" }', name="never"),
    ),
}

_PRODUCT = (
    layer("Tile", "a", "tiled", "tile_param { tiles: 4 }")
    + layer("Scale", "tiled b", "terms", "scale_param { axis: 0 }")
)
_POINTWISE = conv("a", "c", "num_output: 8 kernel_size: 1") + normalised("c") + relu("c")

# Each has the fast path that it must take in phase TRAIN and in phase TEST.
CHAINS = {
    **{
        f"convolution, ReLU and pool at {side}": (
            "convolution_kernel", "convolution_kernel", {"a": (2, 48, side, side)},
            conv("a", "c", "num_output: 64 kernel_size: 5") + relu("c") + pool("c", "y", "kernel_size: 2 stride: 2"),
        )
        for side in (12, 13)
    },
    "convolution, ReLU and pool in 3D": (
        "convolution_kernel", "convolution_kernel", {"a": (2, 16, 9, 9, 9)},
        conv("a", "c", "num_output: 64 kernel_size: 5 bias_term: false") + relu("c") + volume_pool("c", 64, 5),
    ),
    "3D pool": ("volume_pooling", "volume_pooling", {"a": (2, 3, 5, 5, 5)}, volume_pool("a", 3, 5)),
    "overlapping 3D pool with ties": (
        "volume_pooling", "volume_pooling", {"a": (2, 3, 6, 6, 6)},
        layer("Power", "a", "steep", "power_param { scale: 30 }") + layer("TanH", "steep", "flat")
        + layer("Scale", "flat", "scaled") + volume_pool("scaled", 3, 6, kernel=3),
    ),
    "convolution and BatchNorm": (
        "scaled_normalisation", "folded_normalisation", {"a": VOLUME},
        conv("a", "y", "num_output: 4 kernel_size: 3 stride: 2 pad: 1") + normalised("y") + relu("y"),
    ),
    "inner product and BatchNorm": (
        "scaled_normalisation", "folded_normalisation", {"a": (6, 4)},
        layer("InnerProduct", "a", "y", "inner_product_param { num_output: 3 bias_term: false }")
        + normalised("y", bias="false"),
    ),
    "maximum over points": (
        "pointwise_maximum", "pointwise_maximum", {"a": (3, 5, 1, 64)},
        _POINTWISE + pool("c", "y", "global_pooling: true"),
    ),
    "matrix product": (
        "matrix_product", "matrix_product", {"a": (2, 1, 3, 5), "b": (2, 4, 3)},
        _PRODUCT + pool("terms", "mean", "pool: AVE kernel_h: 3 kernel_w: 1")
        + layer("Power", "mean", "y", "power_param { scale: 3 }"),
    ),
    "matrix product through a Reshape": (
        "matrix_product", "matrix_product", {"a": (2, 3, 5), "b": (2, 12)},
        _PRODUCT + reshape("terms", "rows", 0, 4, 3, 5) + pool("rows", "y", "pool: AVE kernel_h: 3 kernel_w: 1"),
    ),
    "large inner product": (
        "large_inner_product", "large_inner_product", {"a": (3, 9, 10, 10)},
        layer("InnerProduct", "a", "y", "inner_product_param { num_output: 301 }"),
    ),
    "a second reader of an inner blob": (
        "scaled_normalisation", "folded_normalisation", {"a": (3, 5, 1, 64)},
        _POINTWISE + pool("c", "peak", "global_pooling: true") + pool("c", "mean", "pool: AVE global_pooling: true")
        + layer("Concat", "peak mean", "y"),
    ),
}
# fmt: on


def differentiable(shapes, text):
    """The case as a net with a loss. Each bottom is an input plus weights, so their gradient is the bottom's."""
    free = [name for name in shapes if name != "label"]
    inputs = {f"{name}_input" if name in free else name: shape for name, shape in shapes.items()}
    whole = "bias_param { axis: 0 num_axes: -1 }"
    body = "".join(layer("Bias", f"{name}_input", name, whole) for name in free) + text
    probe = Net(net_of(inputs_layer(**inputs), body), "TEST")
    top = probe.infer(random_batch(probe), "y").shape
    if "Accuracy" in text:  # it has no gradient
        return net_of(inputs_layer(**inputs), body, layer("Reduction", "a", "loss", "loss_weight: 1"))
    if not top:
        return net_of(
            inputs_layer(**inputs), body, layer("Power", "y", "loss", "loss_weight: 1") * ("Loss" not in text)
        )
    loss = layer("Eltwise", "y pull", "loss", "eltwise_param { operation: PROD } loss_weight: 1")
    return net_of(inputs_layer(**inputs, pull=top), body, loss)

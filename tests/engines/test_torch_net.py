"""Weights, fillers, inference, dropout and refusals."""

import numpy as np
import pytest
from engines.comparison import (
    assert_close,
    flat,
    inputs_layer,
    layer,
    net_of,
    paper_net,
    random_batch,
    random_weights,
    solver_of,
)
from engines.torch_cases import conv, normalised, pool, reshape

from voxproof.engines.torch.net import Net
from voxproof.engines.torch.parameters import FILLERS
from voxproof.engines.torch.solver import Solver
from voxproof.engines.torch.support import check
from voxproof.errors import VoxproofError
from voxproof.nets.weights import read_weights, write_weights

_SHARING = 'inner_product_param { num_output: 3 } param { name: "w" }'
IMAGES = inputs_layer(a=(4, 2, 6, 6), label=(4,))
CLASSIFIER = net_of(
    IMAGES,
    conv("a", "c", 'num_output: 3 kernel_size: 3 weight_filler { type: "xavier" }') + normalised("c"),
    pool("c", "p", "global_pooling: true"),
    layer("InnerProduct", "p", "first", _SHARING),
    layer("InnerProduct", "first", "scores", _SHARING),
    layer("SoftmaxWithLoss", "scores label", "loss"),
)
FILLER_SETTINGS = {
    "constant": ["value: 0.3"],
    "gaussian": ["mean: 1 std: 0.5", "sparse: 20"],
    "msra": ["", "variance_norm: FAN_OUT"],
    "positive_unitball": [""],
    "uniform": ["min: -1 max: 3"],
    "xavier": ["", "variance_norm: AVERAGE"],
}


@pytest.mark.parametrize("filler", [f'type: "{kind}" {more}' for kind in FILLERS for more in FILLER_SETTINGS[kind]])
def test_a_filler_has_caffes_distribution(real_caffe, tmp_path, filler):
    param = net_of(
        inputs_layer(a=(1, 400, 3, 3)), conv("a", "y", f"num_output: 100 kernel_size: 3 weight_filler {{ {filler} }}")
    )
    theirs = real_caffe("differentiate", tmp_path, param, {}, phase="TEST")["weights"]["y/0"]
    ours, levels = Net(param, "TEST").weights()["y"][0], [0.02, 0.05, 0.3, 0.5, 0.7, 0.95, 0.98]
    np.testing.assert_allclose(np.quantile(ours, levels), np.quantile(theirs, levels), atol=0.1 * theirs.std() + 1e-7)


def test_the_seed_decides_the_first_weights():
    first, again, other = (Net(CLASSIFIER, "TRAIN", seed=seed).weights() for seed in (1, 1, 2))
    np.testing.assert_equal(first, again)
    assert not np.array_equal(first["c"][0], other["c"][0])
    np.testing.assert_equal(first["c_scale"], [np.ones(3), np.zeros(3)])


@pytest.mark.parametrize("suffix", ["caffemodel", "caffemodel.h5"])
def test_weights_go_both_ways(real_caffe, tmp_path, suffix):
    net = Net(CLASSIFIER, "TEST", weights=random_weights(CLASSIFIER, "TEST"))
    batch, files = random_batch(net), {"weights": f"ours.{suffix}", "save": [f"theirs.{suffix}"]}
    write_weights(tmp_path / f"ours.{suffix}", net.weights())
    theirs = real_caffe("differentiate", tmp_path, CLASSIFIER, batch, phase="TEST", **files)
    np.testing.assert_equal(theirs["weights"], flat(net.weights()))
    back = Net(CLASSIFIER, "TEST", weights=read_weights(tmp_path / f"theirs.{suffix}"))
    np.testing.assert_equal(back.weights(), net.weights())
    assert_close({"scores": back.infer(batch, "scores")}, theirs["blobs"])


def test_weights_of_four_axes_load_as_in_old_files():
    weights = random_weights(CLASSIFIER, "TEST")
    padded = {name: [np.array(blob, ndmin=4) for blob in blobs] for name, blobs in weights.items()}
    np.testing.assert_equal(*(Net(CLASSIFIER, "TEST", weights=each).weights() for each in (weights, padded)))


@pytest.mark.parametrize(
    ("scale", "message"),
    [
        ([], "the weights lack blob 0 of 'c_scale'"),
        ([np.ones(3), np.ones(4)], r"'c_scale' needs shape \(3,\) for blob 1, but the weights have \(4,\)"),
        ([np.ones(3)] * 3, "'c_scale' has 2 blobs, but got 3"),
    ],
)
def test_weights_that_do_not_fit_change_nothing(scale, message):
    net = Net(CLASSIFIER, "TEST")
    before = net.weights()
    with pytest.raises(VoxproofError, match=message):
        net.load(random_weights(CLASSIFIER, "TEST") | {"c_scale": scale})
    np.testing.assert_equal(net.weights(), before)


def test_a_sharing_net_follows_every_update():
    train = Net(CLASSIFIER, "TRAIN", weights=random_weights(CLASSIFIER, "TRAIN"))
    test, solver = Net(CLASSIFIER, "TEST", share=train), Solver(solver_of('base_lr: 0.1 lr_policy: "fixed"'), train)
    batch = random_batch(train)
    for change in (lambda: solver.step([batch]), lambda: train.load(random_weights(CLASSIFIER, "TRAIN", seed=7))):
        before = test.infer(batch, "scores")
        change()
        after = test.infer(batch, "scores")
        assert not np.allclose(before, after)
        np.testing.assert_array_equal(after, Net(CLASSIFIER, "TEST", weights=train.weights()).infer(batch, "scores"))


@pytest.mark.parametrize("name", ["adaptive-binary-32", "voxnet", "pointnet"])
def test_inference_takes_any_batch_size_and_no_labels(name):
    param = paper_net("TEST", name)
    net, scores = Net(param, "TEST", weights=random_weights(param, "TEST")), param.layer[-1].bottom[0]
    data = np.random.default_rng(0).random((7, *net.input_shapes["data"][1:]))
    singly = np.concatenate([net.infer({"data": each[None]}, scores) for each in data])
    assert_close({"scores": singly}, {"scores": net.infer({"data": data}, scores)})


@pytest.mark.parametrize(
    ("inputs", "output", "message"),
    [
        ({"a": np.zeros((4, 2, 6, 7))}, "scores", r"input 'a' has shape \(4, 2, 6, 7\)"),
        ({"a": np.zeros((0, 2, 6, 6))}, "scores", r"input 'a' has shape \(0, 2, 6, 6\)"),
        ({"a": np.zeros((4, 2, 6, 6))}, "loss", "needs the input 'label'"),
        ({}, "nothing", "no blob named 'nothing'"),
    ],
)
def test_bad_inputs_are_named(inputs, output, message):
    with pytest.raises(VoxproofError, match=message):
        Net(CLASSIFIER, "TEST").infer(inputs, output)


def test_dropout_keeps_the_mean_and_follows_its_position():
    param = net_of(inputs_layer(a=(100, 100)), layer("Dropout", "a", "y", "dropout_param { dropout_ratio: 0.25 }"))
    net, ones = Net(param, "TRAIN"), {"a": np.ones((100, 100))}

    def mask(*position):
        net.reseed(*position)
        return net.infer(ones, "y")

    np.testing.assert_allclose(np.unique(mask(1, 0, 0)), [0, 4 / 3])
    assert mask(1, 0, 0).mean() == pytest.approx(1, abs=0.02)
    positions = [(1, 0, 0), (1, 0, 0), (2, 0, 0), (1, 1, 0), (1, 0, 1)]
    assert len({mask(*position).tobytes() for position in positions}) == 4
    np.testing.assert_array_equal(Net(param, "TEST").infer(ones, "y"), ones["a"])


def test_denormals_are_left_alone_outside_the_engine():
    net = Net(CLASSIFIER, "TEST")
    net.infer(random_batch(net), "scores")
    assert np.float32(1e-30) * np.float32(1e-10) > 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (layer("LRN", "a", "y"), "layer 'y': .* layer type 'LRN'"),
        (layer("Python", "a", "y", 'python_param { module: "os" }'), "layer type 'Python'"),
        ("force_backward: true", "the net's force_backward"),
        (layer("ReLU", "a", "y", "power_param { scale: 2 }"), "ReLU layer's power_param"),
        (layer("Scale", "a", "y", "blobs { data: 1 }"), "Scale layer's blobs"),
        (layer("Im2col", "a", "y", "convolution_param { kernel_size: 1 group: 2 }"), "convolution_param.group"),
        (conv("a", "y", 'num_output: 1 kernel_size: 1 weight_filler { type: "bilinear" }'), "filler 'bilinear'"),
        (conv("a", "y", "num_output: 1 kernel_size: 1 axis: 2"), "axis"),
        (pool("a", "y", "pool: STOCHASTIC kernel_size: 2"), "STOCHASTIC"),
        (layer("SoftmaxWithLoss", "a label", "loss prob"), "SoftmaxWithLoss with 2 tops"),
        (layer("DummyData", "", "y", 'dummy_data_param { shape { } data_filler { type: "xavier" } }'), "constant"),
        (layer("BatchNorm", "a", "y", "param { lr_mult: 1 }"), "lr_mult: 0"),
        (layer("ReLU", "b", "y"), "no earlier layer makes its bottom 'b'"),
        (layer("ReLU", "a", "label"), "top 'label' is already made"),
        (conv("a", "y", "num_output: 1 kernel_size: 7"), "does not fit"),
        (conv("a", "y", "num_output: 3 kernel_size: 1 group: 2"), "group 2 must divide"),
        (pool("a", "y", "kernel_size: 1 stride: 3"), "outside the bottom"),
        (reshape("a", "y", 0, 5, -1), "cannot reshape"),
        (reshape("a", "y", -1, -1), "cannot reshape"),
        (reshape("a", "y", 0, 0, 0, 0, 0, 0), "cannot reshape"),
        (layer("Reshape", "a", "y", "reshape_param { shape { dim: -1 } num_axes: -2 }"), "cannot reshape"),
        (layer("Reshape", "a", "y", "reshape_param { shape { dim: 1 } axis: 9 }"), "from axis 9"),
        (layer("Eltwise", "a label", "y"), "differ in shape"),
        (layer("InnerProduct", "a", "p", _SHARING) + layer("InnerProduct", "p", "y", _SHARING), "the one it shares"),
    ],
)
def test_a_net_is_refused_by_name(text, message):
    with pytest.raises(VoxproofError, match=message):
        Net(net_of(IMAGES, text), "TRAIN")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('lr_policy: "cosine"', "lr_policy 'cosine'"),
        ('lr_policy: "step"', "positive stepsize"),
        ('lr_policy: "poly"', "positive max_iter"),
        ('lr_policy: "fixed" type: "Lion"', "solver type 'Lion'"),
        ('lr_policy: "fixed" regularization_type: "L3"', "regularization_type 'L3'"),
        ('lr_policy: "fixed" iter_size: 0', "iter_size"),
        ('lr_policy: "fixed" debug_info: true', "debug_info"),
    ],
)
def test_a_solver_is_refused_by_name(text, message):
    with pytest.raises(VoxproofError, match=message):
        check(CLASSIFIER, solver_of(text))


@pytest.mark.parametrize(("device", "message"), [("tpu", "unknown device"), ("cuda:99", "not available")])
def test_a_missing_device_is_named(device, message):
    with pytest.raises(VoxproofError, match=message):
        Net(CLASSIFIER, "TEST", device=device)

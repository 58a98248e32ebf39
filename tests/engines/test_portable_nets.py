"""A net made ready for Caffe's GPU builds computes what it did before, in every engine."""

import numpy as np
import pytest
from engines.comparison import assert_close, paper_net, random_batch, random_weights

from voxproof.engines.caffe.engine import CaffeEngine
from voxproof.engines.torch.net import Net
from voxproof.nets import graph
from voxproof.nets.onnx_graph import to_onnx
from voxproof.nets.portable import portable
from voxproof.nets.recipes import recipe
from voxproof.nets.weights import write_weights

NETS = ["voxnet", "robust", "pointnet", "fusion-volume", "views-nh-fc1-vlad"]


@pytest.mark.parametrize("phase", ["TRAIN", "TEST"])
@pytest.mark.parametrize("name", NETS)
def test_caffe_gives_the_same_outputs_gradients_and_statistics(real_caffe, tmp_path, name, phase):
    param = paper_net(phase, name)
    assert portable(param) != param
    write_weights(tmp_path / "w.caffemodel.h5", random_weights(param, phase))
    batch = random_batch(Net(param, phase))
    before, after = (
        real_caffe("differentiate", tmp_path, net, batch, phase=phase, weights="w.caffemodel.h5")
        for net in (param, portable(param))
    )
    assert after["blobs"]["loss"] == before["blobs"]["loss"]
    assert any(gradient.any() for gradient in before["gradients"].values())
    for group in ("gradients", "weights"):
        np.testing.assert_equal(after[group], before[group])


@pytest.mark.parametrize("name", NETS)
def test_pytorch_and_onnx_take_it_as_the_plain_net(name):
    deploy = graph.deploy(recipe(name).shrunk().net(3))
    weights = random_weights(deploy, "TEST")
    assert Net(portable(deploy), "TEST").param == Net(deploy, "TEST").param
    assert to_onnx(portable(deploy), weights) == to_onnx(deploy, weights)


def test_the_caffe_engine_predicts_for_any_batch_size(caffe, tmp_path):
    deploy = graph.deploy(recipe("robust").shrunk().net(3))
    net = Net(deploy, "TEST", weights=random_weights(deploy, "TEST"))
    write_weights(tmp_path / "w.caffemodel.h5", net.weights())
    with CaffeEngine().predictor(deploy, tmp_path / "w.caffemodel.h5") as predictor:
        for rows in (1, 9, 2):
            batch = {name: np.resize(array, (rows, *array.shape[1:])) for name, array in random_batch(net).items()}
            assert_close({"prob": predictor.predict(list(batch.values()))}, {"prob": net.infer(batch, "prob")})

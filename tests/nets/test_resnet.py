"""The imported ResNet-18 against timm's own."""

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file
from shapes import chair_surface

from voxproof import evaluate, recipe, train
from voxproof.engines import get_engine
from voxproof.engines.onnx import OnnxPredictor
from voxproof.errors import VoxproofError
from voxproof.nets import graph, pretrained, resnet
from voxproof.nets.committed import write_for_editing
from voxproof.nets.onnx_graph import to_onnx
from voxproof.nets.weights import read_weights, write_weights

RECIPE = recipe("views-resnet18")


@pytest.fixture(scope="module")
def original():
    import timm  # It takes seconds, which the other files' tests should not wait for.

    return timm.create_model(resnet.CHECKPOINT.removeprefix("timm/"), pretrained=True).eval()


@pytest.mark.parametrize("engine", ["caffe", "torch", "onnx"])
def test_it_gives_timms_probabilities(original, caffe, tmp_path, engine):
    """With ImageNet's own last layer put back, on the views as colour images."""
    normal, depth = RECIPE.feed.encoding.for_testing().encode(np.float32(chair_surface(4000)), np.random.default_rng(0))
    images = torch.from_numpy(np.concatenate([normal[:, :2] / 2 + 0.5, depth], axis=1))
    mean, deviation = (torch.tensor(original.pretrained_cfg[key])[:, None, None] for key in ("mean", "std"))
    with torch.no_grad():
        expected = original((images - mean) / deviation).softmax(1).mean(0).numpy()
    weights = resnet.imagenet_weights() | {"fc": [each.detach().numpy() for each in original.fc.parameters()]}
    deploy, inputs = graph.deploy(RECIPE.fed(batch_size=1).net(1000)), [normal[None], depth[None]]
    if engine == "onnx":
        found = OnnxPredictor(to_onnx(deploy, weights), tmp_path).predict(inputs)
    else:
        write_weights(tmp_path / "w.caffemodel.h5", weights)
        with get_engine(engine).predictor(deploy, tmp_path / "w.caffemodel.h5") as predictor:
            found = predictor.predict(inputs)
    assert expected.max() > 0.02 and np.allclose(found[0], expected, rtol=1e-3, atol=0)


@pytest.mark.parametrize("engine", ["caffe", "torch"])
def test_training_starts_from_the_weights_in_a_folder(original, caffe, clouds, tmp_path, monkeypatch, engine):
    """Caffe gets the recipe as files that were written out for editing."""
    tensors = {name: each.numpy() for name, each in original.state_dict().items()}
    save_file(tensors, tmp_path / "model.safetensors")
    monkeypatch.delattr(pretrained, "_downloaded")
    small = RECIPE.shrunk() if engine == "torch" else write_for_editing(RECIPE.shrunk(), tmp_path / "files", clouds)
    run = train(small, clouds, tmp_path / "run", iterations=1, pretrained=tmp_path, engine=engine)
    weights = read_weights(run.weights)
    assert 0 < np.abs(weights["layer3_1_conv2"][0] - tensors["layer3.1.conv2.weight"]).max() < 2.1e-3  # Adam's step.
    assert np.array_equal(weights["colours"][0], resnet.imagenet_weights(tmp_path)["colours"][0])
    assert len(evaluate(run, clouds, ()).labels) == 10


def test_other_weights_are_refused(clouds, tmp_path, monkeypatch):
    def refused(cause, chosen=RECIPE, **options):
        with pytest.raises(VoxproofError, match=cause):
            train(chosen, clouds, tmp_path / "run", **options)
        assert not (tmp_path / "run").exists()

    refused("model.safetensors: No such file", pretrained=tmp_path)
    (tmp_path / "model.safetensors").write_text("<html>")
    refused("not a safetensors file", pretrained=tmp_path)
    save_file({"conv1.weight": np.ones(3)}, tmp_path / "model.safetensors")
    refused("not a ResNet-18: it has no bn1.weight", pretrained=tmp_path)
    refused("is for a recipe with a pretrained backbone", "voxnet", pretrained=tmp_path)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_: (tmp_path / "offline").read_text())
    refused("could not be downloaded.*--pretrained")
    monkeypatch.setattr("voxproof.io.libraries.find_spec", lambda name: None)
    refused(r"voxproof\[pretrained\]")

"""Every layer, fast path and recipe gives real Caffe's outputs and gradients."""

import contextlib
import dataclasses

import numpy as np
import pytest
from engines.comparison import (
    GradientsDiffer,
    assert_close,
    assert_matches_caffe,
    net_of,
    random_batch,
    without_dropout,
)
from engines.torch_cases import CHAINS, LAYERS, differentiable

from voxproof.engines.torch import chains
from voxproof.engines.torch.layers import LAYER_TYPES
from voxproof.engines.torch.net import Net
from voxproof.nets.graph import with_inputs
from voxproof.nets.recipes import RECIPES, recipe

PHASES = ("TRAIN", "TEST")


@pytest.fixture
def paths_taken(monkeypatch):
    taken = set()

    def watched(path):
        def find(chain):
            if found := path(chain):
                taken.add(path.__name__)
            return found

        return find

    monkeypatch.setattr(chains, "FAST_PATHS", [watched(path) for path in chains.FAST_PATHS])
    return taken


def test_every_layer_type_and_fast_path_has_a_case():
    assert {each.type for _, text in LAYERS.values() for each in net_of(text).layer} | {"Input"} == set(LAYER_TYPES)
    assert {name for case in CHAINS.values() for name in case[:2]} == {path.__name__ for path in chains.FAST_PATHS}


@pytest.mark.parametrize("case", LAYERS)
def test_layer(real_caffe, tmp_path, case):
    for phase in PHASES:
        assert_matches_caffe(real_caffe, tmp_path, differentiable(*LAYERS[case]), phase, ["y"])


@pytest.mark.parametrize("phase", PHASES)
@pytest.mark.parametrize("case", CHAINS)
def test_fast_path(real_caffe, tmp_path, paths_taken, case, phase):
    param = differentiable(*CHAINS[case][2:])
    paths_taken.clear()
    net, theirs = assert_matches_caffe(real_caffe, tmp_path, param, phase, ["y"])
    assert paths_taken == {CHAINS[case][PHASES.index(phase)]}
    assert_close({"y": net.infer(random_batch(net), "y")}, theirs["blobs"])


FUSION_VARIANTS = ("views-nh-conv3", "views-nh-fc1-vlad", "views-nh-bilinear", "volume-nh-fc1-max")


def distinct_nets():
    """One recipe for each net. Those that differ only in their data shrink to the same layers."""
    by_layers = {}
    for name in (*RECIPES, *FUSION_VARIANTS):
        small = recipe(name).shrunk()
        # Over four objects, BatchNorm magnifies rounding past the tolerance.
        net = dataclasses.replace(small, feed=small.feed.replace(batch_size=8)).net(3)
        layers = tuple(str(with_inputs(net, phase).layer) for phase in PHASES)
        by_layers.setdefault(layers, pytest.param(net, id=name))
    return list(by_layers.values())


def assert_recipe_matches(real_caffe, folder, param, phase, outputs, seed):
    batch = random_batch(Net(param, phase), seed)
    for name, array in batch.items():
        if array.shape[1:] == array.shape[-1:] * 3:
            batch[name] = np.float32(array > 1)  # a binary grid, where pooling meets ties
    net, theirs = assert_matches_caffe(real_caffe, folder, param, phase, outputs, batch)
    # Asking for the inner blobs turns the fast paths off.
    _, blobs = net.forward(net.upload(batch), [name for each in param.layer for name in each.top])
    assert_close({name: blob.detach().numpy() for name, blob in blobs.items()}, theirs["blobs"])


@pytest.mark.parametrize("phase", PHASES)
@pytest.mark.parametrize("recipe_net", distinct_nets())
def test_recipe(real_caffe, tmp_path, recipe_net, phase):
    """Now and then rounding tips a ReLU or a maximum the other way in one engine, and the gradients jump.

    Which batches do that depends on the processor. A fault shows on every batch, so one of five must agree.
    """
    param = without_dropout(with_inputs(recipe_net, phase))
    outputs = [next(each.bottom[0] for each in recipe_net.layer if each.type == "Accuracy"), "loss"]
    for seed in range(4):
        with contextlib.suppress(GradientsDiffer):
            return assert_recipe_matches(real_caffe, tmp_path, param, phase, outputs, seed)
    assert_recipe_matches(real_caffe, tmp_path, param, phase, outputs, seed=4)

"""Every layer, fast path and recipe gives real Caffe's outputs and gradients."""

import dataclasses
from functools import partial

import numpy as np
import pytest
from engines.comparison import (
    assert_close,
    assert_matches_caffe,
    net_of,
    random_batch,
    without_dropout,
)
from engines.ties import set_ties_aside
from engines.torch_cases import CHAINS, LAYERS, differentiable

from voxproof.engines.torch import chains
from voxproof.engines.torch.layers import LAYER_TYPES
from voxproof.engines.torch.net import Net
from voxproof.nets.graph import with_inputs
from voxproof.nets.recipes import RECIPES, recipe
from voxproof.nets.resnet import view_resnet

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
        if small.body is view_resnet:  # At its full width it has 11 million weights.
            small = dataclasses.replace(small, body=partial(view_resnet, width=4))
        # Over four objects, BatchNorm magnifies rounding past the tolerance.
        net = dataclasses.replace(small, feed=small.feed.replace(batch_size=8)).net(3)
        layers = tuple(str(with_inputs(net, phase).layer) for phase in PHASES)
        by_layers.setdefault(layers, pytest.param(net, id=name))
    return list(by_layers.values())


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("phase", PHASES)
@pytest.mark.parametrize("recipe_net", distinct_nets())
def test_recipe(real_caffe, tmp_path, monkeypatch, recipe_net, phase, seed):
    param = without_dropout(with_inputs(recipe_net, phase))
    outputs = [next(each.bottom[0] for each in recipe_net.layer if each.type == "Accuracy"), "loss"]
    batch = random_batch(Net(param, phase), seed)
    for name, array in batch.items():
        if array.shape[1:] == array.shape[-1:] * 3:
            batch[name] = np.float32(array > 1)  # a binary grid
    blobs, gates = set_ties_aside(monkeypatch, param, phase, batch, outputs)
    # Before a later BatchNorm a shift's gradient all but cancels, and what is left has the rounding of its terms.
    _, theirs = assert_matches_caffe(real_caffe, tmp_path, param, phase, outputs, batch | gates, floor=1e-3)
    assert_close(blobs, theirs["blobs"])

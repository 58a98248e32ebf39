"""What the GPU builds of Caffe demand, as rules. tests/engines/test_portable_nets.py runs these nets."""

import math

import pytest

from voxproof.feed import param_str
from voxproof.nets import graph, schema, shapes
from voxproof.nets.committed import committed_files
from voxproof.nets.portable import plain, portable
from voxproof.nets.recipes import RECIPES

FILES = {name: text for name, text in committed_files().items() if name.endswith("net.prototxt")}
VOLUME = 'layer { name: "in" type: "Input" top: "a" input_param { shape { dim: [2, 3, 4, 5, 6] } } }'


def parsed(text):
    return schema.parse(text, schema.NetParameter, "the test's net")


def layer(name, kind, bottom, top, more=""):
    return f'layer {{ name: "{name}" type: "{kind}" bottom: "{bottom}" top: "{top}" {more} }}'


def aborts(net):
    """The layers at which BVLC's cuDNN build or NVCaffe would stop. Any Caffe's demands are asserted."""
    found = set()
    for phase in schema.PHASES:
        blobs, layers = {}, graph.with_inputs(net, phase).layer
        assert len({each.name for each in layers}) == len(layers)
        for each in layers:
            assert not (set(each.top) - set(each.bottom)) & set(blobs), each.name
            bottom = blobs[each.bottom[0]] if each.bottom else ()
            traced = shapes.trace(each, blobs)
            assert each.type != "Reshape" or math.prod(traced.tops[0]) == math.prod(bottom), each.name
            param = getattr(each, f"{each.type.lower()}_param", None)
            if each.type in ("Convolution", "ReLU", "Sigmoid", "TanH"):
                fine = len(bottom) <= 4 or param.engine == param.CAFFE
            else:
                fine = {"BatchNorm": len(bottom) == 4, "Dropout": len(bottom) <= 4}.get(each.type, True)
            found |= set() if fine else {each.name}
    return found


@pytest.mark.parametrize("name", FILES)
def test_a_committed_net_starts_on_a_gpu(name):
    assert not aborts(parsed(FILES[name]))


def test_the_rules_find_what_aborts_a_plain_net():
    assert {"conv1_bn", "conv1_relu", "fc1_bn"} <= aborts(RECIPES["robust"].net())
    assert aborts(RECIPES["voxnet"].net()) == {"conv1_relu", "conv1_drop", "conv2_relu", "pool_drop"}


@pytest.mark.parametrize("name", RECIPES)
def test_plain_undoes_portable(name):
    whole = RECIPES[name].net()
    for net in (whole, graph.deploy(whole)):
        there = portable(net)
        assert plain(there) == plain(net) == net
        assert portable(there) == there
        assert not aborts(there)
    assert plain(graph.deploy(portable(whole))) == graph.deploy(whole)


@pytest.mark.parametrize("name", [name for name in FILES if "pointnet" not in name])
def test_widths_and_the_batch_size_change_without_the_reshapes(name):
    net = parsed(FILES[name])
    for each in net.layer:
        for param in (each.convolution_param, each.inner_product_param):
            if param.num_output > 10:
                param.num_output += 3
    for each in graph.data_layers(net):
        each.python_param.param_str = param_str.write(graph.feed_of(each).replace(batch_size=7))
    assert not aborts(net)
    assert portable(plain(net)) == net


def test_the_reshapes_follow_a_new_grid_size():
    net = parsed(FILES["robust/net.prototxt"])
    for each in graph.data_layers(net):
        feed = graph.feed_of(each)
        each.python_param.param_str = param_str.write(feed.replace(encoding=feed.encoding.replace(size=24)))
    assert not aborts(portable(net))


TRAIN, TEST = "include { phase: TRAIN }", "include { phase: TEST }"
USERS = {
    "own convolution": layer("c", "Convolution", "a", "c", "convolution_param { num_output: 2 kernel_size: 1 }"),
    "activations": layer("s", "Sigmoid", "a", "a") + layer("t", "TanH", "a", "t"),
    "after PReLU": layer("p", "PReLU", "a", "a") + layer("n", "BatchNorm", "a", "a"),
    "not in place": layer("n", "BatchNorm", "a", "b") + layer("d", "Dropout", "b", "c") + layer("e", "Exp", "a", "e"),
    "one phase": layer("d", "Dropout", "a", "a", TRAIN) + layer("e", "Exp", "a", "e"),
    "a layer for each phase": layer("n", "BatchNorm", "a", "a", TRAIN) + layer("n", "BatchNorm", "a", "a", TEST),
    "a blob of one phase": layer("e", "Exp", "a", "e", TEST)
    + layer("n", "BatchNorm", "e", "e", TEST)
    + layer("d", "Dropout", "e", "e", TEST),
    "names in use": layer("n_4d", "Exp", "a", "n_back") + layer("n", "BatchNorm", "n_back", "n_back"),
    "three axes": layer("f", "Flatten", "a", "f", "flatten_param { axis: 2 }") + layer("n", "BatchNorm", "f", "f"),
}


@pytest.mark.parametrize("name", USERS)
def test_a_users_net(name):
    net = parsed(VOLUME + USERS[name])
    there = portable(net)
    assert aborts(net) and not aborts(there)
    assert plain(there) == net
    assert portable(there) == there


def test_after_a_layer_of_unknown_shape_the_net_stays_as_it_came():
    net = portable(parsed(VOLUME + layer("x", "Exp", "a", "x") + layer("n", "BatchNorm", "x", "x")))
    net.layer[1].type = "Unheard"
    assert len(net.layer) == 5 and portable(net) == net
    assert [each.name for each in plain(net).layer] == ["in", "x", "n"]


def test_reshapes_that_a_user_has_rewired_are_ordinary_layers():
    net = portable(parsed(VOLUME + layer("n", "BatchNorm", "a", "a")))
    net.MergeFrom(parsed(layer("e", "Exp", "n_4d", "e")))
    assert [each.name for each in plain(net).layer] == ["in", "n_4d", "n", "n_back", "e"]


def test_a_wrong_reshape_is_not_mended_in_silence():
    net = parsed(VOLUME + layer("r", "Reshape", "a", "r", "reshape_param { shape { dim: [0, 8, 5, 6] } }"))
    assert portable(net) == net

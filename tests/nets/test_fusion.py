"""The fusion layers against their formulas. tests/engines holds the same layers to real Caffe."""

import numpy as np
import pytest
from scipy.special import softmax

from voxproof.encode import Views
from voxproof.engines.torch.net import Net
from voxproof.errors import VoxproofError
from voxproof.feed.settings import Feed
from voxproof.nets import fusion, graph
from voxproof.nets.builder import NetBuilder
from voxproof.nets.recipes import recipe

OBJECTS, AZIMUTHS, WIDTH = 2, 3, 16


def run(build, *tops):
    """`build` on two inputs of (OBJECTS · AZIMUTHS, WIDTH). Returns them, the named blobs and the weights."""
    builder = NetBuilder("test")
    inputs = builder.data(Feed(encoding=Views(size=4, modalities="hd", azimuths=AZIMUTHS), batch_size=OBJECTS))
    result = build(builder, *(builder.regroup(f"{blob}_rows", blob, WIDTH) for blob in inputs))
    net, rng = Net(graph.with_inputs(builder.net, "TEST"), "TEST"), np.random.default_rng(0)
    batch = {name: rng.random(builder.shapes[name], np.float32) for name in (*inputs, "label")}
    weights = {name: [each.tensor.detach().numpy() for each in group] for name, group in net.layers.items()}
    blobs = [net.infer(batch, top) for top in (result, *tops)]
    return [batch[name].reshape(-1, WIDTH) for name in inputs], blobs, weights


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def test_net_vlad():
    (rows, _), (ours,), weights = run(lambda net, blob, _: fusion.net_vlad(net, blob, AZIMUTHS, clusters=4))
    x, (matrix, bias), centres = rows.reshape(OBJECTS, AZIMUTHS, WIDTH), weights["assignment"], -weights["residuals"][0]
    sums = np.einsum("ovk,ovkd->okd", softmax(x @ matrix.T + bias, axis=-1), x[:, :, None] - centres)
    assert np.allclose(ours, unit(unit(sums).reshape(OBJECTS, -1)), atol=1e-4)


def test_bilinear_pooling_is_random_maclaurin_and_approximates_the_outer_product():
    (x, y), (ours, product), weights = run(lambda net, *blobs: fusion.bilinear(net, *blobs, terms=200_000), "product")
    terms = (x @ weights["height_rows_sketch"][0].T) * (y @ weights["depth_rows_sketch"][0].T)
    assert np.allclose(product, terms, atol=1e-4)
    roots = unit(np.sign(terms) * np.sqrt(np.abs(terms)))
    assert (ours * roots).sum(axis=1).min() > 0.998 and np.allclose(np.linalg.norm(ours, axis=1), 1, atol=1e-4)
    assert np.allclose(product @ product.T / 200_000, (x @ x.T) * (y @ y.T), rtol=0.04)


def test_max_pooling_is_over_each_objects_azimuths():
    (rows, _), (ours,), _ = run(lambda net, blob, _: fusion.over_rows(net, "pooled", blob, AZIMUTHS, "MAX"))
    assert np.array_equal(ours, rows.reshape(OBJECTS, AZIMUTHS, WIDTH).max(axis=1))


def test_a_softmax_sum_net_learns_from_each_view_and_answers_with_their_mean():
    small, rng = recipe("views-d").shrunk(), np.random.default_rng(0)
    testing = Net(graph.with_inputs(small.net(5), "TEST"), "TEST")
    for name in ("conv1", "conv2", "conv3", "fc1", "fc2"):  # Statistics as if it had been trained.
        for blob in testing.layers[f"{name}_bn"][1:]:
            blob.tensor.fill_(1)
    batch = {"label": np.zeros(4), "depth": rng.normal(0, 30, (4, 3, 1, 16, 16)).astype(np.float32)}
    each = softmax(testing.infer(batch, "fc3"), axis=1)
    assert each.std(axis=0).max() > 0.05
    assert np.allclose(np.exp(testing.infer(batch, "scores")), each.reshape(4, 3, 5).mean(axis=1), atol=1e-6)
    training, targets = Net(graph.with_inputs(small.net(5), "TRAIN"), "TRAIN"), np.eye(5, dtype=np.float32)[:4]
    inputs = {"depth": batch["depth"][:, :2], "label": np.arange(4.0), "target": targets}
    loss, blobs = training.forward(training.upload(inputs), ["fc3"])
    right = softmax(blobs["fc3"].detach().numpy(), axis=1)[np.arange(8), np.arange(8) // 2]
    assert loss.item() == pytest.approx(-np.log(right).mean(), rel=1e-5)


@pytest.mark.parametrize(("name", "cause"), [("views-n-bilinear", "two modalities"), ("volume-i", "letters of")])
def test_a_name_that_makes_no_net_is_refused(name, cause):
    with pytest.raises(VoxproofError, match=cause):
        recipe(name)

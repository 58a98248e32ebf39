"""Lets the gradients of a large net be compared on any batch.

Where a ReLU's input is all but zero, or a window's two largest numbers are all but equal, rounding may tip one engine
the other way, and the gradient jumps. pycaffe has no float64, so both engines stop the gradient at those few units.
"""

import dataclasses

import torch
from engines.comparison import random_weights
from torch.nn import functional

from voxproof.engines.torch import chains, program
from voxproof.engines.torch import net as net_module
from voxproof.engines.torch.layers import spatial
from voxproof.engines.torch.net import Net

NEAR = 1e-4  # of a blob's root mean square


def _ties(node, bottom, top, earlier):
    """Which numbers of a layer's top hang on a close decision, made here or in the `earlier` ties of its bottom."""
    layer, near = node.layer, NEAR * bottom.square().mean().sqrt()
    if layer.type == "ReLU":
        return bottom.abs() < near
    if layer.type == "Reshape" and earlier is not None:
        return earlier.reshape(top.shape)
    if layer.type != "Pooling" or layer.pooling_param.pool != layer.pooling_param.MAX:
        return None
    window = spatial.pooling_window(node.site)
    settings = {"kernel_size": window.kernel, "stride": window.stride, "padding": window.pad, "ceil_mode": True}
    best, places = functional.max_pool2d(bottom, return_indices=True, **settings)
    places = places.flatten(2)
    second = functional.max_pool2d(bottom.flatten(2).scatter(2, places, -torch.inf).reshape(bottom.shape), **settings)
    # A window of zeros from a ReLU passes no gradient, unless one of them was itself a close decision.
    ties = (best - second < near) & (best != 0)
    if earlier is not None:
        ties |= functional.max_pool2d(earlier.float(), **settings).bool() & (best.abs() < near)
        ties |= earlier.flatten(2).gather(2, places).reshape(top.shape)
    return ties


def _gated(step, gate):
    def run(*bottoms):
        top = step.run(*bottoms)
        if top.requires_grad:
            top.register_hook(lambda gradient: gradient * gate)
        return top

    return dataclasses.replace(step, run=run)


@torch.no_grad()
def set_ties_aside(monkeypatch, param, phase, batch, outputs):
    """Gate the gradients of every net made from now on, which keeps its fast paths.

    Returns every blob as the layers give it one by one, and the same gates as inputs for caffe_side.py.
    """
    net = Net(param, phase, weights=random_weights(param, phase))
    values = {(name, 0): tensor for name, tensor in net.upload(batch).items()}
    shapes = {value: tuple(tensor.shape) for value, tensor in values.items()}
    nodes = program.prepare(net._wired, shapes, phase == "TRAIN", net._generator, net._bound)
    ties = {}
    for node in nodes:
        program.execute([program.Step(node.run, node.bottoms, node.tops)], values, kept=node.bottoms)
        if node.bottoms and node.tops:
            bottom, top = node.bottoms[0], node.tops[0]
            ties[top] = _ties(node, values[bottom], values[top], ties.get(bottom))

    # A fast path hides the blobs within it, so its ties are stopped where it ends.
    ends = {top for step in chains.fuse(nodes, [net._value(name) for name in outputs]) for top in step.tops}
    gates = {top: (~ties[top]).float() for top in ends if ties.get(top) is not None}
    assert gates and all(gate.mean() > 0.95 for gate in gates.values())

    def fuse(nodes, kept):
        steps = chains.fuse(nodes, kept)
        return [_gated(step, gates[step.tops[0]]) if gates.keys() & step.tops else step for step in steps]

    monkeypatch.setattr(net_module, "fuse", fuse)
    names = {top: node.layer.name for node in nodes for top in node.tops}
    blobs = {name: tensor.numpy() for (name, _), tensor in values.items()}
    return blobs, {f"gate:{names[top]}": gate.numpy() for top, gate in gates.items()}

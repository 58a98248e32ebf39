"""Runs under Caffe's own Python. Each line of input is a job in JSON; each is answered with one line."""

import json
import os
import sys

import caffe
import numpy as np


def blobs_of(net, field):
    return {f"{name}/{i}": getattr(blob, field) for name, blobs in net.params.items() for i, blob in enumerate(blobs)}


def feed(net, inputs):
    for name, array in inputs.items():
        net.blobs[name].data[...] = array


def differentiate(inputs, phase, weights=None, save=()):
    """One forward and backward pass through net.prototxt. An input `gate:<layer>` multiplies that layer's top diff."""
    caffe.set_random_seed(0)
    gates = {name[5:]: inputs.pop(name) for name in list(inputs) if name.startswith("gate:")}
    net = caffe.Net("net.prototxt", getattr(caffe, phase))
    if weights:
        net.copy_from(weights)
    for name in save:
        (net.save_hdf5 if name.endswith(".h5") else net.save)(name)
    feed(net, inputs)
    net.forward()
    for position, name in reversed(list(enumerate(net._layer_names))):
        if name in gates:
            net.blobs[net.top_names[name][0]].diff[...] *= gates[name]
        net._backward(position, position)
    return {
        "blobs": {name: blob.data for name, blob in net.blobs.items()},
        "weights": blobs_of(net, "data"),
        "gradients": blobs_of(net, "diff"),
    }, net


def solve(inputs, steps, weights=None, state=None):
    """Step solver.prototxt on `inputs[...][step]`, then take a snapshot."""
    solver = caffe.get_solver("solver.prototxt")
    if weights:
        solver.net.copy_from(weights)
    if state:
        solver.restore(state)
    losses = {}
    for _ in range(steps):
        feed(solver.net, {name: arrays[solver.iter] for name, arrays in inputs.items()})
        solver.step(1)
        losses[str(solver.iter)] = solver.net.blobs["loss"].data.copy()
    solver.snapshot()
    return {"weights": blobs_of(solver.net, "data"), "losses": losses}, solver


for line in sys.stdin:
    job = json.loads(line)
    os.chdir(job.pop("folder"))
    # The arrays are views of memory that `owner` holds.
    groups, owner = {"differentiate": differentiate, "solve": solve}[job.pop("task")](dict(np.load("in.npz")), **job)
    np.savez("out.npz", **{f"{group}:{key}": value for group in groups for key, value in groups[group].items()})
    del groups, owner
    print("done", flush=True)

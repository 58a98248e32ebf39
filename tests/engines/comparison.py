"""Writing small nets, running them in real Caffe, and comparing the two engines."""

import json
import subprocess
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch

from voxproof.engines.torch.net import Net
from voxproof.nets import schema
from voxproof.nets.graph import with_inputs
from voxproof.nets.recipes import recipe
from voxproof.nets.weights import write_weights

TOLERANCE = 1e-4


class RealCaffe:
    """One Caffe process for many jobs, since it is slower to start than to run them. See caffe_side.py."""

    def __init__(self, caffe, log):
        self.caffe, self.log, self.process = caffe, log, None

    def __call__(self, task, folder, net, inputs, **options):
        if self.process is None:
            command = [self.caffe.python, Path(__file__).with_name("caffe_side.py")]
            environment = self.caffe.environment() | {"GLOG_minloglevel": "2", "OPENBLAS_NUM_THREADS": "1"}
            with self.log.open("w") as log:
                pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
                self.process = subprocess.Popen(command, env=environment, text=True, **pipes)
        (folder / "net.prototxt").write_text(schema.to_text(net))
        np.savez(folder / "in.npz", **inputs)
        print(json.dumps({"task": task, "folder": str(folder), **options}), file=self.process.stdin, flush=True)
        if not self.process.stdout.readline():
            self.close()
            raise AssertionError(f"Caffe stopped:\n{self.log.read_text()}")
        groups = defaultdict(dict)
        with np.load(folder / "out.npz") as arrays:
            for key, array in arrays.items():
                group, _, name = key.partition(":")
                groups[group][name] = array
        (folder / "out.npz").unlink()
        return groups

    def close(self):
        if self.process:
            self.process.communicate()
            self.process = None


def layer(kind, bottoms, tops, settings="", name=None):
    """Prototxt for a layer, named after its first top. `bottoms` and `tops` are names with spaces between."""
    blobs = [*(f'bottom: "{each}"' for each in bottoms.split()), *(f'top: "{each}"' for each in tops.split())]
    return f'layer {{ name: "{name or tops.split()[0]}" type: "{kind}" {" ".join(blobs)} {settings} }}\n'


def inputs_layer(**shapes):
    stated = " ".join(f"shape {{ dim: {list(shape)} }}" for shape in shapes.values())
    return layer("Input", "", " ".join(shapes), f"input_param {{ {stated} }}", name="inputs")


def net_of(*layers):
    return schema.parse("".join(layers), schema.NetParameter, "the test's net")


def solver_of(text):
    return schema.parse(text, schema.SolverParameter, "the test's solver")


def without_dropout(param):
    for each in param.layer:
        if each.type == "Dropout":
            each.dropout_param.dropout_ratio = 0
    return param


def random_batch(net, seed=0, classes=3):
    """Normal values; an input whose name has "label" in it gets classes."""
    random = np.random.default_rng(seed)
    return {
        name: (random.integers(classes, size=shape) if "label" in name else random.normal(size=shape)).astype("f4")
        for name, shape in net.input_shapes.items()
    }


def random_weights(param, phase, seed=1):
    """Weights in which no blob is constant, as fillers leave biases, scales and statistics."""
    random = np.random.default_rng(seed)
    net = Net(param, phase)
    types = {each.name: each.type for each in net.param.layer}

    def draw(kind, index, shape):
        if kind == "BatchNorm":
            return random.normal(0, 0.3, shape) if index == 0 else random.uniform(1, 3, shape)
        if kind == "Scale" and index == 0:
            return random.uniform(0.5, 1.5, shape) * random.choice([1, 1, 1, -1], shape)
        return random.standard_normal(shape, np.float32) * (np.prod(shape[1:]) ** -0.5 if len(shape) > 1 else 0.2)

    blobs = net.weights().items()
    return {name: [np.asarray(draw(types[name], i, b.shape), "f4") for i, b in enumerate(each)] for name, each in blobs}


def flat(weights):
    return {f"{name}/{index}": blob for name, blobs in weights.items() for index, blob in enumerate(blobs)}


def assert_close(ours, theirs, tolerance=TOLERANCE, least=1e-30):
    """L2 distance for each array in `ours`, relative to the length of theirs or to `least` if that is more."""
    assert ours
    errors = {}
    for name, array in ours.items():
        assert array.shape == theirs[name].shape, name
        reference = theirs[name].astype(np.float64)
        errors[name] = np.linalg.norm(array - reference) / max(np.linalg.norm(reference), least)
    too_far = {name: f"{error:.1e}" for name, error in errors.items() if not error <= tolerance}
    assert not too_far, too_far


def differentiate(net, batch, outputs):
    """The blobs named, the gradients, and the weights afterwards, keyed like Caffe's answer."""
    loss, blobs = net.forward(net.upload(batch), outputs)
    loss.backward()
    gradients = {
        name: [torch.zeros_like(each.tensor) if each.tensor.grad is None else each.tensor.grad for each in group]
        for name, group in net.layers.items()
    }
    return {
        "blobs": {name: blob.detach().float().cpu().numpy() for name, blob in blobs.items()},
        "gradients": {name: gradient.cpu().numpy() for name, gradient in flat(gradients).items()},
        "weights": flat(net.weights()),
    }


def assert_same_pass(ours, theirs, tolerance=TOLERANCE, floor=0):
    """A gradient of less than `floor` times the largest is allowed the error of one that large."""
    assert_close(ours["blobs"], theirs["blobs"], tolerance)
    assert_close(ours["weights"], theirs["weights"], tolerance)
    # Some gradients, such as that of a bias before BatchNorm, are zero in theory and rounding noise in practice.
    largest = max(np.linalg.norm(gradient) for gradient in theirs["gradients"].values())
    assert largest > 0
    noise = {name for name, gradient in theirs["gradients"].items() if np.linalg.norm(gradient) < 1e-5 * largest}
    for name in noise:
        assert np.linalg.norm(ours["gradients"][name]) < tolerance * largest, name
    signal = {name: gradient for name, gradient in ours["gradients"].items() if name not in noise}
    assert_close(signal, theirs["gradients"], tolerance, floor * largest)


def assert_matches_caffe(real_caffe, folder, param, phase, outputs, batch=None, floor=0):
    """Compare one pass from the same weights. Returns our net, and Caffe's answer."""
    net = Net(param, phase, weights=random_weights(param, phase))
    batch = batch or random_batch(net)
    write_weights(folder / "first.caffemodel.h5", net.weights())
    theirs = real_caffe("differentiate", folder, param, batch, phase=phase, weights="first.caffemodel.h5")
    (folder / "first.caffemodel.h5").unlink()
    assert_same_pass(differentiate(net, batch, outputs), theirs, floor=floor)
    return net, theirs


def paper_net(phase="TRAIN", name="adaptive-binary-32"):
    return with_inputs(recipe(name).shrunk().net(3), phase)


def grid_batches(net, count):
    """Sparse binary grids and their labels."""
    batches = [random_batch(net, seed) for seed in range(count)]
    return [batch | {"data": np.float32(batch["data"] > 1)} for batch in batches]

"""Short runs of `voxproof train`, beside a PyTorch script, and for the paper's nets beside real Caffe too."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import voxproof
from benchmarks.inputs import Inputs
from benchmarks.timing import Contest, Job, script, voxproof_command
from voxproof.feed.tensors import clean_tensors
from voxproof.io import index
from voxproof.nets.recipes import recipe
from voxproof.nets.weights import read_weights


def _is_the_same_net(name: str, run: voxproof.Run, data: Path) -> bool:
    """With the run's weights, the script's net must give the run's scores."""
    import torch

    from benchmarks.peers.nets import PlainNet

    plain = PlainNet(recipe(name).fed(num_classes=len(run.record.classes)), read_weights(run.weights))
    with voxproof.load_model(run) as model:
        objects = [clean_tensors(item, model.encoding) for item in index(data).test[:2]]
        ours = model.scorer(objects)[:, : len(model.classes)]
    theirs = plain.predict(*(torch.from_numpy(np.stack(arrays)) for arrays in zip(*objects, strict=True)))
    theirs **= 1 / run.record.best.temperature
    return np.allclose(ours, theirs / theirs.sum(axis=1, keepdims=True), atol=1e-3)


def _train(name: str, steps: int, batch: int, caffe: bool, inputs: Inputs) -> Contest:
    data, steps, batch, start = inputs.dataset, inputs.count(steps), inputs.count(batch), inputs.run(name)

    def ours(engine: str, out: Path) -> None:
        options = "--iterations", steps, "--batch-size", batch, "--engine", engine
        voxproof_command("train", name, "--data", data, "--out", out, *options)

    def agree(folder: Path, theirs: Any) -> bool:
        run = voxproof.Run.open(folder)
        if isinstance(theirs, Path):
            return voxproof.Run.open(theirs).record.done == run.record.done == steps
        return math.isfinite(float(theirs)) and _is_the_same_net(name, run, data)

    peers: dict[str, Any] = {"PyTorch": lambda: script("train", name, data, start.weights, inputs.new(), steps, batch)}
    peers |= {"Caffe": inputs.writing("", partial(ours, "caffe"))} if caffe else {}
    return Contest(inputs.writing("", partial(ours, "torch")), peers, agree)


JOBS = [
    Job(f"`train {name}`", f"{steps} steps of {batch}", partial(_train, name, steps, batch, caffe))
    for name, steps, batch, caffe in (
        ("adaptive-binary-32", 10, 32, True),
        ("adaptive-binary-20-3d", 10, 4, True),  # At its own size, the 3D net takes Caffe minutes.
        ("pointnet-512", 10, 8, True),
        ("robust", 60, 32, False),
        ("fusion-volume", 20, 32, False),
        ("fusion-views", 20, 32, False),
    )
]

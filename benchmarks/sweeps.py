"""The default robustness sweep, beside its forward passes alone, and beside a script that feeds the same net."""

import dataclasses
import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

import voxproof
from benchmarks.inputs import Inputs
from benchmarks.timing import VOXPROOF, Workspace, command, script
from voxproof.engines import get_engine
from voxproof.inference.model import Encoded, Model
from voxproof.io import index
from voxproof.study.evaluation import DEFAULT_SWEEP
from voxproof.study.measuring import measure
from voxproof.study.scoring import DRAWS

_FORWARD = "its forward passes"


def _one_sweep(bench: Workspace, work: str, given: str, model: Model, data: Path) -> None:
    """The forward passes are those of the very same batches, already stacked."""
    dataset, batches = index(data), []
    dataset = dataclasses.replace(dataset, test=dataset.test[::2])

    def recording(objects: Sequence[Encoded]) -> np.ndarray:
        batches.append([np.stack(arrays) for arrays in zip(*objects, strict=True)])
        return model.scorer(objects)

    measure(dataclasses.replace(model, scorer=recording), dataset.test, DEFAULT_SWEEP)
    ours = partial(measure, model, dataset.test, DEFAULT_SWEEP)
    stored = model.stored
    assert stored
    engine = get_engine()
    with engine.predictor(stored.deploy(stored.read_net()), stored.weights) as net:
        peers = {_FORWARD: lambda: list(map(net.predict, batches))}
        bench.compare(work, f"{len(dataset.test)} × {given}", ours, peers, None, {_FORWARD: 1 / 1.3})


def _same_accuracies(ours: str, theirs: str) -> bool:
    return np.allclose([row["accuracy"] for row in json.loads(ours)], json.loads(theirs), atol=0.02)


def run(bench: Workspace, inputs: Inputs) -> None:
    for recipe in ("adaptive-binary-32", "robust"):
        if bench.wants(work := f"`{recipe}`, API"):
            with voxproof.load_model(inputs.run(recipe)) as model:
                _one_sweep(bench, work, "2,048 points", model, inputs.thin_dataset)
                _one_sweep(bench, work, "whole cloud", model, inputs.dataset)
    if bench.wants(work := "`voxproof evaluate`"):
        run, data = inputs.run("adaptive-binary-32"), inputs.dataset
        peers = {"ONNX Runtime": partial(script, "evaluate", voxproof.export(run, inputs.new()), data, DRAWS)}
        ours = partial(command, *VOXPROOF, "evaluate", run, "--data", data, "--json")
        bench.compare(work, f"{len(index(data).test)} × whole cloud, the paper's net", ours, peers, _same_accuracies)

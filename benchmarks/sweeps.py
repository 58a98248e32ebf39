"""The default robustness sweep, beside its forward passes alone, and beside a script that feeds the same net."""

import json
from collections.abc import Sequence
from copy import replace
from functools import partial

import numpy as np

import voxproof
from benchmarks.inputs import Inputs
from benchmarks.results import Goal
from benchmarks.timing import Contest, Job, script, voxproof_command
from voxproof.inference.model import Encoded
from voxproof.io import index
from voxproof.study.evaluation import DEFAULT_SWEEP
from voxproof.study.measuring import measure
from voxproof.study.results import Evaluation
from voxproof.study.scoring import DRAWS


def _against_passes(inputs: Inputs) -> Contest:
    """The forward passes are those of the very same batches."""
    model = inputs.resources.enter_context(voxproof.load_model(inputs.run("robust")))
    items, batches = index(inputs.dataset).test, []

    def recording(objects: Sequence[Encoded]) -> np.ndarray:
        batches.append(objects)
        return model.scorer(objects)

    def agree(ours: Evaluation, theirs: list[np.ndarray]) -> bool:
        return np.allclose(ours.scores, np.concatenate(theirs)[: len(items), : len(model.classes)], atol=1e-4)

    measure(replace(model, scorer=recording), items, DEFAULT_SWEEP)
    peers = {"its forward passes": lambda: list(map(model.scorer, batches))}
    return Contest(partial(measure, model, items, DEFAULT_SWEEP), peers, agree)


def _evaluate(recipe: str, inputs: Inputs) -> Contest:
    def agree(ours: str, theirs: str) -> bool:
        return np.allclose([row["accuracy"] for row in json.loads(ours)], json.loads(theirs), atol=0.02)

    exported, data = inputs.export(inputs.run(recipe).folder), inputs.dataset
    ours = partial(voxproof_command, "evaluate", exported, "--data", data, "--json")
    return Contest(ours, {"ONNX Runtime": partial(script, "evaluate", exported, data, DRAWS)}, agree)


_GIVEN = "2 objects a class"
JOBS = [
    Job("The sweep of `robust`, once loaded", _GIVEN, _against_passes, Goal(1.2)),
    Job("`evaluate`, `robust` exported", _GIVEN, partial(_evaluate, "robust")),
]

"""Commands on one file, where starting is most of the work."""

import json
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.inputs import LARGE, SMALL, Inputs
from benchmarks.peers.plain import read_pcd
from benchmarks.results import Goal
from benchmarks.timing import Contest, Job, script, voxproof_command

_LEVEL = Goal(1, 0.1)


def same_scores(ours: str, theirs: str) -> bool:
    """From `classify --json`, and from a script that prints each file's best score."""
    return np.allclose([max(row["scores"].values()) for row in json.loads(ours)], json.loads(theirs), atol=1e-3)


def _first_call(inputs: Inputs, *words: object) -> str:
    return voxproof_command("classify", *words, "--json", NUMBA_CACHE_DIR=inputs.new(), VOXPROOF_CACHE=inputs.new())


def _classify(points: int, inputs: Inputs) -> Contest:
    path = inputs.cloud_file(points)
    ours = partial(_first_call, inputs, path, "--model", inputs.model, "--units", "m")
    return Contest(ours, {"ONNX Runtime": partial(script, "classify", path, inputs.model)}, same_scores)


def _classify_grid(inputs: Inputs) -> Contest:
    path = inputs.cloud_file(SMALL)
    peers = {"ONNX Runtime": partial(script, "classify_encoded", path, inputs.export("robust"))}
    return Contest(partial(_first_call, inputs, path, "--model", "robust"), peers, same_scores)


def _info(points: int, inputs: Inputs) -> Contest:
    def agree(ours: str, theirs: str) -> bool:
        return all(np.allclose(json.loads(ours)[key], value) for key, value in json.loads(theirs).items())

    path = inputs.cloud_file(points)
    return Contest(partial(voxproof_command, "info", path, "--json"), {"NumPy": partial(script, "info", path)}, agree)


def _corrupt(points: int, inputs: Inputs) -> Contest:
    def agree(ours: Path, theirs: Path) -> bool:
        # The script's float32 distances may choose other points at the hole's very edge, which shifts the rest.
        one, other = (np.sort(read_pcd(each), axis=0) for each in (ours, theirs))
        return one.shape == other.shape and np.abs(one - other).mean() < 1e-4 * np.ptp(one)

    path = inputs.cloud_file(points)
    ours = inputs.writing(
        ".pcd", lambda out: voxproof_command("corrupt", path, out, "--occlusion", 30, "--noise", "1%")
    )
    return Contest(ours, {"NumPy": inputs.writing(".pcd", partial(script, "corrupt", path))}, agree)


def voxelizing(inputs: Inputs, path: Path, peer: str) -> Contest:
    ours = inputs.writing(".npy", partial(voxproof_command, "voxelize", path))
    peers = {peer: inputs.writing(".npy", partial(script, "voxelize", path))}
    return Contest(ours, peers, lambda a, b: (np.load(a) != np.load(b)).mean() < 1e-3)


def _voxelize(points: int, inputs: Inputs) -> Contest:
    return voxelizing(inputs, inputs.cloud_file(points), "NumPy")


def _show(points: int, inputs: Inputs) -> Contest:
    def both_drawn(*pictures: Path) -> bool:
        greys = [np.array(Image.open(each).convert("L")) for each in pictures]
        return all(grey.shape[1] == 640 and (grey < 250).mean() > 0.005 for grey in greys)

    path = inputs.cloud_file(points)
    ours = inputs.writing(".png", partial(voxproof_command, "show", path, "--out"))
    return Contest(ours, {"Matplotlib": inputs.writing(".png", partial(script, "show", path))}, both_drawn)


JOBS = [
    *(Job("`classify`, first call", f"{n:,} points", partial(_classify, n), Goal(1.5)) for n in (SMALL, LARGE)),
    Job("`classify --model robust`, first call", f"{SMALL:,} points", _classify_grid, Goal(1.5)),
    *(
        Job(f"`{name}`", f"{n:,} points", partial(prepare, n), _LEVEL)
        for name, prepare in (("info", _info), ("corrupt", _corrupt), ("voxelize", _voxelize), ("show", _show))
        for n in (SMALL, LARGE)
    ),
]

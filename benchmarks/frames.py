"""Segmenting real table-top frames, and naming their objects too. The results are compared by where up is."""

import json
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.inputs import Inputs
from benchmarks.peers.scripts import points_scorer
from benchmarks.timing import Contest, Job, script, voxproof_command
from voxproof.inference.detect import Detector
from voxproof.segment import DepthCamera, Frame, read_camera, segment

_FRAMES = 8
_PEER = "Open3D and ONNX Runtime"


def _same_up(ours: Any, theirs: Any) -> bool:
    return np.vecdot(ours, theirs).min() > 0.99


def _depths(inputs: Inputs) -> list[tuple[np.ndarray, DepthCamera]]:
    return [(np.array(Image.open(path)), read_camera(path.with_suffix(".json"))) for path in inputs.frames(_FRAMES)]


def _segment(coarse: bool, inputs: Inputs) -> Contest:
    from benchmarks.peers import frames

    ours, theirs = _depths(inputs), list(map(frames.read, inputs.frames(_FRAMES)))
    name, settings = ("Open3D, 1 cm cells", frames.COARSE) if coarse else ("Open3D, 5 mm cells", frames.FINE)
    peers = {name: lambda: [frames.segment(*each, settings)[0] for each in theirs]}
    return Contest(lambda: [segment(Frame.from_depth(*each)).up for each in ours], peers, _same_up, len(ours))


def _loop(inputs: Inputs) -> Contest:
    from benchmarks.peers import frames

    ours, theirs = _depths(inputs), list(map(frames.read, inputs.frames(_FRAMES)))
    detector, score = inputs.resources.enter_context(Detector(inputs.model)), points_scorer(inputs.model)
    peers = {_PEER: lambda: [frames.detect(*each, score) for each in theirs]}
    return Contest(
        lambda: [detector.detect(Frame.from_depth(*each)).scene.up for each in ours], peers, _same_up, len(ours)
    )


def _command(count: int, inputs: Inputs) -> Contest:
    paths = inputs.frames(count)
    ours = partial(voxproof_command, "detect", *paths, "--model", inputs.model, "--json")
    peers = {_PEER: partial(script, "detect", inputs.model, *paths)}
    return Contest(ours, peers, lambda a, b: _same_up([row["up"] for row in json.loads(a)], json.loads(b)))


JOBS = [
    Job("`segment`, in a loop", "a frame", partial(_segment, False)),
    Job("`segment`, in a loop, against one pixel in 16", "a frame", partial(_segment, True)),
    Job("`Detector.detect`, in a loop", "a frame", _loop),
    *(Job("`detect`", f"{n} frames", partial(_command, n)) for n in (3, 30)),
]

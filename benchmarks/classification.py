"""Classifying one cloud with the `scan` model, and starting the command line."""

import sys
from functools import partial

import voxproof
from benchmarks.inputs import SMALL, Inputs
from benchmarks.peers.scripts import Exported
from benchmarks.timing import VOXPROOF, Workspace, command, script
from voxproof.inference.model import DEFAULT_MODEL

_PEER = "ONNX Runtime"


def run(bench: Workspace, inputs: Inputs) -> None:
    bench.compare("`voxproof --help`", "", partial(command, sys.executable, "-m", "voxproof", "--help"), {}, limit=0.3)
    loaded, new = "`Model.classify`, once loaded", "`voxproof classify`"
    if not bench.wants(loaded, new):
        return
    folder = voxproof.export(DEFAULT_MODEL, inputs.new())
    with voxproof.load_model() as model:
        for count in (SMALL, 100_000):
            given, points = f"{count:,} points", inputs.cloud(count)
            # Most of the time is ONNX Runtime's on both sides, so the goal is the limit.
            ours, peer = partial(model.classify, points), partial(Exported(folder).classify, points)
            bench.compare(loaded, given, ours, {_PEER: peer}, lambda a, b: a.label == b, {_PEER: 0}, limit=0.01)
            path = inputs.file(points)
            ours_new = partial(command, *VOXPROOF, "classify", path)
            peers = {_PEER: partial(script, "classify", path, folder)}
            bench.compare(new, given, ours_new, peers, lambda a, b: f": {b.strip()} " in a, limit=1.5)

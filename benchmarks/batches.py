"""Augmented batches on one thread, and clean batches from the layer in real Caffe."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

import voxproof
from benchmarks.inputs import Inputs
from benchmarks.peers.examples import Examples
from benchmarks.results import Goal
from benchmarks.timing import Contest, Job, Work
from voxproof.encode import Grid
from voxproof.engines.caffe.install import require_caffe
from voxproof.engines.caffe.process import start_driver
from voxproof.feed import param_str
from voxproof.feed.batches import BatchSource
from voxproof.feed.settings import Feed, Sources
from voxproof.io import index
from voxproof.nets import graph
from voxproof.nets.recipes import recipe

# Release 0.2.0 made 20 augmented batches a second or a few more.
_THRICE_AS_MANY = Goal(0, 1 / 60)
_SUM = """
layer { name: "sum" type: "Reduction" bottom: "data" top: "sum" loss_weight: 1 }
layer { name: "unused" type: "Silence" bottom: "label" }
"""


def _fed_from(data: Path, feed: Feed) -> Feed:
    return feed.replace(sources=Sources((str(data),)), num_classes=len(index(data).classes))


def _as_full(ours: float, theirs: float) -> bool:
    """Each draws its own objects and damage, so the grids' mean sums are compared."""
    return abs(ours / theirs - 1) < 0.2


def _augmented(name: str, count: int, inputs: Inputs) -> Contest:
    feed, count = _fed_from(inputs.dataset, recipe(name).feed.replace(batch_size=32)), inputs.count(count, 4)

    def ours() -> float:
        source = BatchSource(feed)
        return np.mean([source.batch(number)[0].sum() for number in range(count)], dtype=float)

    def theirs() -> float:
        examples, size = Examples(feed, inputs.dataset, count * feed.batch_size), feed.batch_size
        batches = (np.stack([examples[n * size + row][0] for row in range(size)]) for n in range(count))
        return np.mean([batch.sum() for batch in batches], dtype=float)

    # No library simulates a depth camera in a room, as `scan` does.
    return Contest(ours, {} if name == "scan" else {"NumPy": theirs}, _as_full, count)


@contextmanager
def _in_caffe(folder: Path, layer: str, steps: int) -> Iterator[Work]:
    """Steps of a net that only adds up what `layer` serves."""
    folder.mkdir()
    (folder / "net.prototxt").write_text(f'layer {{ name: "data" top: "data" top: "label" {layer} }}{_SUM}')
    (folder / "solver.prototxt").write_text('net: "net.prototxt" lr_policy: "fixed" solver_mode: CPU')
    with start_driver(require_caffe(), folder) as driver:
        driver.call("open_solver", path="solver.prototxt", shapes=[])
        yield lambda: np.mean([driver.call("step") for _ in range(steps)])


def _layers(size: int, inputs: Inputs) -> Contest:
    """Both layers work a few batches ahead, which a long turn makes up for."""
    grid, steps = Grid(size=size), inputs.count(100, 10)
    feed = _fed_from(inputs.dataset, Feed(encoding=grid))
    voxproof.voxelize_files(inputs.dataset, lmdb := inputs.new(".lmdb"), grid, split=feed.split)
    names = f'module: "{graph.LAYER_MODULE}" layer: "{graph.LAYER_CLASS}"'
    layers = (
        f'type: "Python" python_param {{ {names} param_str: {json.dumps(param_str.write(feed))} }}',
        f'type: "Data" data_param {{ source: "{lmdb}" backend: LMDB batch_size: {feed.batch_size} }}',
    )
    ours, theirs = (inputs.resources.enter_context(_in_caffe(inputs.new(), layer, steps)) for layer in layers)
    return Contest(ours, {"Caffe's LMDB layer": theirs}, lambda a, b: abs(a / b - 1) < 0.05, steps)


JOBS = [
    Job("`robust`, on one thread", "a batch of 32", partial(_augmented, "robust", 30), _THRICE_AS_MANY),
    # 512 batches go through one window of examples as often as this recipe reuses it.
    Job("`scan`, on one thread", "a batch of 32", partial(_augmented, "scan", 512), _THRICE_AS_MANY),
    *(Job("Clean grids in Caffe", f"a batch of 32 at {n}³", partial(_layers, n), Goal(1)) for n in (32, 64)),
]

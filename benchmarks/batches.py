"""Batches of every test object, from `BatchSource` and from the layer in real Caffe."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np

import voxproof
from benchmarks.inputs import Inputs
from benchmarks.peers import plain
from benchmarks.timing import Work, Workspace
from voxproof.encode import Grid
from voxproof.engines.caffe.install import require_caffe
from voxproof.engines.caffe.process import start_driver
from voxproof.feed import param_str
from voxproof.feed.batches import BatchSource
from voxproof.feed.settings import Feed, Sources
from voxproof.io import index
from voxproof.nets import graph

# The layer works a few batches ahead, which a long turn makes up for.
_STEPS = 40
_SUM = """
layer { name: "sum" type: "Reduction" bottom: "data" top: "sum" loss_weight: 1 }
layer { name: "unused" type: "Silence" bottom: "label" }
"""


def _as_full(ours: np.ndarray | float, theirs: np.ndarray | float) -> bool:
    """Each draws its own damage, so the numbers of occupied cells are compared."""
    return abs(np.sum(ours) / np.sum(theirs) - 1) < 0.1


def _python_layer(module: str, layer: str, parameters: str) -> str:
    return f'type: "Python" python_param {{ module: "{module}" layer: "{layer}" param_str: {json.dumps(parameters)} }}'


@contextmanager
def _in_caffe(folder: Path, layer: str) -> Iterator[Work]:
    """Steps of a net that only adds up what `layer` serves."""
    folder.mkdir()
    (folder / "net.prototxt").write_text(f'layer {{ name: "data" top: "data" top: "label" {layer} }}{_SUM}')
    (folder / "solver.prototxt").write_text('net: "net.prototxt" lr_policy: "fixed" solver_mode: CPU')
    with start_driver(require_caffe(), folder) as driver:
        driver.call("open_solver", path="solver.prototxt", shapes=[])
        yield lambda: np.mean([driver.call("step") for _ in range(_STEPS)])


def _layers(bench: Workspace, inputs: Inputs, work: str, given: str, feed: Feed, peers: dict[str, str]) -> None:
    ours = _python_layer(graph.LAYER_MODULE, graph.LAYER_CLASS, param_str.write(feed))
    with ExitStack() as stack:
        steps = [stack.enter_context(_in_caffe(inputs.new(), layer)) for layer in (ours, *peers.values())]
        bench.compare(work, given, steps[0], dict(zip(peers, steps[1:], strict=True)), _as_full)


def _stored_layers(inputs: Inputs, feed: Feed, grid: Grid) -> dict[str, str]:
    voxproof.voxelize_files(feed.sources.paths[0], lmdb := inputs.new(".lmdb"), grid, split=feed.split)
    return {"LMDB layer": f'type: "Data" data_param {{ source: "{lmdb}" backend: LMDB batch_size: {feed.batch_size} }}'}


def _one_size(bench: Workspace, inputs: Inputs, data: Path, grid: Grid, about: str) -> None:
    dataset = index(data)
    paths, rng = [str(item.path) for item in dataset.test], np.random.default_rng(0)
    clean = Feed(sources=Sources((str(data),)), split="test", num_classes=len(dataset.classes), encoding=grid)
    clean = clean.replace(batch_size=len(paths), shuffle=False)
    damaged, given = (
        clean.replace(corruptions=voxproof.parse_corruptions([30], ["1%"])),
        f"{len(paths)} × {about}, {grid.size}³",
    )

    stored = [inputs.new(".npy") for _ in paths]
    for path, file in zip(paths, stored, strict=True):
        np.save(file, plain.grid(plain.read_pcd(path), grid.size).astype(np.uint8))
    peers: dict[str, Work] = {"NumPy, stored grids": lambda: np.array([np.load(file) for file in stored], np.float32)}
    bench.compare("Clean, API", given, partial(_first, BatchSource(clean)), peers)
    peers = {"NumPy": lambda: np.array([plain.damaged_grid(path, grid.size, rng) for path in paths])}
    bench.compare("Occluded and noisy, API", given, partial(_first, BatchSource(damaged)), peers, _as_full)

    if bench.wants(work := f"Clean, {_STEPS} from the Caffe layer"):
        _layers(bench, inputs, work, given, clean, _stored_layers(inputs, clean, grid))
    if bench.wants(work := f"Occluded and noisy, {_STEPS} from the Caffe layer"):
        layer = _python_layer("benchmarks.peers.numpy_layer", "DamagedGrids", json.dumps([paths, grid.size]))
        _layers(bench, inputs, work, given, damaged, {"NumPy layer": layer})


def _first(source: BatchSource) -> np.ndarray:
    return source.batch(0)[0]


def run(bench: Workspace, inputs: Inputs) -> None:
    _one_size(bench, inputs, inputs.thin_dataset, Grid(), "2,048 points")
    _one_size(bench, inputs, inputs.dataset, Grid(size=64), "whole cloud")

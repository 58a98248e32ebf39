"""A training step and a forward pass of each net, in our PyTorch engine, real Caffe and plain PyTorch."""

import dataclasses
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.inputs import Inputs
from benchmarks.peers.nets import PlainNet
from benchmarks.timing import VOXPROOF, Workspace, command
from voxproof.engines import get_engine
from voxproof.engines.base import Trainer, snapshot_stem
from voxproof.feed.batches import BatchSource
from voxproof.feed.settings import Sources
from voxproof.io import index
from voxproof.nets import graph, schema, volumetric
from voxproof.nets.pointnet import pointnet
from voxproof.nets.recipes import RECIPES, Recipe, recipe
from voxproof.nets.weights import read_weights

# At their own sizes, these take Caffe minutes or many gigabytes.
_SMALLER_BATCH = {
    "pointnet": 4,
    "pointnet-512": 8,
    "adaptive-binary-32-3d": 4,
    "voxnet-12": 8,
    "fusion-volume": 8,
    "mvcnn": 8,
    "fusion-views": 8,
}
_SMALLER_GRID = {"adaptive-binary-32-3d": 20}
_COMMAND_STEPS = 3
# In any other net, our engine simply calls PyTorch's convolutions.
_OWN_KERNELS = (volumetric.paper_net, volumetric.paper_net_3d, pointnet)


def _distinct() -> Iterator[Recipe]:
    """One recipe for each net and input shape."""
    seen = set()
    for each in (recipe("adaptive-binary-32"), *RECIPES.values()):
        net = graph.with_inputs(each.net(), "TRAIN")
        net.name = ""
        if (text := schema.to_text(net)) not in seen:
            seen.add(text)
            yield each


def _sized(chosen: Recipe, data: Path) -> Recipe:
    feed = chosen.feed.replace(sources=Sources((str(data),)), num_classes=len(index(data).classes))
    feed = feed.replace(batch_size=_SMALLER_BATCH.get(chosen.name, feed.batch_size))
    if chosen.name in _SMALLER_GRID:
        feed = feed.replace(encoding=feed.encoding.replace(size=_SMALLER_GRID[chosen.name]))
    return dataclasses.replace(chosen, feed=feed)


@contextmanager
def _trainer(name: str, chosen: Recipe, folder: Path, start: int) -> Iterator[Trainer]:
    engine = get_engine(name)
    with engine.trainer(chosen.net(chosen.feed.num_classes), chosen.solver(), folder, start) as trainer:
        yield trainer


def _one_net(bench: Workspace, chosen: Recipe, folder: Path) -> None:
    """The peers start from our snapshot of the first step, so all three must give the same scores."""
    feed, tested = chosen.feed, chosen.feed.for_validation().replace(split="test")
    objects = BatchSource(tested).batch(0)[: len(feed.encoding.shapes)]
    folder.mkdir()
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, folder)
        ours = stack.enter_context(_trainer("torch", chosen, folder, 0))
        batches = [BatchSource(feed).batch(0)]
        ours.step(batches)
        ours.save()
        peers: dict[str, Any] = {
            "PyTorch": PlainNet(chosen, read_weights(folder / f"{snapshot_stem(1)}.caffemodel.h5"), batches[0]),
            "Caffe": stack.enter_context(_trainer("caffe", chosen, folder, 1)),
        }
        work, given = f"`{chosen.name}`", f"batch of {feed.batch_size}"
        given += f", {_SMALLER_GRID[chosen.name]}³" if chosen.name in _SMALLER_GRID else ""
        goals = {} if chosen.body in _OWN_KERNELS else {"PyTorch": 0}
        passes = {name: partial(peer.predict, objects) for name, peer in peers.items()}
        bench.compare(work, f"inference, {given}", partial(ours.predict, objects), passes, goals=goals)
        steps = {"PyTorch": peers["PyTorch"].step, "Caffe": partial(peers["Caffe"].step, batches)}
        bench.compare(work, f"step, {given}", partial(ours.step, batches), steps, None, goals)


def run(bench: Workspace, inputs: Inputs) -> None:
    for chosen in _distinct():
        if bench.wants(f"`{chosen.name}`"):
            _one_net(bench, _sized(chosen, inputs.dataset), inputs.new())

    def train(engine: str, out: Path) -> None:
        options = ("--data", inputs.dataset, "--out", out, "--iterations", _COMMAND_STEPS, "--engine", engine)
        command(*VOXPROOF, "train", "adaptive-binary-32", *options)
        shutil.rmtree(out)

    ours, caffe = (inputs.writing("", partial(train, engine)) for engine in ("torch", "caffe"))
    bench.compare("`voxproof train`", f"{_COMMAND_STEPS} steps of the paper's net", ours, {"Caffe": caffe}, None)

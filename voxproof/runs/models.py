"""Finding and reading a model: a run folder, an export, or one that is shipped."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from voxproof import cache
from voxproof.encode import Encoding
from voxproof.errors import errors_about
from voxproof.io.stored import read_stored
from voxproof.nets import graph
from voxproof.nets.onnx_graph import to_onnx
from voxproof.nets.schema import Message, NetParameter, read_prototxt
from voxproof.nets.weights import Weights, read_weights
from voxproof.runs.run import Run
from voxproof.settings import Settings, require

FORMAT = 1
SHIPPED = Path(__file__).parents[1] / "models"


class ModelDescription(Settings, frozen=True):
    """`model.json` in an exported or shipped model's folder."""

    format: int
    name: str
    classes: tuple[str, ...]
    encoding: Encoding


def deployed(run: Run, net_class: Any) -> tuple[Message, Encoding]:
    """A run's deploy net, calibrated for its best snapshot, and what it is fed."""
    path = run.folder / "net.prototxt"
    net = read_prototxt(path, net_class)
    require(run.weights.is_file(), f"{run.weights} is missing")
    with errors_about(path):
        graph.data_layers(net)
        return graph.deploy(net, run.record.best.temperature), graph.feed_of(graph.data_layer(net, "TEST")).encoding


def shipped_models() -> Sequence[str]:
    return sorted(path.parent.name for path in SHIPPED.glob("*/model.json"))


def find_model(model: str | os.PathLike[str]) -> Run | Path:
    """A run, or the folder of an exported or shipped model. A folder that holds a model comes before a shipped name."""
    folder = Path(model)
    if (folder / "run.json").exists():
        return Run.open(folder)
    if (folder / "model.json").exists():
        return folder
    known = shipped_models()
    require(str(model) in known, f"{model} is not a run folder, an export or a shipped model ({', '.join(known)})")
    return SHIPPED / folder


def read_manifest(folder: Path) -> ModelDescription:
    return read_stored(ModelDescription, folder / "model.json", FORMAT)


def read_caffe_files(folder: Path) -> tuple[Message, Weights]:
    return read_prototxt(folder / "deploy.prototxt", NetParameter), read_weights(folder / "weights.caffemodel")


def onnx_bytes(folder: Path) -> bytes:
    """A shipped model holds its weights once, in Caffe's form, and becomes ONNX on first use."""
    if (folder / "model.onnx").exists():
        return (folder / "model.onnx").read_bytes()
    stamps = [cache.file_stamp(folder / name) for name in ("deploy.prototxt", "weights.caffemodel")]
    return cache.remembered("models", str(folder.absolute()), stamps, lambda: to_onnx(*read_caffe_files(folder)))


def trained_units(run: Run) -> str | None:
    """Those of the run's training data, if its net sees real sizes."""
    return deployed(run, NetParameter)[1].metric_units

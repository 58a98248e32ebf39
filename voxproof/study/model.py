"""A trained net, ready to score clouds."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from voxproof.encode import Encoding
from voxproof.engines import get_engine
from voxproof.engines.onnx import OnnxPredictor
from voxproof.errors import VoxproofError
from voxproof.io import as_points, find_files
from voxproof.io.files import naming
from voxproof.nets import graph
from voxproof.nets.schema import Message, read_prototxt
from voxproof.scan.convert import load_points
from voxproof.scan.motion import UP_AXES, to_z_up
from voxproof.seeding import generator
from voxproof.settings import Settings, require, require_choice
from voxproof.study.run import Run
from voxproof.study.stored import read_stored
from voxproof.study.sweep import Scorer, stacking

FORMAT = 1


class Card(Settings, frozen=True):
    """`model.json` in an exported model's folder."""

    format: int
    name: str
    classes: tuple[str, ...]
    encoding: Encoding


@dataclass(frozen=True)
class Prediction:
    """`scores` are the calibrated probabilities of the likeliest classes, best first."""

    label: str
    scores: dict[str, float]


@dataclass(frozen=True)
class Model:
    """Close it, or use it in a `with` block: a model in Caffe holds a process."""

    name: str
    classes: tuple[str, ...]
    encoding: Encoding
    engine: str
    scorer: Scorer
    run: Run | None = None
    _resources: ExitStack = field(default_factory=ExitStack)

    def classify(self, cloud: Any, *, up: str = "z", top: int = 3) -> Prediction:
        """`cloud` is one object: an (N, 3) array, a `pcl.PointCloud`, or the path of a cloud or mesh."""
        require(top >= 1, f"top must be at least 1, not {top}")
        points = load_points(Path(cloud)) if isinstance(cloud, str | os.PathLike) else as_points(cloud)
        (scores,) = self.scorer([self.encoding.encode(to_z_up(points, up), generator("classify"))])
        best = np.argsort(-scores, kind="stable")[:top]
        return Prediction(
            self.classes[best[0]], {self.classes[label]: round(float(scores[label]), 6) for label in best}
        )

    def classify_files(
        self, paths: Iterable[Path], *, up: str = "z", top: int = 3
    ) -> Iterator[tuple[Path, Prediction | VoxproofError]]:
        """Each file, or each under a folder, with its answer or what is wrong with it."""
        require_choice("up", up, UP_AXES)
        for path in paths:
            files = find_files(path) if path.is_dir() else [path]
            if not files:
                yield path, VoxproofError(f"{path}: holds no cloud or mesh")
            for file in files:
                try:
                    yield file, self.classify(file, up=up, top=top)
                except VoxproofError as error:
                    yield file, error

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def deployed(run: Run, net_class: Any) -> tuple[Message, Encoding]:
    """A run's deploy net, calibrated for its best snapshot, and what it is fed."""
    path = run.folder / "net.prototxt"
    net = read_prototxt(path, net_class)
    require(run.weights.is_file(), f"{run.weights} is missing")
    with naming(path):
        graph.data_layers(net)
        return graph.deploy(net, run.record.best.temperature), graph.feed_of(graph.data_layer(net, "TEST")).encoding


def _load_exported(folder: Path) -> Model:
    card, predictor = read_stored(Card, folder / "model.json", FORMAT), OnnxPredictor(folder / "model.onnx")
    inputs = list(predictor.input_shapes.values()) == list(card.encoding.shapes.values())
    require(inputs and predictor.classes == len(card.classes), f"{folder}: model.json does not describe the net")
    return Model(card.name, card.classes, card.encoding, "onnxruntime", stacking(predictor))


def load_model(model: str | os.PathLike[str], engine: str | None = None, precision: str = "auto") -> Model:
    """A run folder's best snapshot in either engine, or an exported model in ONNX Runtime."""
    if Path(model, "model.json").exists():
        require(engine is None, f"{model} is an exported model, which runs in ONNX Runtime: leave out --engine")
        return _load_exported(Path(model))
    run, chosen, resources = Run.open(model), get_engine(engine, precision), ExitStack()
    deploy, encoding = deployed(run, chosen.messages["NetParameter"])
    predictor = resources.enter_context(chosen.predictor(deploy, run.weights))
    return Model(run.record.recipe, run.record.classes, encoding, chosen.name, stacking(predictor), run, resources)


def classify(cloud: Any, model: str | os.PathLike[str], *, up: str = "z", top: int = 3) -> Prediction:
    """`Model.classify` in one call. For many objects, load the model once."""
    with load_model(model) as loaded:
        return loaded.classify(cloud, up=up, top=top)

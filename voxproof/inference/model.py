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
from voxproof.engines.base import Scorer, stacking
from voxproof.engines.onnx import OnnxPredictor
from voxproof.errors import VoxproofError
from voxproof.geometry.motion import to_z_up
from voxproof.geometry.units import METRES, require_units
from voxproof.geometry.up import UP_AXES
from voxproof.io import as_points, find_files
from voxproof.runs.models import deployed, find_model, onnx_bytes, read_manifest
from voxproof.runs.run import Run
from voxproof.scan.loading import load_points
from voxproof.seeding import generator
from voxproof.settings import require, require_choice

DEFAULT_MODEL = "scan"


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


def _for_units(encoding: Encoding, units: str | None, model: object) -> Encoding:
    """Units are never assumed: millimetres taken for metres would give a confident, wrong answer."""
    require_units(units)
    if not encoding.metric_units:
        return encoding
    require(units, f"{model} uses the objects' real size: say with --units what their units are ({', '.join(METRES)})")
    return encoding.in_units(str(units))


def _load_exported(folder: Path, units: str | None) -> Model:
    manifest, predictor = read_manifest(folder), OnnxPredictor(onnx_bytes(folder), folder)
    inputs = list(predictor.input_shapes.values()) == list(manifest.encoding.shapes.values())
    require(inputs and predictor.classes == len(manifest.classes), f"{folder}: model.json does not describe the net")
    return Model(
        manifest.name,
        manifest.classes,
        _for_units(manifest.encoding, units, folder),
        "onnxruntime",
        stacking(predictor),
    )


def load_model(
    model: str | os.PathLike[str] = DEFAULT_MODEL,
    engine: str | None = None,
    precision: str = "auto",
    *,
    units: str | None = None,
) -> Model:
    """A run folder's best snapshot in either engine; or an exported or shipped model in ONNX Runtime.

    `units` are those of the clouds to come. Only a model that was trained with units needs them.
    """
    found = find_model(model)
    if isinstance(found, Path):
        require(engine is None, f"{model} is an exported model, which runs in ONNX Runtime: leave out --engine")
        return _load_exported(found, units)
    chosen, resources = get_engine(engine, precision), ExitStack()
    deploy, encoding = deployed(found, chosen.messages["NetParameter"])
    encoding = _for_units(encoding, units, model)
    predictor = resources.enter_context(chosen.predictor(deploy, found.weights))
    record = found.record
    return Model(record.recipe, record.classes, encoding, chosen.name, stacking(predictor), found, resources)


def classify(
    cloud: Any, model: str | os.PathLike[str] = DEFAULT_MODEL, *, up: str = "z", top: int = 3, units: str | None = None
) -> Prediction:
    """`Model.classify` in one call. For many objects, load the model once."""
    with load_model(model, units=units) as loaded:
        return loaded.classify(cloud, up=up, top=top)

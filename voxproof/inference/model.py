"""A trained net, ready to score clouds."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from voxproof.encode import Encoding, OwnEncoding, Patches, as_encoding
from voxproof.engines import engine_for
from voxproof.engines.onnx import OnnxPredictor, PointsSession
from voxproof.errors import VoxproofError, errors_about
from voxproof.geometry.cloud import Cloud, Hints
from voxproof.geometry.points import require_shape
from voxproof.geometry.units import METRES, require_units
from voxproof.geometry.up import Up
from voxproof.io import find_files
from voxproof.parallel import run_jobs
from voxproof.runs.models import POINTS_MODEL, StoredModel, find_model
from voxproof.scan.loading import as_cloud
from voxproof.seeding import generator
from voxproof.settings import require

if TYPE_CHECKING:
    from voxproof.engines.base import Engine, Predictor
    from voxproof.nets.schema import Message
    from voxproof.runs.run import Run

DEFAULT_MODEL = "scan"
UNKNOWN = "unknown"
BATCH_SIZE = 64
# From this many files on, batches and kernels win back the time that it takes to load Numba.
_MANY_FILES = 500

type Encoded = tuple[np.ndarray, ...]
type Scorer = Callable[[Sequence[Encoded]], np.ndarray]
"""For N encoded objects, (N, classes) probabilities. A further column is the probability of none of them."""


def stacking(predictor: Predictor) -> Scorer:
    return lambda objects: predictor.predict([np.stack(arrays) for arrays in zip(*objects, strict=True)])


@dataclass(frozen=True)
class Prediction:
    """A model's answer for one object.

    Args:
        label: The likeliest class, or "unknown" if the object is more likely than not to be none of them.
        scores: The probabilities of the likeliest classes, best first, given that it is one of the classes.
        unknown: The probability that it is none of them. It is 0 for a model that cannot tell.

    Example:
        `Prediction(label="chair", scores={"chair": 0.93, "sofa": 0.04, "toilet": 0.01}, unknown=0.02)`
    """

    label: str
    scores: dict[str, float]
    unknown: float = 0.0


@dataclass(frozen=True, repr=False)
class Model:
    """What `load_model` returns. Close it, or use it in a `with` block: a model in Caffe holds a process.

    Args:
        name: What results call it.
        classes: The names that its scores stand for, in order.
        encoding: How it turns a cloud into the net's input.
        engine: "onnxruntime", "torch" or "caffe".
        hints: What is taken to hold for every cloud, unless a call says otherwise.
        one_by_one: Whether `scorer` gains nothing from a batch.
        from_points: Scores one upright cloud in place of `encoding` and `scorer`, with nothing to compile.

    Example:
        ```
        with load_model("scan") as model:
            print(model.classify("chair.pcd", up="-y", units="m").label)
        ```
    """

    name: str
    classes: tuple[str, ...]
    encoding: Encoding
    engine: str
    scorer: Scorer
    stored: StoredModel | None = None
    hints: Hints = Hints()
    one_by_one: bool = False
    from_points: Callable[[Cloud], np.ndarray] | None = None
    _resources: ExitStack = field(default_factory=ExitStack)

    @property
    def run(self) -> Run | None:
        """The run folder that it came from, if it came from one."""
        return self.stored.run if self.stored else None

    def require_units(self, known: bool) -> None:
        """Units are never assumed: millimetres taken for metres would give a confident, wrong answer."""
        advice = f"say with --units what their units are ({', '.join(METRES)})"
        require(known or not self.encoding.metric_units, f"{self.name} uses the objects' real size: {advice}")

    def _encode(self, given: Any, hints: Hints) -> Encoded:
        """With `from_points`, the one array is the object's scores already."""
        cloud = as_cloud(given, self.hints.given(hints))
        with errors_about(Path(given)) if isinstance(given, str | os.PathLike) else ExitStack():
            require_shape(cloud.points)
            self.require_units(cloud.units is not None)
            if self.from_points:
                return (self.from_points(cloud),)
            return self.encoding.encode_cloud(cloud, generator("classify"))

    def _predictions(self, objects: Sequence[Encoded], top: int) -> Iterator[Prediction]:
        for batch in batched(objects, BATCH_SIZE, strict=False):
            for row in [scores for (scores,) in batch] if self.from_points else self.scorer(batch):
                require(np.isfinite(row).all(), f"{self.name} gives scores that are not numbers")
                scores, unknown = row[: len(self.classes)], round(float(row[len(self.classes) :].sum()), 6)
                best = np.argsort(-scores, kind="stable")[:top]
                named = {self.classes[label]: round(float(scores[label]), 6) for label in best}
                yield Prediction(UNKNOWN if unknown > 0.5 else self.classes[best[0]], named, unknown)

    def classify(
        self, cloud: Any, *, up: Up | None = None, units: str | None = None, floor: float | None = None, top: int = 3
    ) -> Prediction:
        """Say what one object is.

        Args:
            cloud: An (N, 3) array, a `Cloud` or `Mesh`, a `pcl.PointCloud`, or the path of a cloud or mesh.
            up: The direction against gravity, as an axis such as "-y" or three numbers. By default what the file
                says, and else z.
            units: "m", "cm", "mm", "in" or "ft". A model that knows real sizes does better with them.
            floor: The floor's height along `up`, in the cloud's units.
            top: How many classes to give scores for.
        """
        return self.classify_many([cloud], up=up, units=units, floor=floor, top=top)[0]

    def classify_many(self, clouds: Iterable[Any], *, top: int = 3, **hints: Any) -> list[Prediction]:
        """`classify` for several objects at once, which is quicker than one by one."""
        require(top >= 1, f"top must be at least 1, not {top}")
        encode = partial(self._encode, hints=Hints(**hints))
        # Only `from_points` leaves the interpreter's lock free for long enough to gain from threads.
        encoded = run_jobs(encode, clouds) if self.from_points else map(encode, clouds)
        return list(self._predictions(list(encoded), top))

    def classify_files(
        self, paths: Iterable[Path], *, top: int = 3, **hints: Any
    ) -> Iterator[tuple[Path, Prediction | VoxproofError]]:
        """Each file, or each under a folder, with its answer or what is wrong with it. `hints` are `classify`'s."""
        require(top >= 1, f"top must be at least 1, not {top}")
        files = [file for path in map(Path, paths) for file in (path.is_dir() and find_files(path)) or [path]]
        known, model = Hints(**hints), replace(self, from_points=None) if len(files) >= _MANY_FILES else self

        def encode(path: Path) -> tuple[Path, Encoded | VoxproofError]:
            try:
                require(not path.is_dir(), f"{path}: holds no cloud or mesh")
                return path, model._encode(path, known)
            except VoxproofError as error:
                return path, error

        for batch in batched(run_jobs(encode, files, ahead=BATCH_SIZE), BATCH_SIZE, strict=False):
            answers = model._predictions([each for _, each in batch if isinstance(each, tuple)], top)
            yield from ((path, next(answers) if isinstance(each, tuple) else each) for path, each in batch)

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Model({self.name} in {self.engine}: {', '.join(self.classes)})"


def _usable_encoding(stored: StoredModel, given: Any, trust_code: bool) -> Encoding:
    if given is not None:
        own = as_encoding(given)
        fits = list(own.shapes.values()) == list(stored.encoding.shapes.values())
        require(fits, f"{stored.name} takes arrays of the shapes {stored.encoding.shapes}, not {own.shapes}")
        return own
    if isinstance(stored.encoding, OwnEncoding):
        if trust_code:
            stored.encoding.code.trust(stored.folder)
        with errors_about(stored.folder):
            stored.encoding.code.get()
    return stored.encoding


def _exported(stored: StoredModel, encoding: Encoding, hints: Hints) -> Model:
    content, points = stored.onnx(), stored.folder / POINTS_MODEL
    mismatch = f"{stored.folder}: model.json does not describe the net"

    @cache
    def scorer() -> Scorer:
        session = OnnxPredictor(content, stored.folder)
        inputs = list(session.input_shapes.values()) == list(encoding.shapes.values())
        require(inputs and session.classes == len(stored.classes), mismatch)
        return stacking(session)

    about = stored.name, stored.classes, encoding, "onnxruntime"
    # The other encodings' graphs draw other points than `encode` does, or round them into other cells.
    if not (isinstance(encoding, Patches) and encoding == stored.encoding and points.exists()):
        return Model(*about, scorer(), stored, hints)
    whole = PointsSession(stored.verified(points).read_bytes(), points)
    require(whole.classes == len(stored.classes), mismatch)
    return Model(*about, lambda objects: scorer()(objects), stored, hints, from_points=whole.scores)


def load_model(
    model: str | os.PathLike[str] = DEFAULT_MODEL,
    engine: str | None = None,
    precision: str = "auto",
    *,
    units: str | None = None,
    net: str | os.PathLike[str] | None = None,
    classes: Sequence[str] | None = None,
    encoding: Any = None,
    trust_code: bool = False,
) -> Model:
    """Load a model once, to classify or evaluate with it many times.

    Args:
        model: A shipped model's name, a run, an export's folder, or a `.caffemodel` file.
        engine: "torch" or "caffe", for a run or a `.caffemodel`. Shipped and exported models run in ONNX Runtime.
        precision: "auto", "float32" or "mixed".
        units: Those of the clouds to come.
        net: For a `.caffemodel`, the prototxt that it was trained with.
        classes: For a `.caffemodel` whose training data is not at hand, its classes in order.
        encoding: Your own encoding that the model was trained with, if it cannot be imported from a file.
        trust_code: Let the model run the copy that it keeps of its author's encoding.

    Example:
        `load_model("runs/first").classify(points)`
    """
    require_units(units)
    stored, resources = find_model(model, net, classes), ExitStack()
    used = _usable_encoding(stored, encoding, trust_code)
    used = used.in_units(units) if units and used.metric_units else used
    if stored.exported:
        require(engine is None, f"{model} is an exported model, which runs in ONNX Runtime: leave out --engine")
        return _exported(stored, used, Hints(units=units))

    def read(chosen: Engine) -> Message:
        trained = stored.read_net(chosen.messages["NetParameter"])
        deploy = stored.deploy(trained)
        chosen.check_layers(trained)
        return deploy

    chosen, deploy = engine_for(read, engine, precision)
    scorer = stacking(resources.enter_context(chosen.predictor(deploy, stored.verified(stored.weights))))
    return Model(
        stored.name, stored.classes, used, chosen.name, scorer, stored, Hints(units=units), _resources=resources
    )


def classify(
    cloud: Cloud | Any,
    model: str | os.PathLike[str] = DEFAULT_MODEL,
    *,
    up: Up | None = None,
    units: str | None = None,
    floor: float | None = None,
    top: int = 3,
) -> Prediction:
    """Say what one object is, in one call. For many objects, use `load_model` once.

    Args:
        cloud: An (N, 3) array, a `Cloud`, or the path of a cloud or mesh.
        model: A shipped model's name, a run or an export.
        up: The direction against gravity, as an axis such as "-y" or three numbers.
        units: "m", "cm", "mm", "in" or "ft".
        floor: The floor's height along `up`.
        top: How many classes to give scores for.

    Example:
        `classify("chair.pcd", up="-y", units="m").label`
    """
    with load_model(model) as loaded:
        return loaded.classify(cloud, up=up, units=units, floor=floor, top=top)

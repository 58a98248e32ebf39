"""A trained net, loaded into an engine."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from voxproof.encode import Encoding
from voxproof.engines import get_engine
from voxproof.io.files import naming
from voxproof.nets import graph
from voxproof.settings import require
from voxproof.study.plan import read_prototxt
from voxproof.study.run import Run
from voxproof.study.sweep import Scorer, stacking


@dataclass(frozen=True)
class Model:
    name: str
    classes: tuple[str, ...]
    encoding: Encoding
    engine: str
    scorer: Scorer
    run: Run


@contextmanager
def load_model(folder: str | os.PathLike[str], engine: str | None = None, precision: str = "auto") -> Iterator[Model]:
    """The best snapshot of a run folder, whichever engine trained it."""
    run, chosen = Run.open(folder), get_engine(engine, precision)
    path = run.folder / "net.prototxt"
    net = read_prototxt(path, chosen.messages["NetParameter"])
    with naming(path):
        graph.data_layers(net)
        encoding, deploy = graph.feed_of(graph.data_layer(net, "TEST")).encoding, graph.deploy(net)
    require(run.weights.is_file(), f"{run.weights} is missing")
    with chosen.predictor(deploy, run.weights) as predictor:
        yield Model(run.record.recipe, run.record.classes, encoding, chosen.name, stacking(predictor), run)

"""Finding a model by its name or path: a run folder, an export, a shipped model, or a snapshot of `caffe train`."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from voxproof import cache
from voxproof.encode import Encoding, StoredEncoding
from voxproof.errors import errors_about
from voxproof.io.stored import checksum, read_stored, verify
from voxproof.settings import Settings, require

# An export needs none of these, and loading them would take longer than classifying a file with it.
if TYPE_CHECKING:
    from voxproof.corrupt import Corruption
    from voxproof.feed.settings import Feed, Sources
    from voxproof.nets.schema import Message
    from voxproof.runs.run import Run

FORMAT = 2
POINTS_MODEL = "points.onnx"
SHIPPED = Path(__file__).parents[1] / "models"
_WEIGHT_SUFFIXES = (".caffemodel", ".caffemodel.h5")


class ModelDescription(Settings, frozen=True):
    """`model.json` in an exported or shipped model's folder. The defaults are those of format 1."""

    format: int
    name: str
    classes: tuple[str, ...]
    encoding: StoredEncoding
    stratified: bool = True
    checksums: dict[str, str] = msgspec.field(default_factory=dict)


@dataclass(frozen=True)
class StoredModel:
    """A model on disk.

    Args:
        folder: Where its own code is, if it has any.
        net: Its prototxt. `deploy` turns that into the net that gives the answers.
        seen: Gives the hashes of the objects that it was trained or validated on.
        stratified: How its data's held-out splits were chosen (see `index`).
        sources: Its training data, where that is known.
        corruptions: What it was validated under.
    """

    name: str
    classes: tuple[str, ...]
    encoding: Encoding
    folder: Path
    net: Path
    weights: Path
    checksums: dict[str, str]
    seen: Callable[[], set[str]]
    stratified: bool
    sources: Sources | None = None
    run: Run | None = None
    corruptions: Sequence[Corruption] = ()

    @property
    def exported(self) -> bool:
        return self.sources is None

    @property
    def of_parts(self) -> bool:
        """Whether its classes are particular parts, as with the recipe `parts`, whose encoding needs their sizes."""
        return getattr(self.encoding, "units", None) == "required"

    def verified(self, path: Path) -> Path:
        require(path.is_file(), f"{path} is missing")
        verify(path, self.checksums.get(path.name))
        return path

    def identity(self) -> str:
        """A hash of the weights."""
        return (self.checksums.get(self.weights.name) or checksum(self.weights))[:16]

    def read_net(self, net_class: Any = None) -> Message:
        from voxproof.nets.portable import plain
        from voxproof.nets.schema import NetParameter, read_prototxt

        return plain(read_prototxt(self.verified(self.net), net_class or NetParameter))

    def deploy(self, net: Message) -> Message:
        """From what `read_net` gave, the net with the outputs `prob` and perhaps `unknown`."""
        from voxproof.nets import graph
        from voxproof.nets.calibration import calibrated

        if self.exported:
            return net
        check = self.run.record.best if self.run and self.run.record.checks else None
        with errors_about(self.net):
            graph.data_layers(net)
            extra = graph.feed_of(graph.data_layer(net, "TEST")).unknown
            tuning = (check.temperature, check.novelty) if check else (1, None)
            return calibrated(graph.deploy(net), len(self.classes), extra, *tuning)

    def onnx(self) -> bytes:
        """A shipped model may hold its weights only in Caffe's form, and then becomes ONNX on first use."""
        if self.exported and (path := self.folder / "model.onnx").exists():
            return self.verified(path).read_bytes()
        stamps = [cache.file_stamp(path) for path in (self.net, self.weights)]

        def convert() -> bytes:
            from voxproof.nets.onnx_graph import to_onnx
            from voxproof.nets.weights import read_weights

            return to_onnx(self.deploy(self.read_net()), read_weights(self.verified(self.weights)))

        return cache.remembered("models", str(self.weights.absolute()), stamps, convert)


def _listed(folder: Path) -> set[str]:
    from voxproof.runs.run import SEEN

    return set((folder / SEEN).read_text().split()) if (folder / SEEN).exists() else set()


def _feeds(path: Path) -> tuple[str, Feed, Feed]:
    """A net's name, and what it is fed in training and in testing. It may have layers that only Caffe knows."""
    from voxproof.nets import graph
    from voxproof.nets.schema import NetParameter, read_prototxt

    net = read_prototxt(path, NetParameter, skip_unknown=True)
    with errors_about(path):
        return net.name, graph.feed_of(graph.data_layer(net, "TRAIN")), graph.feed_of(graph.data_layer(net, "TEST"))


def _of_run(folder: Path) -> StoredModel:
    from voxproof.runs.run import Run

    run = Run.open(folder)
    record, net = run.record, folder / "net.prototxt"
    _, trained, tested = _feeds(net)
    files = (folder, net, run.weights, record.checksums, partial(_listed, folder))
    name = record.name or record.recipe
    return StoredModel(
        name, record.classes, tested.encoding, *files, record.stratified, trained.sources, run, tested.corruptions
    )


def _of_export(folder: Path) -> StoredModel:
    about = read_stored(ModelDescription, folder / "model.json", FORMAT)
    files = (folder, folder / "deploy.prototxt", folder / "weights.caffemodel", about.checksums)
    return StoredModel(about.name, about.classes, about.encoding, *files, partial(_listed, folder), about.stratified)


def _of_snapshot(weights: Path, net: Path, classes: Sequence[str] | None) -> StoredModel:
    """Weights name no classes, so those come from the data that the net names, and else from `classes`."""
    from voxproof.feed.checks import all_hashes, survey
    from voxproof.feed.data import Corpus

    require(weights.is_file(), f"{weights}: no such file")
    name, trained, tested = _feeds(net)
    sources = trained.sources
    corpus = None
    # Caffe ran in the folder that the net's paths start from, which is likely to be round the snapshot or the net.
    for folder in (*weights.absolute().parents[:2], Path(), *net.absolute().parents[:3]):
        paths, others = (tuple(str(folder / path) for path in each) for each in (sources.paths, sources.others))
        if all(map(os.path.exists, paths + others)):
            corpus = Corpus.open(sources := replace(sources, paths=paths, others=others))
            break
    known = corpus.classes if corpus and len(corpus.classes) == tested.num_classes else tuple(classes or ())
    require(
        len(known) == tested.num_classes,
        f"{net} was trained on {tested.num_classes} classes from {sources}, which is not here to name them: run this "
        "in the folder where `caffe train` ran, or give their names in order with --classes",
    )

    def seen() -> set[str]:
        return all_hashes(survey(corpus.split(trained.split))) if corpus else set()

    title = weights.name.partition(".caffemodel")[0] or name
    return StoredModel(title, known, tested.encoding, net.parent, net, weights, {}, seen, False, sources)


def shipped_models() -> Sequence[str]:
    return sorted(path.parent.name for path in SHIPPED.glob("*/model.json"))


def find_model(
    model: str | os.PathLike[str], net: str | os.PathLike[str] | None = None, classes: Sequence[str] | None = None
) -> StoredModel:
    """A folder that holds a model comes before a shipped name. `net` and `classes` are for a `.caffemodel` file."""
    path = Path(model)
    require(".solverstate" not in path.name, f"{path} is a solver's state: give the .caffemodel file beside it")
    if path.name.endswith(_WEIGHT_SUFFIXES) and not path.is_dir():
        require(net, f"{path} holds only weights: name their net with --net, such as --net prototxt/net.prototxt")
        return _of_snapshot(path, Path(str(net)), classes)
    if (path / "run.json").exists():
        return _of_run(path)
    if (path / "model.json").exists():
        return _of_export(path)
    known = shipped_models()
    kinds = f"a run folder, an export, a .caffemodel file or a shipped model ({', '.join(known)})"
    require(str(path) in known, f"{path} is not {kinds}")
    return _of_export(SHIPPED / path)

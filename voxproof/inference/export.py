"""A model as files that other programs load: ONNX, and Caffe's deploy prototxt with weights."""

import os
from collections.abc import Sequence
from pathlib import Path

from voxproof.encode import OwnEncoding
from voxproof.inference.card import card
from voxproof.inference.vectors import write_test_vectors
from voxproof.io.atomic import atomic
from voxproof.io.stored import checksum
from voxproof.nets import graph, schema
from voxproof.nets.onnx_graph import to_onnx
from voxproof.nets.points_graph import points_onnx
from voxproof.nets.portable import portable
from voxproof.nets.weights import read_weights, write_weights
from voxproof.owncode import CODE_FOLDER
from voxproof.runs.models import FORMAT, POINTS_MODEL, ModelDescription, StoredModel, find_model
from voxproof.runs.run import SEEN
from voxproof.settings import require

CARD = "card.md"
_README = """\
{name}, exported by voxproof

model.onnx, and deploy.prototxt with weights.caffemodel, are the same net. It takes float32 arrays with the batch first:
{inputs}
Its output "prob" has a calibrated probability for each of the classes in model.json, in that order.{unknown}

Preprocessing, of one object's finite points with z up
{steps}

voxproof.load_model(folder{units}).encoding.encode(points, numpy.random.default_rng(0)) does this in Python.
"""
_POINTS = """
points.onnx has that preprocessing inside it, and the same outputs. Its input "points" is float32 (N, 3), with z up.
Where it has the optional inputs "metres" and "floor", they are the metres in one unit and the floor's z, as scalars.
test/ holds clouds as text, and expected.json what points.onnx must answer for each.
"""
_UNKNOWN = '\nIts output "unknown" is the probability that the object is none of them.'


def _readme(name: str, stored: StoredModel, deploy: schema.Message) -> str:
    encoding = stored.encoding
    shapes = zip(graph.input_names(deploy), encoding.shapes.values(), strict=True)
    return _README.format(
        name=name,
        inputs="\n".join(f"  {blob}: {shape}" for blob, shape in shapes),
        unknown=_UNKNOWN * (graph.UNKNOWN in graph.output_names(deploy)),
        steps="\n".join(f"{number}. {step}" for number, step in enumerate(encoding.steps(), 1)),
        units=f', units="{encoding.metric_units}"' if encoding.metric_units else "",
    )


def _copy_code(stored: StoredModel, folder: Path) -> None:
    if isinstance(stored.encoding, OwnEncoding):
        for source in (stored.folder / CODE_FOLDER).glob("*.py"):
            (folder / CODE_FOLDER).mkdir(exist_ok=True)
            source.copy_into(folder / CODE_FOLDER)


def export(
    model: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    name: str | None = None,
    net: str | os.PathLike[str] | None = None,
    classes: Sequence[str] | None = None,
) -> Path:
    """Write a model as a folder to hand over, which `classify` and `evaluate` also take (docs/export.md).

    Args:
        model: A run, a shipped model's name, an export, or a `.caffemodel` file.
        out: A new folder.
        name: What the model is to be called. By default, the run's name.
        net: For a `.caffemodel`, the prototxt that it was trained with.
        classes: For a `.caffemodel` whose training data is not at hand, its classes in order.

    Example:
        `export("runs/first", "chairs-v1", name="chairs")`
    """
    out = Path(out)
    require(not out.exists(), f"{out} exists: choose another --out")
    stored = find_model(model, net, classes)
    name, deploy = name or stored.name, stored.deploy(stored.read_net())
    for layer in deploy.layer:
        for shape in layer.input_param.shape:
            shape.dim[0] = 1
    every = read_weights(stored.verified(stored.weights))
    weights = {layer.name: every[layer.name] for layer in deploy.layer if layer.name in every}
    whole = points_onnx(stored.encoding, deploy, weights)
    own_card = stored.exported and (stored.folder / CARD).exists()
    texts = {
        "deploy.prototxt": schema.to_text(portable(deploy)),
        "README.txt": _readme(name, stored, deploy) + _POINTS * bool(whole),
        CARD: (stored.folder / CARD).read_text("utf-8") if own_card else card(name, stored, deploy),
        "classes.txt": "".join(f"{each}\n" for each in stored.classes),
        SEEN: "".join(f"{each}\n" for each in sorted(stored.seen())),
    }
    with atomic(out) as folder:
        folder.mkdir()
        (folder / "model.onnx").write_bytes(to_onnx(deploy, weights))
        if whole:
            (folder / POINTS_MODEL).write_bytes(whole)
            write_test_vectors(folder, stored.encoding)
        write_weights(folder / "weights.caffemodel", weights, deploy)
        for file, text in texts.items():
            (folder / file).write_text(text, encoding="utf-8")
        _copy_code(stored, folder)
        sums = {
            path.name: checksum(path) for path in sorted(folder.iterdir()) if path.suffix in (".onnx", ".caffemodel")
        }
        description = ModelDescription(FORMAT, name, stored.classes, stored.encoding, stored.stratified, sums)  # type: ignore[arg-type]
        (folder / "model.json").write_text(description.to_json(indent=1) + "\n", encoding="utf-8")
    return out

"""A model as files that other programs load: ONNX, and Caffe's deploy prototxt with weights."""

import os
from pathlib import Path

from voxproof.io.atomic import atomic
from voxproof.nets import graph, schema
from voxproof.nets.onnx_graph import to_onnx
from voxproof.nets.weights import Weights, read_weights, write_weights
from voxproof.runs.models import FORMAT, ModelDescription, deployed, find_model, read_caffe_files, read_manifest
from voxproof.runs.run import Run
from voxproof.settings import require

CARD = "card.md"
_README = """\
{manifest.name}, exported by voxproof

model.onnx, and deploy.prototxt with weights.caffemodel, are the same net. It takes float32 arrays with the batch first:
{inputs}
Its output "prob" has a calibrated probability for each of the classes in model.json, in that order.

Preprocessing, of one object's finite points with z up
{steps}

voxproof.load_model(folder{units}).encoding.encode(points, numpy.random.default_rng(0)) does this in Python.
"""


def _parts(found: Run | Path) -> tuple[ModelDescription, schema.Message, Weights]:
    if isinstance(found, Path):
        return read_manifest(found), *read_caffe_files(found)
    deploy, encoding = deployed(found, schema.NetParameter)
    for layer in deploy.layer:
        for shape in layer.input_param.shape:
            shape.dim[0] = 1
    stored = read_weights(found.weights)
    manifest = ModelDescription(
        format=FORMAT, name=found.record.recipe, classes=found.record.classes, encoding=encoding
    )
    return manifest, deploy, {layer.name: stored[layer.name] for layer in deploy.layer if layer.name in stored}


def export(model: str | os.PathLike[str], out: str | os.PathLike[str]) -> Path:
    """Write a new folder, which is itself a MODEL for `classify` and `evaluate`."""
    out = Path(out)
    require(not out.exists(), f"{out} exists: choose another --out")
    manifest, deploy, weights = _parts(found := find_model(model))
    encoding = manifest.encoding
    shapes = zip(graph.input_names(deploy), encoding.shapes.values(), strict=True)
    inputs = "\n".join(f"  {name}: {shape}" for name, shape in shapes)
    steps = "\n".join(f"{number}. {step}" for number, step in enumerate(encoding.steps(), 1))
    units = f', units="{encoding.metric_units}"' if encoding.metric_units else ""
    with atomic(out) as folder:
        folder.mkdir()
        (folder / "model.onnx").write_bytes(to_onnx(deploy, weights))
        write_weights(folder / "weights.caffemodel", weights)
        texts = {
            "deploy.prototxt": schema.to_text(deploy),
            "model.json": manifest.to_json(indent=1) + "\n",
            "README.txt": _README.format(manifest=manifest, inputs=inputs, steps=steps, units=units),
        }
        if isinstance(found, Path) and (found / CARD).exists():
            texts[CARD] = (found / CARD).read_text("utf-8")
        for name, text in texts.items():
            (folder / name).write_text(text, encoding="utf-8")
    return out

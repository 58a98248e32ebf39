"""Commands that use models."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from click.exceptions import Exit

from voxproof.cli import common
from voxproof.cli.commands import Argument, Option
from voxproof.cli.common import app, listed, print_json
from voxproof.errors import VoxproofError

if TYPE_CHECKING:
    from voxproof.inference.model import Prediction

_MODEL_HELP = "A shipped model, a run folder, an export or a .caffemodel."


def _in_words(answer: Prediction) -> str:
    scores = ", ".join(f"{name} {score:.2f}" for name, score in answer.scores.items())
    return f"unknown {answer.unknown:.2f} (else {scores})" if answer.unknown > 0.5 else scores


@app.command()
def classify(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Clouds, meshes or folders; one object a file.")],
    model: Annotated[str, Option(help=_MODEL_HELP)] = "scan",
    up: common.Up = None,
    units: common.Units = None,
    floor: common.Floor = None,
    top: Annotated[int, Option(min=1, help="How many classes to give scores for.")] = 3,
    net: common.Net = None,
    classes: common.Classes = None,
    trust_code: common.TrustCode = False,
    engine: common.Engine = None,
    as_json: common.Json = False,
) -> None:
    """Say what each object is, or that it is unknown."""
    import sys
    from dataclasses import asdict

    from voxproof.inference.model import load_model

    rows, failed, output = [], False, sys.stdout
    loading = {"net": net, "classes": listed(classes), "trust_code": trust_code}
    with common.printing_aside(), load_model(model, engine, units=units, **loading) as loaded:  # type: ignore[arg-type]
        for file, answer in loaded.classify_files(files, up=up, floor=floor, top=top):
            if isinstance(answer, VoxproofError):
                logging.getLogger("voxproof").error(answer)
                failed = True
            elif as_json:
                rows.append({"file": str(file), **asdict(answer)})
            else:
                print(f"{file}: {_in_words(answer)}", file=output)
    if as_json:
        print_json(rows)
    raise Exit(int(failed))


@app.command()
def export(
    model: Annotated[str, Argument(help=_MODEL_HELP)],
    out: Annotated[Path | None, Option(metavar="DIR", help="A new folder. Default: MODEL-export.")] = None,
    name: common.Name = None,
    net: common.Net = None,
    classes: common.Classes = None,
) -> None:
    """Write a model as ONNX and Caffe files, with a card."""
    from voxproof.inference.export import export

    print(export(model, out or f"{Path(model).resolve()}-export", name=name, net=net, classes=listed(classes)))

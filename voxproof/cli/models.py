"""Commands that train and use models."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from voxproof.cli import common
from voxproof.cli.common import app, print_json
from voxproof.errors import VoxproofError


@app.command()
def recipes() -> None:
    """List the nets that `train` knows."""
    from voxproof.nets.recipes import PATTERNS, RECIPES

    for recipe in RECIPES.values():
        print(f"{recipe.name:30}{recipe.summary}; {recipe.iterations:,} iterations")
    print("\nThe path of a solver file works too, as does any name of these forms:", *PATTERNS, sep="\n  ")


@app.command()
def train(
    recipe: Annotated[str, Argument(metavar="RECIPE|SOLVER", help="A recipe's name, or a solver prototxt.")],
    out: Annotated[Path, Option(metavar="RUN", help="The run folder. The same command carries on in it.")],
    data: Annotated[Path | None, Option(metavar="DIR", help="Clouds or meshes. Default: the net's source.")] = None,
    engine: common.Engine = None,
    iterations: common.Iterations = None,
    seed: Annotated[int | None, Option(min=0, help="Default: 0, or the files' own.")] = None,
    precision: common.Precision = "auto",
    units: common.Units = None,
) -> None:
    """Train a net, and keep its best and last snapshots."""
    from voxproof.training.loop import train

    run = train(recipe, data, out, engine=engine, iterations=iterations, seed=seed, precision=precision, units=units)
    best = run.record.best
    print(f"{out}: best validation accuracy {best.validation:.3f}, at iteration {best.iteration}")


@app.command()
def classify(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Clouds, meshes or folders; one object a file.")],
    model: Annotated[str, Option(help="A shipped model, a run folder or an export.")] = "scan",
    up: common.Up = "z",
    top: Annotated[int, Option(min=1, help="How many classes to give scores for.")] = 3,
    units: common.Units = None,
    engine: common.Engine = None,
    as_json: common.Json = False,
) -> None:
    """Say what each object is."""
    from voxproof.inference.model import load_model

    rows, failed = [], False
    with load_model(model, engine, units=units) as loaded:
        for file, answer in loaded.classify_files(files, up=up, top=top):
            if isinstance(answer, VoxproofError):
                logging.getLogger("voxproof").error(answer)
                failed = True
            elif as_json:
                rows.append({"file": str(file), "label": answer.label, "scores": answer.scores})
            else:
                print(f"{file}: " + ", ".join(f"{name} {score:.2f}" for name, score in answer.scores.items()))
    if as_json:
        print_json(rows)
    raise Exit(int(failed))


@app.command()
def export(
    model: Annotated[str, Argument(help="A run folder, or a shipped model.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="A new folder. Default: MODEL-export.")] = None,
) -> None:
    """Write ONNX, and a deploy prototxt with weights."""
    from voxproof.inference.export import export

    print(export(model, out or f"{Path(model).resolve()}-export"))

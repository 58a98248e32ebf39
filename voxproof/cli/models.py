"""Commands that train and use models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from voxproof.cli import common
from voxproof.cli.common import app, print_json

if TYPE_CHECKING:
    from voxproof.corrupt import Corruption
    from voxproof.study.results import Evaluation

Occlusions = Annotated[str | None, Option(metavar="10,20,30", help="Occlusion levels, in percent.")]
Noises = Annotated[str | None, Option(metavar="0.1,1,2%", help="Noise levels, in file units or of the size.")]
Draws = Annotated[int, Option(min=1, help="Random draws of each corruption.")]
Split = Annotated[str, Option(metavar="test|validation|train|all")]
Clean = Annotated[bool, Option("--clean", help="No sweep: clean objects only.")]


@app.command()
def recipes() -> None:
    """List the nets that `train` knows."""
    from voxproof.nets.recipes import RECIPES

    for recipe in RECIPES.values():
        print(f"{recipe.name:30}{recipe.summary}; {recipe.iterations:,} iterations")
    print("\nAny <grid>-<occupancy>-<size>[-3d][-augmented] works too, as does the path of a solver file.")


@app.command()
def train(
    recipe: Annotated[str, Argument(metavar="RECIPE|SOLVER", help="A recipe's name, or a solver prototxt.")],
    out: Annotated[Path, Option(metavar="RUN", help="The run folder. The same command carries on in it.")],
    data: Annotated[Path | None, Option(metavar="DIR", help="Clouds or meshes. Default: the net's source.")] = None,
    engine: common.Engine = None,
    iterations: common.Iterations = None,
    seed: Annotated[int | None, Option(min=0, help="Default: 0, or the files' own.")] = None,
    precision: common.Precision = "auto",
) -> None:
    """Train a net, and keep its best and last snapshots."""
    from voxproof.study.training import train

    best = train(recipe, data, out, engine=engine, iterations=iterations, seed=seed, precision=precision).record.best
    print(f"{out}: best validation accuracy {best.validation:.3f}, at iteration {best.iteration}")


def _sweep(occlusion: str | None, noise: str | None, noise_axis: str, clean: bool) -> "list[Corruption]":
    from voxproof.corrupt import parse_corruptions
    from voxproof.study.evaluation import DEFAULT_NOISE, DEFAULT_OCCLUSION

    if occlusion is None and noise is None and not clean:
        return parse_corruptions(DEFAULT_OCCLUSION, DEFAULT_NOISE, noise_axis)
    occlusions, noises = ([level for level in (text or "").split(",") if level.strip()] for text in (occlusion, noise))
    return parse_corruptions(occlusions, noises, noise_axis)


def _print_evaluation(result: "Evaluation", as_json: bool) -> None:
    from voxproof.report.tables import confusion_table, robustness_table

    if as_json:
        print_json(result.summary())
    else:
        print(f"{robustness_table(result).to_text()}\n\n{confusion_table(result).to_text()}")


@app.command()
def evaluate(
    model: Annotated[str, Argument(help="A run folder.")],
    data: common.Data,
    occlusion: Occlusions = None,
    noise: Noises = None,
    noise_axis: common.NoiseAxis = "z",
    clean: Clean = False,
    draws: Draws = 5,
    seed: common.Seed = 0,
    split: Split = "test",
    engine: common.Engine = None,
    precision: common.Precision = "auto",
    batch_size: Annotated[int, Option(min=1, help="Objects scored at once.")] = 64,
    as_json: common.Json = False,
) -> None:
    """Measure accuracy, clean and under occlusion and noise.

    With no levels given, the sweep is occlusion of 10, 20 and 30 %, and noise of 0.5, 1, 2 and 5 % of the size.
    """
    from voxproof.study.evaluation import evaluate

    corruptions = _sweep(occlusion, noise, noise_axis, clean)
    result = evaluate(
        model,
        data,
        corruptions,
        draws=draws,
        seed=seed,
        split=split,
        engine=engine,
        precision=precision,
        batch_size=batch_size,
    )
    _print_evaluation(result, as_json)

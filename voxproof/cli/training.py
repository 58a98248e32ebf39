"""Commands that train models."""

import re
from copy import replace
from pathlib import Path
from typing import Annotated, Any

from voxproof.cli import common
from voxproof.cli.commands import Argument, Option
from voxproof.cli.common import app, listed
from voxproof.errors import VoxproofError

_NEAR_CHANCE = 0.35
"""Two classes that look the same are taken for each other half of the time."""


@app.command()
def recipes(
    name: Annotated[str | None, Argument(help="One recipe.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Write its net and solver here, ready to edit.")] = None,
    data: Annotated[Path | None, Option(metavar="DIR", help="Fit those files to this data set's classes.")] = None,
) -> None:
    """List the nets that `train` knows, or write one out."""
    from voxproof.nets.committed import write_for_editing
    from voxproof.nets.recipes import PATTERNS, RECIPES, recipe

    if out and not name:
        raise VoxproofError("say which recipe to write: voxproof recipes NAME --out DIR")
    if name and out:
        solver = write_for_editing(recipe(name), out, data)
        print(f"Edit {solver.with_name('net.prototxt')}, and then run: voxproof train {solver} --data DATA --out RUN")
        return
    for each in [recipe(name)] if name else RECIPES.values():
        print(f"{each.name:29} {each.summary}; {each.iterations:,} iterations")
    if not name:
        print("\nThe path of a solver file works too, as does any name of these forms:", *PATTERNS, sep="\n  ")


def _shares(texts: list[str] | None) -> list[float]:
    try:
        return [float(text.removesuffix("%")) for text in listed(texts)]
    except ValueError:
        raise VoxproofError("--share takes a number for each --data, such as 0.7,0.3") from None


def _with_sensor(recipe: str, size: str | None, span: str | None, **others: Any) -> Any:
    from voxproof.nets.recipes import parts_recipe
    from voxproof.scan.capture import SimulatedCamera

    given = {name: value for name, value in others.items() if value is not None}
    try:
        given |= zip(("width", "height"), map(int, re.split("[xX×,]", size)), strict=True) if size else ()
        given |= zip(("near", "far"), map(float, listed(span)), strict=True) if span else ()
    except ValueError:
        raise VoxproofError("write the sensor as --sensor-size 640x480 and --sensor-range 0.5,1.5") from None
    if given and recipe != "parts":
        raise VoxproofError("the --sensor options are for the recipe `parts`")
    return parts_recipe(SimulatedCamera(**given)) if given else recipe


@app.command()
def train(
    recipe: Annotated[str, Argument(metavar="RECIPE|SOLVER", help="A recipe's name, a solver file, or FILE.py:NAME.")],
    out: Annotated[Path, Option(metavar="RUN", help="The run folder. The same command carries on in it.")],
    data: Annotated[
        list[Path] | None,
        Option(metavar="DIR", help="Clouds or meshes; repeat it for several. Default: the net's source."),
    ] = None,
    share: Annotated[list[str] | None, Option(metavar="0.7,0.3", help="Each --data's share of the batches.")] = None,
    other: common.Other = None,
    start_from: Annotated[str | None, Option("--from", metavar="MODEL", help="Fine-tune this model.")] = None,
    pretrained: Annotated[
        Path | None, Option(metavar="DIR", help="The recipe's pretrained weights. Default: download them.")
    ] = None,
    teacher: Annotated[list[str] | None, Option(metavar="MODEL", help="Distil this model. Repeatable.")] = None,
    iterations: common.Iterations = None,
    epochs: Annotated[float | None, Option(help="The length in passes over the training objects instead.")] = None,
    lr: Annotated[float | None, Option(help="The learning rate at the start.")] = None,
    batch_size: Annotated[int | None, Option(min=1, help="Objects in a batch.")] = None,
    seed: Annotated[int | None, Option(min=0, help="Default: 0, or the files' own.")] = None,
    units: common.Units = None,
    up: common.Up = None,
    augment: Annotated[
        list[str] | None,
        Option(
            metavar="KIND=LEVEL", help="Also give half the objects this corruption, at up to this level. Repeatable."
        ),
    ] = None,
    encoding: common.OwnEncoding = None,
    sensor_size: Annotated[str | None, Option(metavar="640x480", help="parts: the depth image's pixels.")] = None,
    sensor_fov: Annotated[float | None, Option(metavar="58", help="parts: degrees from left to right.")] = None,
    sensor_range: Annotated[
        str | None, Option(metavar="0.5,1.5", help="parts: how far away they are, in metres.")
    ] = None,
    sensor_noise: Annotated[
        float | None, Option(metavar="1.5", help="parts: a depth's deviation at 1 m, in mm.")
    ] = None,
    name: common.Name = None,
    engine: common.Engine = None,
    precision: common.Precision = "auto",
    trust_code: common.TrustCode = False,
) -> None:
    """Train a net, and keep its best and last snapshots."""
    from voxproof.training.train import train

    with common.printing_aside():
        added = common.together(common.corruptions(None, None, "z", augment))
        chosen = _with_sensor(recipe, sensor_size, sensor_range, field_of_view=sensor_fov, noise=sensor_noise)
        at_random = [replace(each, chance=0.5, spread="uniform") for each in added]
        run = common.forward(train, chosen, data, out, share=_shares(share), augment=at_random)
    if (best := run.record.best).validation is None:
        print(f"{out}: trained on {run.record.objects['train']} objects, with none left to validate on")
    else:
        print(f"{out}: keeps iteration {best.iteration}, with a validation accuracy of {best.validation:.3f}")
    for first, second, often in best.confused[:5]:
        verdict = f"cannot tell {first} from {second}" if often >= _NEAR_CHANCE else f"confuses {first} and {second}"
        print(f"It {verdict}: one is taken for the other in {often:.0%} of their validation cases.")

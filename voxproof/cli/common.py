"""The application, and the arguments that several commands share."""

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from voxproof import __version__

if TYPE_CHECKING:
    from voxproof.corrupt import Corruption
    from voxproof.io.derive import Outcome

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

Source = Annotated[Path, Argument(metavar="SRC", help="A file, or a tree of files.")]
Destination = Annotated[Path, Argument(metavar="DST", help="Where to write. A tree is mirrored.")]
Data = Annotated[Path, Option(metavar="DIR", help="A data set of clouds or meshes, or a list file.")]
Force = Annotated[bool, Option("--force", help="Replace outputs that this command did not make.")]
Workers = Annotated[int | None, Option(min=1, help="Threads. Default: one for each core.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")]
Engine = Annotated[str | None, Option(metavar="caffe|torch", help="Default: torch where it is installed.")]
Precision = Annotated[str, Option(metavar="auto|float32|mixed", help="auto is mixed on a GPU, float32 on a CPU.")]
Iterations = Annotated[int | None, Option(min=1, help="Default: the recipe's or the solver's.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on standard output.")]
Occlusion = Annotated[str | None, Option(metavar="PERCENT", help="Remove this share of the points, as one patch.")]
Noise = Annotated[str | None, Option(metavar="SIGMA", help="Gaussian noise: 1 is in file units, 2% of the size.")]
NoiseAxis = Annotated[str, Option(metavar="z|xyz", help="The axes that get noise.")]
OtherCorruptions = Annotated[
    list[str] | None, Option(metavar="KIND=LEVEL", help="Another corruption, such as view=30 or yaw=180. Repeatable.")
]
Up = Annotated[str, Option(metavar="x|y|z|-x|-y|-z", help="The axis that points up in the files.")]
Units = Annotated[str | None, Option(metavar="m|cm|mm|in|ft", help="The files' units, for nets that see real heights.")]
Size = Annotated[int, Option(help="Cells along each side of the grid.")]
Occupancy = Annotated[str, Option(metavar="binary|density|area", help="What a cell holds.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"voxproof {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Show no progress.")] = False,
) -> None:
    """Train 3D object classifiers from CAD models, and measure them under sensor noise and occlusion."""
    if quiet:
        logging.getLogger("voxproof").setLevel(logging.WARNING)


def given(value: str | None) -> list[str]:
    return [] if value is None else [value]


def corruptions(occlusion: list[str], noise: list[str], axis: str, others: list[str] | None) -> list[Corruption]:
    from voxproof.corrupt import parse_corruptions, parse_kind

    return [each for text in others or () for each in parse_kind(text)] + parse_corruptions(occlusion, noise, axis)


def print_json(value: object) -> None:
    print(json.dumps(value))


def finish(outcome: Outcome, destination: Path) -> None:
    """Sum a batch up. Its failures were logged as they came."""
    counts = {"done": outcome.made, "already current": outcome.current, "failed": len(outcome.failures)}
    if sum(counts.values()) > 1 or not outcome.failures:
        summary = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
        logging.getLogger("voxproof").info("%s: %s", destination, summary)
    if outcome.failures:
        raise typer.Exit(1)

"""The application, and the arguments that several commands share."""

import json
import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import click
from click.exceptions import Exit

from voxproof import __version__
from voxproof.cli.commands import Application, Argument, Option
from voxproof.errors import VoxproofError

if TYPE_CHECKING:
    from voxproof.corrupt import Corruption
    from voxproof.io.derive import Outcome


def _print_version(_context: click.Context, _parameter: click.Parameter, wanted: bool) -> None:
    if wanted:
        print(f"voxproof {__version__}")
        raise Exit


_SECTIONS = {
    "Train and measure": ["train", "evaluate", "report", "benchmark", "recipes"],
    "Use a model": ["classify", "detect", "export"],
    "Look at data": ["info", "show", "audit"],
    "Make data": ["convert", "corrupt", "resize", "voxelize", "fetch", "modelnet-c", "modelnet40-c"],
    "Set up and try out": ["setup", "doctor", "demo", "experiment", "cache"],
}


@click.group(cls=Application, sections=_SECTIONS)
@click.option("--version", is_flag=True, expose_value=False, callback=_print_version, help="Print the version.")
@click.option("--quiet", "-q", is_flag=True, help="Show no progress.")
def app(quiet: bool) -> None:
    """Train 3D object classifiers from CAD models, and measure them under sensor noise and occlusion."""
    if quiet:
        logging.getLogger("voxproof").setLevel(logging.WARNING)


Source = Annotated[Path, Argument(metavar="SRC", help="A file, or a tree of files.")]
Destination = Annotated[Path, Argument(metavar="DST", help="Where to write. A tree is mirrored.")]
Data = Annotated[
    list[Path], Option(metavar="DIR", help="A data set of clouds or meshes, or a list file. Repeat it for several.")
]
Other = Annotated[
    list[Path] | None, Option(metavar="DIR", help="Objects that are none of the classes, as a folder or a list.")
]
Force = Annotated[bool, Option("--force", help="Replace outputs that this command did not make.")]
Workers = Annotated[int | None, Option(min=1, help="Threads. Default: one for each core.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")]
Engine = Annotated[str | None, Option(metavar="caffe|torch", help="Default: torch where it is installed.")]
Precision = Annotated[str, Option(metavar="auto|float32|mixed", help="auto is mixed on a GPU, float32 on a CPU.")]
Iterations = Annotated[int | None, Option(min=1, help="Default: the recipe's or the solver's.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on standard output.")]
Occlusion = Annotated[
    list[str] | None, Option(metavar="PERCENT", help="Remove this share of the points, as one patch.")
]
Noise = Annotated[list[str] | None, Option(metavar="SIGMA", help="Gaussian noise: 1 is in file units, 2% of the size.")]
NoiseAxis = Annotated[str, Option(metavar="z|xyz", help="The axes that get noise.")]
OtherCorruptions = Annotated[
    list[str] | None,
    Option(
        metavar="KIND=LEVEL", help="Another corruption, such as view=30, or your own as mine.py:shear=0.1. Repeatable."
    ),
]
Up = Annotated[
    str | None, Option(metavar="AXIS|X,Y,Z", help="What points up, such as -y. Default: the file's word, or z.")
]
Units = Annotated[str | None, Option(metavar="m|cm|mm|in|ft", help="The files' units, for models that use real sizes.")]
Floor = Annotated[float | None, Option(metavar="Z", help="The floor's height along up, in the files' units.")]
Net = Annotated[Path | None, Option(metavar="PROTOTXT", help="For a .caffemodel, the net that it was trained with.")]
Classes = Annotated[str | None, Option(metavar="A,B,C", help="For a .caffemodel whose data is not here, its classes.")]
TrustCode = Annotated[bool, Option("--trust-code", help="Let the model or net run the Python code that it names.")]
Name = Annotated[str | None, Option(help="What reports and exports call it.")]
OwnEncoding = Annotated[str | None, Option("--encoding", metavar="FILE.py:NAME", help="Your own encoding.")]
Size = Annotated[int, Option(help="Cells along each side of the grid.")]
Occupancy = Annotated[str, Option(metavar="binary|density|area", help="What a cell holds.")]


def forward[Result](function: Callable[..., Result], *arguments: object, **converted: object) -> Result:
    """Call `function` with `converted`, and with each option given that has the name of one of its keywords."""
    keywords = {name for name, each in signature(function).parameters.items() if each.kind is each.KEYWORD_ONLY}
    given = click.get_current_context().params
    return function(*arguments, **{name: given[name] for name in keywords if given.get(name) is not None} | converted)


def listed(texts: Sequence[str] | str | None) -> list[str]:
    """The comma-separated values of an option, however often it was given."""
    parts = ",".join([texts] if isinstance(texts, str) else texts or ()).split(",")
    return [part.strip() for part in parts if part.strip()]


def corruptions(
    occlusion: list[str] | None, noise: list[str] | None, axis: str, others: list[str] | None
) -> list[Corruption]:
    from voxproof.corrupt import parse_corruptions, parse_kind

    own = [each for text in others or () for each in parse_kind(text)]
    return own + parse_corruptions(listed(occlusion), listed(noise), axis)


def together(corruptions: list[Corruption]) -> list[Corruption]:
    """For a command that applies them all to one cloud, where several levels of a kind would not mean a sweep."""
    names = [each.name for each in corruptions]
    for name in {name for name in names if names.count(name) > 1}:
        raise VoxproofError(f"{name} is given more than once: this command takes one level of each corruption")
    return corruptions


@contextmanager
def printing_aside() -> Iterator[None]:
    """What the user's own code prints goes to standard error, so that it cannot get into the results."""
    with redirect_stdout(sys.stderr):
        yield


def print_json(value: object) -> None:
    print(json.dumps(value))


def finish(outcome: Outcome, destination: Path) -> None:
    """Sum a batch up. Its failures were logged as they came."""
    counts = {"done": outcome.made, "already current": outcome.current, "failed": len(outcome.failures)}
    if sum(counts.values()) > 1 or not outcome.failures:
        summary = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
        logging.getLogger("voxproof").info("%s: %s", destination, summary)
    if outcome.failures:
        raise Exit(1)

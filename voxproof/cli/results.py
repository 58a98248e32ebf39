"""Commands that make pictures, pages and the papers' tables."""

from pathlib import Path
from typing import Annotated

from voxproof.cli import common
from voxproof.cli.commands import Argument, Option
from voxproof.cli.common import app


@app.command()
def show(
    file: Path,
    out: Annotated[Path | None, Option(metavar="PNG", help="Default: a window.")] = None,
    grid: Annotated[str | None, Option(metavar="adaptive|fixed|oriented", help="Draw this grid of it.")] = None,
    size: common.Size = 32,
    occupancy: common.Occupancy = "binary",
    recipe: Annotated[str | None, Option(help="Draw what this recipe's net is fed.")] = None,
    encoding: common.OwnEncoding = None,
    up: common.Up = None,
    occlusion: common.Occlusion = None,
    noise: common.Noise = None,
    noise_axis: common.NoiseAxis = "z",
    corruption: common.OtherCorruptions = None,
    seed: common.Seed = 0,
) -> None:
    """Draw a mesh, a cloud or its grid, with any corruption."""
    from voxproof.encode import Grid
    from voxproof.report.show import show

    drawn: object = encoding
    if recipe and not encoding:
        from voxproof.nets import recipes

        drawn = recipes.recipe(recipe).feed.encoding.for_testing()
    elif not encoding and (grid or Grid(size=size, occupancy=occupancy) != Grid()):
        drawn = Grid(grid=grid or "adaptive", size=size, occupancy=occupancy)
    corruptions = common.together(common.corruptions(occlusion, noise, noise_axis, corruption))
    show(file, out, corruptions=corruptions, encoding=drawn, seed=seed, up=up)


@app.command()
def report(
    runs: Annotated[
        list[Path],
        Argument(metavar="MODEL...", help="Runs, exports, shipped models, .caffemodel files or saved evaluations."),
    ],
    out: Annotated[Path, Option(metavar="HTML", help="It replaces only an earlier report.")] = Path("report.html"),
    data: Annotated[
        list[Path] | None,
        Option(metavar="DIR", help="Show results on this data. Repeatable. Default: as last evaluated, or trained."),
    ] = None,
    split: Annotated[str | None, Option(metavar="test|validation|train|all", help="Which objects to score.")] = None,
    other: common.Other = None,
    units: common.Units = None,
    up: common.Up = None,
    floor: common.Floor = None,
    net: common.Net = None,
    classes: common.Classes = None,
    trust_code: common.TrustCode = False,
    name: Annotated[list[str] | None, Option(help="What to call a model. Repeat it for each, in order.")] = None,
    paper: Annotated[
        Path | None, Option(metavar="DIR", help="Also write LaTeX tables, CSV, and PDF and SVG figures here.")
    ] = None,
    paper_width: Annotated[float, Option(metavar="INCHES", help="The width of those figures.")] = 3.3,
) -> None:
    """Describe and compare models on one HTML page."""
    from voxproof.report.page import write_report

    with common.printing_aside():
        common.forward(write_report, runs, out, classes=common.listed(classes), names=name or ())
    print(*filter(None, (out, paper)), sep="\n")


@app.command()
def experiment(
    name: Annotated[str, Argument(help="A table or figure of a paper: table2, all, fusion-table2, fusion-all…")],
    data: Annotated[Path, Option(metavar="DIR", help="ModelNet10's meshes, or any data set.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: runs/<schedule>.")] = None,
    schedule: Annotated[str, Option(metavar="paper|cpu-full|cpu|tiny", help="How long each net trains.")] = "paper",
    iterations: Annotated[int | None, Option(min=1, help="Train every net for this long instead.")] = None,
    engine: common.Engine = None,
    precision: common.Precision = "auto",
    cluster: common.Cluster = None,
    units: Annotated[
        str | None, Option(metavar="m|cm|mm|in|ft", help="fusion-*, real-scans: the data's units.")
    ] = None,
    scans: Annotated[
        Path | None, Option(metavar="DIR", help="fusion-*: labelled scans in metres. Default: simulated ones.")
    ] = None,
    cad: Annotated[Path | None, Option(metavar="DIR", help="real-scans: CAD models of the same classes.")] = None,
    other: Annotated[Path | None, Option(metavar="DIR", help="real-scans: scans of none of the classes.")] = None,
    extra: Annotated[Path | None, Option(metavar="DIR", help="real-scans: more scans, only to train on.")] = None,
) -> None:
    """Regenerate a table or figure, from raw meshes."""
    from voxproof.papers.experiments import run_experiment

    common.forward(run_experiment, name, data, out or Path("runs", schedule))

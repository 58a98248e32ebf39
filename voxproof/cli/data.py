"""Commands that read and write meshes, clouds and grids."""

from pathlib import Path
from typing import Annotated

from voxproof.cli import common
from voxproof.cli.commands import Argument, Option
from voxproof.cli.common import app, finish


@app.command()
def fetch(
    name: Annotated[str, Argument(metavar="modelnet10|modelnet40")],
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")],
    url: Annotated[str | None, Option(help="A mirror of the archive.")] = None,
) -> None:
    """Download, check and unpack ModelNet."""
    from voxproof.io.fetch import fetch

    print(fetch(name, folder, url=url))


@app.command()
def convert(
    source: common.Source,
    destination: common.Destination,
    preset: Annotated[str, Option(metavar="default|paper", help="paper: a leaf of 0.7 file units.")] = "default",
    leaf: Annotated[float | None, Option(help="The voxel filter's cube. Default: 1/128 of the longest side.")] = None,
    ply: Annotated[Path | None, Option(metavar="DIR", help="Also write each mesh as PLY here.")] = None,
    views: Annotated[bool, Option("--views", help="Write the 42 single views instead of the merged cloud.")] = False,
    up: common.Up = None,
    link: Annotated[bool, Option("--link", help="Point data/clouds, which prototxt/ reads, at DST.")] = False,
    force: common.Force = False,
    workers: common.Workers = None,
    cluster: common.Cluster = None,
) -> None:
    """Ray-trace meshes into PCD clouds."""
    from voxproof.io.link import link_clouds
    from voxproof.scan import convert, scanner

    settings = scanner.preset(preset) if leaf is None else scanner.preset(preset).replace(leaf=leaf)
    outcome = convert.convert(
        source, destination, settings, ply=ply, views=views, up=up, force=force, workers=workers, cluster=cluster
    )
    if link:
        link_clouds(destination)
    finish(outcome, destination)


@app.command()
def resize(
    source: common.Source,
    destination: common.Destination,
    units: Annotated[
        str | None,
        Option(metavar="m|cm|mm|in|ft", help="The files' units. Default: their own word, or a size drawn by class."),
    ] = None,
    force: common.Force = False,
    workers: common.Workers = None,
    cluster: common.Cluster = None,
) -> None:
    """Write clouds in metres."""
    from voxproof.scan.resize import resize

    finish(resize(source, destination, units=units, force=force, workers=workers, cluster=cluster), destination)


@app.command(hidden=True)
def to_ply(
    source: common.Source, destination: common.Destination, force: common.Force = False, workers: common.Workers = None
) -> None:
    """Rewrite meshes as binary PLY."""
    from voxproof.scan.convert import convert_to_ply

    finish(convert_to_ply(source, destination, force=force, workers=workers), destination)


@app.command()
def corrupt(
    source: common.Source,
    destination: common.Destination,
    occlusion: common.Occlusion = None,
    noise: common.Noise = None,
    noise_axis: common.NoiseAxis = "z",
    corruption: common.OtherCorruptions = None,
    seed: common.Seed = 0,
    force: common.Force = False,
    workers: common.Workers = None,
    cluster: common.Cluster = None,
) -> None:
    """Write occluded or noisy copies of clouds."""
    from voxproof.corrupt.files import corrupt_files

    corruptions = common.together(common.corruptions(occlusion, noise, noise_axis, corruption))
    outcome = corrupt_files(source, destination, corruptions, seed=seed, force=force, workers=workers, cluster=cluster)
    finish(outcome, destination)


@app.command()
def voxelize(
    source: common.Source,
    destination: Annotated[Path, Argument(metavar="DST.npy|.h5|.lmdb")],
    grid: Annotated[str, Option(metavar="adaptive|fixed|oriented", help="How the grid fits the cloud.")] = "adaptive",
    size: common.Size = 32,
    occupancy: common.Occupancy = "binary",
    split: Annotated[str | None, Option(metavar="train|validation|test|all", help="Write only this split.")] = None,
    force: common.Force = False,
) -> None:
    """Write voxel grids as .npy, HDF5 or LMDB."""
    from voxproof.encode import Grid
    from voxproof.training.tensor_files import voxelize_files

    encoding = Grid(grid=grid, size=size, occupancy=occupancy)
    finish(voxelize_files(source, destination, encoding, split=split, force=force), destination)

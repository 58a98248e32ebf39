"""Every encoding that a recipe uses, the descriptors, and the command that writes grids."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, get_args

import numpy as np
import open3d as o3d

from benchmarks.inputs import SMALL, Inputs
from benchmarks.peers import descriptors
from benchmarks.peers.encodings import PEERS, histogram, surface
from benchmarks.timing import VOXPROOF, Work, Workspace, close, command, script
from voxproof.encode import Encoding, Grid
from voxproof.encode.descriptors import DESCRIPTORS
from voxproof.encode.modal import Modal
from voxproof.geometry.normals import estimate_surface
from voxproof.io import Points
from voxproof.nets.recipes import RECIPES
from voxproof.seeding import generator

_HISTOGRAM = "`histogramdd`"


def title(encoding: Encoding) -> str:
    """As it is written in Python."""
    defaults = type(encoding)().to_dict()
    changed = (f"{key}={value!r}" for key, value in encoding.to_dict().items() if value != defaults[key])
    return f"`{type(encoding).__name__}({', '.join(changed)})`"


def _seeded(encode: Callable[..., Any], *arguments: Any) -> Work:
    """Every call draws the same numbers. Winding a generator back is much quicker than seeding one."""
    rng = generator("encode")
    start = rng.bit_generator.state

    def work() -> Any:
        rng.bit_generator.state = start
        return encode(*arguments, rng)

    return work


def _same_grids(ours: Path, theirs: Path) -> bool:
    """Ours are in another order."""
    one, other = (np.load(path).reshape(-1, 32**3) for path in (ours, theirs))
    return close(one.sum(axis=0), other.sum(axis=0))


def _commands(bench: Workspace, inputs: Inputs, work: str, given: str, source: Path) -> None:
    ours = inputs.writing(".npy", lambda out: command(*VOXPROOF, "voxelize", source, out, "--split=all"))
    bench.compare(
        work, given, ours, {"NumPy": inputs.writing(".npy", partial(script, "voxelize", source))}, _same_grids
    )


def _open3d_normals(points: Points) -> np.ndarray:
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points.astype(float)))
    cloud.estimate_normals(o3d.geometry.KDTreeSearchParamKNN(25))
    return np.asarray(cloud.normals)


def _normals(bench: Workspace, points: Points) -> None:
    """Open3D fits a plane to each point's neighbours, and we to each cell's, so half must be within 10°."""
    peers: dict[str, Work] = {"Open3D": partial(_open3d_normals, points), "NumPy": lambda: surface(points)[0].T}
    bench.compare(
        "Normals",
        f"{len(points):,} points",
        partial(estimate_surface, points),
        peers,
        lambda ours, theirs: np.median(np.abs((ours.normals * theirs).sum(axis=1))) > np.cos(np.radians(10)),
    )


def _encodings(bench: Workspace, inputs: Inputs) -> None:
    used = [recipe.feed.encoding for recipe in RECIPES.values()]
    for encoding in dict.fromkeys([*used, *(kind() for kind in get_args(Encoding) if kind not in map(type, used))]):
        settings = encoding.to_dict()
        ways = {"NumPy": PEERS[settings["type"]]} if settings["type"] in PEERS else {}
        if not ways:
            print(f"{title(encoding)} has no peer in benchmarks/peers/encodings.py")
        if isinstance(encoding, Grid) and encoding.grid != "oriented" and encoding.occupancy != "area":
            ways[_HISTOGRAM] = histogram
        for given, points in inputs.clouds.items():
            peers = {name: _seeded(way, settings, points) for name, way in ways.items()}
            # Rounding may put a point on either side of a cell's wall.
            agree = partial(close, outliers=0.005)
            if isinstance(encoding, Modal):  # At an edge, our normal is only near the least eigenvector.
                agree = partial(close, outliers=0.1, tolerance=0.02)
            bench.compare(title(encoding), given, _seeded(encoding.encode, points), peers, agree, {_HISTOGRAM: 10})


def run(bench: Workspace, inputs: Inputs) -> None:
    _encodings(bench, inputs)
    for name, describe in DESCRIPTORS.items():
        for given, points in inputs.clouds.items():
            ours, peer = (_seeded(each, points) for each in (describe, descriptors.PEERS[name]))
            bench.compare(f"Descriptor: {name}", given, ours, {"NumPy, SciPy": peer}, partial(close, outliers=0.1))
    for count in (SMALL, 100_000):
        _normals(bench, inputs.cloud(count))
    if bench.wants(work := "`voxproof voxelize`"):
        for given, source in inputs.sources.items():
            _commands(bench, inputs, work, given, source)

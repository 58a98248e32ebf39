"""Every row of `KINDS`, and the command that writes corrupted files."""

from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from benchmarks.inputs import Inputs
from benchmarks.peers.corruptions import PEERS, TREE, Damage
from benchmarks.timing import VOXPROOF, Workspace, close, command, script
from voxproof.corrupt import KINDS, Corruption
from voxproof.io import Points, find_files, read_cloud
from voxproof.seeding import generator

_LEVELS = {"occlusion": 30, "yaw": 180, "view": 20}
_WHOLE_LEVEL = 3


def _apply(peer: Damage, points: Points, corruption: Corruption) -> np.ndarray:
    return peer(points, corruption.level, generator(KINDS[corruption.kind].family, "", 0, 0))


def _same_view(ours: Points, theirs: Points) -> bool:
    """Rounding moves a point over a pixel's edge, and the noise of every later pixel then differs."""
    gaps = KDTree(theirs).query(ours)[0]
    return abs(len(ours) / len(theirs) - 1) < 0.02 and np.quantile(gaps, 0.99) < 0.02 * np.ptp(ours)


def _same_files(ours: Path, theirs: Path) -> bool:
    """Of two points at the occlusion's very edge either may go, which shifts the rows between them."""
    pairs = zip(find_files(ours), find_files(theirs), strict=True)
    clouds = [(read_cloud(one).points, read_cloud(other).points) for one, other in pairs]
    return all(a.shape == b.shape and close(a.std(axis=0, dtype=float), b.std(axis=0, dtype=float)) for a, b in clouds)


def _commands(bench: Workspace, inputs: Inputs, work: str, given: str, source: Path) -> None:
    ours = inputs.writing("", lambda out: command(*VOXPROOF, "corrupt", source, out, "--occlusion=30", "--noise=1%"))
    bench.compare(work, given, ours, {"NumPy": inputs.writing("", partial(script, "corrupt", source))}, _same_files)


def run(bench: Workspace, inputs: Inputs) -> None:
    for name, kind in KINDS.items():
        if kind.on_meshes:
            continue
        corruption = Corruption(kind=name, level=_WHOLE_LEVEL if kind.whole else _LEVELS.get(kind.family, 1))
        if name not in PEERS:
            print(f"{name} has no peer in benchmarks/peers/corruptions.py")
        for given, points in inputs.clouds.items():
            peers = {peer: partial(_apply, each, points, corruption) for peer, each in PEERS.get(name, {}).items()}
            agree = _same_view if kind.family == "view" else close
            work = f"`{name}={corruption.level:g}`"
            bench.compare(work, given, partial(corruption.apply, points), peers, agree, {TREE: 10})
    if bench.wants(work := "`voxproof corrupt`"):
        for given, source in inputs.sources.items():
            _commands(bench, inputs, work, given, source)

"""Each table and figure that result files alone can make, by the name of its file."""

from collections.abc import Callable
from functools import partial

from matplotlib.figure import Figure

from voxproof.papers.occlusion import claims, tables
from voxproof.papers.occlusion.curves import LEARNING, curves
from voxproof.papers.occlusion.measured import Measured
from voxproof.papers.occlusion.schedules import NET_3D
from voxproof.papers.occlusion.tables import BASELINES, BEST_NET, NOISES, NOISY, OCCLUDED, SMALL_NET
from voxproof.report.markup import Table

_BY_GRID = [[f"{grid}-density-{size}" for size in (32, 48, 64)] for grid in ("fixed", "adaptive")]
_DENSITY = [name for group in _BY_GRID for name in group]
_BINARY = (SMALL_NET, BEST_NET)
_SWEEPS = ("occlusion", *NOISES)

TABLES: dict[str, Callable[[Measured], Table]] = {
    "table1": tables.table1,
    "table2": tables.table2,
    "table3": tables.table3,
    "figure14": partial(tables.accuracies, _DENSITY),
    "figure15": partial(tables.sweep, _DENSITY, OCCLUDED),
    "figure16": partial(tables.sweep, _DENSITY, NOISY),
    "figure17": partial(tables.sweep, _BINARY, OCCLUDED + NOISY),
    "figure18": partial(tables.accuracies, (NET_3D, SMALL_NET)),
    "figure19": partial(tables.sweep, ["pointnet"], OCCLUDED + NOISY),
    "baselines": partial(tables.accuracies, BASELINES),
    "future-work": tables.future_work,
    "timings": tables.timings,
    "gap": tables.gap,
    "leak": tables.leak,
    "claims": claims.verdicts,
    "comparisons": claims.comparisons,
    "controls": tables.pointnet_controls,
}
FIGURES: dict[str, Callable[[Measured], Figure]] = {
    "figure14": partial(curves, _BY_GRID, [LEARNING]),
    "figure15": partial(curves, _BY_GRID, ["occlusion"]),
    "figure16": partial(curves, _BY_GRID, NOISES),
    "figure17": partial(curves, [_BINARY], [LEARNING, *_SWEEPS]),
    "figure18": partial(curves, [(NET_3D, SMALL_NET)], [LEARNING]),
    "figure19": partial(curves, [["pointnet"]], [LEARNING, *_SWEEPS], controls=True),
    "baselines": partial(curves, [BASELINES], [LEARNING, *_SWEEPS]),
}

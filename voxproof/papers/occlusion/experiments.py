"""The noise and occlusion paper's experiments, from meshes to finished tables and figures."""

from dataclasses import replace
from pathlib import Path

from matplotlib.figure import Figure

from voxproof.engines import get_engine
from voxproof.io import index
from voxproof.nets.recipes import FUTURE_WORK, PAPER_CELLS
from voxproof.papers.common import Experiment, Request, write_outputs
from voxproof.papers.occlusion import pictures
from voxproof.papers.occlusion.leak import measure_leak
from voxproof.papers.occlusion.measured import Measured
from voxproof.papers.occlusion.outputs import FIGURES, TABLES
from voxproof.papers.occlusion.schedules import NET_3D, SCHEDULES
from voxproof.papers.occlusion.suspects import SUSPECTS
from voxproof.papers.occlusion.tables import BASELINES, BEST_NET, SMALL_NET
from voxproof.papers.occlusion.timings import measure_timings
from voxproof.papers.prepared import clouds_of
from voxproof.papers.trials import Workspace, run_trials

_DENSITY = [name for name in PAPER_CELLS if "density" in name]
# The 3D net costs the most, so it is last.
_ALL_NETS = (*PAPER_CELLS, "voxnet", "pointnet", *FUTURE_WORK, NET_3D)
EXPERIMENTS = {
    "table1": Experiment("The confusion matrix of the best net", [BEST_NET], ["table1"]),
    "table2": Experiment("Clean accuracy of all nine nets", [*PAPER_CELLS, NET_3D], ["table2"]),
    "table3": Experiment("The best net against PointNet, under corruption", [BEST_NET, "pointnet"], ["table3"]),
    "figure14": Experiment("Learning curves on density grids", _DENSITY, ["figure14"]),
    "figure15": Experiment("Density grids under occlusion", _DENSITY, ["figure15"]),
    "figure16": Experiment("Density grids under noise", _DENSITY, ["figure16"]),
    "figure17": Experiment("Binary grids: learning, occlusion and noise", [SMALL_NET, BEST_NET], ["figure17"]),
    "figure18": Experiment("Learning curves of the 3D net", [SMALL_NET, NET_3D], ["figure18"]),
    "figure19": Experiment("PointNet: learning, occlusion and noise", ["pointnet"], ["figure19", "controls"]),
    "pictures": Experiment("Grids, corruptions and the most confused classes", [BEST_NET], ["pictures"]),
    "baselines": Experiment("VoxNet and PointNet beside the paper's net", BASELINES, ["baselines"]),
    "future-work": Experiment(
        "Area occupancy, oriented grids, augmentation and run times",
        [SMALL_NET, *FUTURE_WORK],
        ["future-work", "timings"],
    ),
    "leak": Experiment("Near copies between the splits, and accuracy without them", [SMALL_NET, BEST_NET], ["leak"]),
    "gap": Experiment(
        "Why our nets score above the authors'",
        [*dict.fromkeys(each.base for each in SUSPECTS.values()), *SUSPECTS],
        ["gap"],
    ),
    "claims": Experiment(
        "Whether each of the paper's claims holds",
        [*PAPER_CELLS, "pointnet", NET_3D],
        ["claims", "comparisons", "controls"],
    ),
    "all": Experiment(
        "Every experiment of the noise and occlusion paper",
        [*_ALL_NETS, *SUSPECTS],
        [*dict.fromkeys([*TABLES, *FIGURES]), "pictures"],
    ),
}


def _pictures(measured: Measured, clouds: Path) -> dict[str, Figure]:
    dataset = index(clouds, stratified=True)
    confused = pictures.confused_pairs(dataset, measured.nets[BEST_NET].results[0].evaluation)
    figures = {"grids": pictures.grids(dataset), "corruptions": pictures.corruptions(dataset)}
    return figures | ({"confused": confused} if confused else {})


def run(experiment: Experiment, request: Request) -> list[Path]:
    plan, outputs = SCHEDULES[request.schedule], experiment.outputs
    if request.iterations:
        plan = replace(plan, iterations=request.iterations, exceptions={})
    clouds = clouds_of(request.data, request.out / "clouds", "paper", request.cluster)
    workspace = Workspace(clouds, request.out, request.engine, request.precision)
    results = run_trials(workspace, plan.trials(experiment.nets), request.cluster)
    leak = measure_leak(index(clouds, stratified=True), workspace.results) if "leak" in outputs else None
    timings = None
    if "timings" in outputs:
        recipes = [plan.trials([net])[0].recipe for net in _ALL_NETS]
        timings = measure_timings(recipes, clouds, get_engine(request.engine, request.precision), workspace.results)
    measured = Measured.gather(results, leak, timings)
    tables = {name: TABLES[name](measured) for name in outputs if name in TABLES}
    figures = {name: FIGURES[name](measured) for name in outputs if name in FIGURES}
    return write_outputs(tables, figures | (_pictures(measured, clouds) if "pictures" in outputs else {}), request.out)

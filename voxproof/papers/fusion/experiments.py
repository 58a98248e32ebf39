"""The modal fusion paper's experiments, from meshes or clouds to finished tables."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from voxproof.papers.common import Experiment, Request, write_outputs
from voxproof.papers.fusion import data, schedules
from voxproof.papers.fusion.measured import Measured
from voxproof.papers.fusion.measuring import Measurer
from voxproof.papers.fusion.outputs import FIGURES, TABLES
from voxproof.papers.fusion.schedules import BASELINES, HEADLINE, METRIC, MVCNN, SCHEDULES, VIEWS, VOLUME
from voxproof.papers.trials import Workspace, by_recipe, run_trials

_CONTROLLED = [name for net, baseline in BASELINES.items() for name in (baseline, net + METRIC, net)]
_SINGLE = {
    "fusion-table1": ("Each class's accuracy on scans", [MVCNN, VIEWS + METRIC]),
    "fusion-table2": ("Each modality", [*schedules.MODALITIES.values()]),
    "fusion-table3": ("Where and how normals and heights are fused", [*schedules.FUSIONS.values()]),
    "fusion-table4": ("Size pruning, with three descriptors and MVCNN", [MVCNN]),
    "fusion-pooling": ("Softmax sum, max pooling and NetVLAD", [*schedules.POOLINGS.values()]),
    "fusion-figure5": ("Both fusion nets beside VoxNet and MVCNN, on CAD models and scans", [*HEADLINE]),
    "fusion-controls": ("How much of the height gain is the size", _CONTROLLED),
    "fusion-volume": ("The volumetric net, with and without size", [VOLUME + METRIC, VOLUME]),
    "fusion-robustness": ("The fusion nets under noise and occlusion", [*HEADLINE]),
}
EXPERIMENTS = {name: Experiment(summary, nets, [name]) for name, (summary, nets) in _SINGLE.items()} | {
    "fusion-all": Experiment(
        "Every experiment of the modal fusion paper", [net for _, nets in _SINGLE.values() for net in nets], [*_SINGLE]
    )
}


def run(experiment: Experiment, request: Request) -> list[Path]:
    plan, folder = SCHEDULES[request.schedule], request.out / "fusion"
    if request.iterations:
        plan = replace(plan, views=request.iterations, volumes=request.iterations, others=request.iterations)
    clouds = data.metric_clouds(request.data, request.units, folder / "clouds", request.cluster)
    real = data.real_scans(request.scans, clouds) if request.scans else None

    @cache
    def scans() -> data.Scans:
        return real or data.simulated_scans(clouds, folder / "scans", request.cluster)

    def wanted(*names: str) -> bool:
        return any(f"fusion-{name}" in experiment.outputs for name in names)

    workspace = Workspace(clouds.root, folder, request.engine, request.precision)
    trials = plan.trials(experiment.nets)
    nets = by_recipe(run_trials(workspace, [*trials.values()], request.cluster))
    measurer, headline = Measurer(workspace, clouds, trials, nets), [net for net in HEADLINE if net in nets]
    measured = Measured(
        nets,
        scans={net: measurer.on_scans(net, scans()) for net in headline if wanted("table1", "figure5")},
        sweeps={net: measurer.sweep(net, plan.draws) for net in headline if wanted("robustness")},
        pruning=measurer.pruning(scans()) if wanted("table4") else None,
        size=measurer.size_alone() if wanted("controls", "volume") else None,
    )
    tables = {name: TABLES[name](measured) for name in experiment.outputs}
    figures = {name: draw(measured) for name, draw in FIGURES.items() if name in experiment.outputs}
    return write_outputs(tables, figures, request.out)

"""The noise and occlusion paper's experiments, from meshes to finished tables and figures."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from voxproof.engines import get_engine
from voxproof.io import holds_mesh, index
from voxproof.io.atomic import write_text
from voxproof.io.files import naming
from voxproof.nets.recipes import FUTURE_WORK, PAPER_CELLS
from voxproof.papers import pictures
from voxproof.papers.leak import measure_leak
from voxproof.papers.measured import Measured
from voxproof.papers.outputs import FIGURES, TABLES
from voxproof.papers.schedules import NET_3D, SCHEDULES
from voxproof.papers.tables import BASELINES, BEST_NET, SMALL_NET
from voxproof.papers.timings import measure_timings
from voxproof.progress import log
from voxproof.report.figures import save_figure
from voxproof.scan.convert import convert
from voxproof.scan.scanner import PRESETS
from voxproof.settings import require, require_choice
from voxproof.study.trials import Bench, run_trials


@dataclass(frozen=True)
class Experiment:
    """`nets` are the recipes that it trains. `outputs` are keys of `TABLES` and `FIGURES`, or "pictures"."""

    summary: str
    nets: Sequence[str]
    outputs: Sequence[str]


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
    "claims": Experiment(
        "Whether each of the paper's claims holds",
        [*PAPER_CELLS, "pointnet", NET_3D],
        ["claims", "comparisons", "controls"],
    ),
    "all": Experiment("Every experiment", _ALL_NETS, [*dict.fromkeys([*TABLES, *FIGURES]), "pictures"]),
}


def _clouds(data: Path, out: Path, cluster: str | None) -> Path:
    dataset = index(data)
    require(dataset.test, f"{data} has too few objects to hold any out for testing")
    if not any(holds_mesh(item.path) for item in dataset.split("all")):
        return data
    require(data.is_dir(), f"{data} lists meshes: give their folder, or list clouds from `convert --preset paper`")
    failures = convert(data, out / "clouds", PRESETS["paper"], cluster=cluster).failures
    require(not failures, f"{len(failures)} of the files could not be converted; the first is {''.join(failures[:1])}")
    # Conversion deletes nothing, so another data set's clouds would be trained on too.
    extra = {item.key for item in index(out / "clouds").split("all")} - {item.key for item in dataset.split("all")}
    require(not extra, f"{out / 'clouds'} holds {min(extra, default='')}, which {data} does not: choose another --out")
    return out / "clouds"


def _write(name: str, measured: Measured, clouds: Path, out: Path) -> list[Path]:
    texts, figures = {}, {}
    if name in TABLES:
        table = TABLES[name](measured)
        texts = {f"{name}.md": table.to_markdown(), f"{name}.csv": table.to_csv(), f"{name}.tex": table.to_latex()}
    if name in FIGURES:
        figures = {f"{name}.png": FIGURES[name](measured)}
    if name == "pictures":
        dataset = index(clouds)
        figures = {"grids.png": pictures.grids(dataset), "corruptions.png": pictures.corruptions(dataset)}
        if confused := pictures.confused_pairs(dataset, measured.nets[BEST_NET].results[0].evaluation):
            figures["confused.png"] = confused
    for file, text in texts.items():
        with naming(out / file):
            write_text(out / file, text)
    for file, figure in figures.items():
        save_figure(figure, out / file)
    return [out / file for file in (*texts, *figures)]


def run_experiment(
    name: str,
    data: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    schedule: str = "paper",
    iterations: int | None = None,
    engine: str | None = None,
    precision: str = "auto",
    cluster: str | None = None,
) -> list[Path]:
    """Run a row of `EXPERIMENTS` on a data set of meshes or clouds. Returns the tables and figures written into `out`.

    Experiments with one `out` share its clouds, runs and results, and carry on from where they stopped. `iterations`
    replaces the schedule's number for every net.
    """
    require_choice("the experiment", name, EXPERIMENTS)
    require_choice("the schedule", schedule, SCHEDULES)
    require(iterations is None or iterations >= 1, f"iterations must be at least 1, not {iterations}")
    experiment, plan, folder = EXPERIMENTS[name], SCHEDULES[schedule], Path(out)
    if iterations:
        plan = replace(plan, iterations=iterations, exceptions={})
    chosen = get_engine(engine, precision)
    clouds = _clouds(Path(data), folder, cluster)
    results = run_trials(Bench(clouds, folder, engine, precision), plan.trials(experiment.nets), cluster)
    leak = timings = None
    if "leak" in experiment.outputs:
        leak = measure_leak(index(clouds), folder / "results")
    if "timings" in experiment.outputs:
        recipes = [plan.trials([net])[0].recipe for net in _ALL_NETS]
        timings = measure_timings(recipes, clouds, chosen, folder / "results")
    measured = Measured.gather(results, leak, timings)
    written = [path for output in experiment.outputs for path in _write(output, measured, clouds, folder)]
    log.info("Wrote %s in %s", ", ".join(path.name for path in written), folder)
    return written

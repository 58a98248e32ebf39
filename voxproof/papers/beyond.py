"""Past the papers: training and scoring our own recipes on CAD models."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from voxproof.corrupt import Corruption, parse_corruptions, parse_kind
from voxproof.corrupt.modelnet_c import CORRUPTIONS, LEVELS
from voxproof.nets.recipes import recipe
from voxproof.papers.common import NOT_RUN, Experiment, Request, write_outputs
from voxproof.papers.occlusion.schedules import OCCLUSIONS
from voxproof.papers.prepared import clouds_of
from voxproof.papers.trials import Result, Trial, Workspace, run_trials
from voxproof.report.markup import Table
from voxproof.report.tables import robustness_table
from voxproof.study import modelnet40_c, modelnet_c
from voxproof.study.scoring import DRAWS


@dataclass(frozen=True)
class Exam:
    """`preset` converts the meshes. `seen` are the kinds of corruption that the recipe trains on."""

    summary: str
    preset: str
    seen: tuple[Corruption, ...]
    unseen: tuple[Corruption, ...]
    draws: int = DRAWS


def _kinds(*texts: str) -> tuple[Corruption, ...]:
    return tuple(each for text in texts for each in parse_kind(text))


MODELNET_C = "modelnet-c"
_STRAYS = ("dropout_local=2", "add_global=2", "add_local=2")
EXAMS = {
    "robust": Exam(
        "The shipped model for aligned objects",
        "paper",
        (*parse_corruptions(OCCLUSIONS, (0.1, 1, 10), "xyz"), *_kinds("noise-z=1,10")),
        _kinds("occlusion=70", "yaw=15,180", "view=0", "rotate=2", *_STRAYS),
    ),
    "scan": Exam(
        "The recipe scan from CAD models alone, on simulated views",
        "default",
        _kinds("view=0,30,45", "cluttered-view=0,45", "yaw=180", "occlusion=30"),
        _kinds("reconstruction=6", "relative-noise-xyz=5", *_STRAYS),
    ),
    "views-resnet18": Exam(
        "A pretrained image net on views", "default", (), _kinds("occlusion=30", "noise-xyz=1"), draws=1
    ),
    # Both benchmarks' own files hold one draw.
    MODELNET_C: Exam(
        "Our nets on the corruptions of ModelNet-C and ModelNet40-C",
        "default",
        (),
        (*modelnet_c.SWEEP, *(each for each in modelnet40_c.SWEEP if not each.needs_mesh)),
        draws=1,
    ),
}
EXPERIMENTS = {name: Experiment(exam.summary, [name], [name]) for name, exam in EXAMS.items()}


def _origin(result: Result) -> str:
    record, best, draws = result.record, result.record.best, result.evaluation.rows[-1].draws
    return (
        f"{record.done:,} iterations of {record.batch_size}, seed {record.seed}, in {record.engine} ({record.device}, "
        f"{record.precision} precision). The snapshot of iteration {best.iteration:,} was chosen on validation, "
        f"where it has {best.validation:.3f}. Its export was scored on {result.evaluation.rows[0].n:,} test objects in "
        f"ONNX Runtime, with {draws} draw{'s' * (draws > 1)} of each corruption."
    )


def _accuracies(name: str, result: Result) -> Table:
    table, seen = robustness_table(result.evaluation), {(each.kind, each.level) for each in EXAMS[name].seen}
    rows = [
        (*cells[:5], "yes" if row.kind == "clean" or (row.kind, row.level) in seen else "no")
        for cells, row in zip(table.rows, result.evaluation.rows, strict=True)
    ]
    return Table((*table.header[:5], "met in training"), rows, _origin(result))


def _corruption_errors(result: Result) -> Table:
    evaluation, errors = result.evaluation, modelnet_c.corruption_errors(result.evaluation)
    rows = [
        (kind, *(row.accuracy for row in evaluation.rows if row.kind == kind), errors.get(kind)) for kind in CORRUPTIONS
    ]
    clean = evaluation.rows[0]
    note = f"Clean: {clean.accuracy:.3f}, and class accuracy {clean.class_accuracy:.3f}. "
    note += f"mCE: {errors['mCE']:.3f}. " if errors else ""
    if rates := modelnet40_c.error_rates(evaluation):
        note += f"ModelNet40-C error rate over {rates['corruptions']} corruptions: {rates['error_rate']:.3f}. "
    return Table(("corruption", *(f"level {level}" for level in LEVELS), "CE"), rows, note + _origin(result))


def _table(name: str, results: Mapping[str, Result]) -> Table:
    if name not in results:
        return Table((name,), [(NOT_RUN,)])
    return _corruption_errors(results[name]) if name == MODELNET_C else _accuracies(name, results[name])


TABLES: dict[str, Callable[[Mapping[str, Result]], Table]] = {name: partial(_table, name) for name in EXAMS}


def run(experiment: Experiment, request: Request) -> list[Path]:
    """The recipes' own lengths fit a CPU, so the `cpu` schedule is the `paper` one."""
    (name,), tiny = experiment.nets, request.schedule == "tiny"
    exam, chosen = EXAMS[name], recipe(name).shrunk() if tiny else recipe(name)
    clouds = clouds_of(request.data, request.out / name / "clouds", exam.preset, request.cluster)
    iterations, sweep = request.iterations or (2 if tiny else chosen.iterations), exam.seen + exam.unseen
    trial = Trial(chosen, 0, iterations, sweep, 1 if tiny else exam.draws, track_test=False, exported=True)
    workspace = Workspace(clouds, request.out / name, request.engine, request.precision)
    (result,) = run_trials(workspace, [trial], request.cluster)
    return write_outputs({name: _table(name, {name: result})}, {}, request.out)

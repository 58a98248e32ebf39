"""Many runs: each trial trains, evaluates and leaves one small result file, and is skipped when that is current."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from voxproof.corrupt import Corruption
from voxproof.encode.base import Encoding
from voxproof.engines import get_engine
from voxproof.engines.base import Engine
from voxproof.feed.checks import fingerprint
from voxproof.feed.settings import Sources
from voxproof.inference.export import export
from voxproof.inference.model import load_model
from voxproof.io.atomic import write_text
from voxproof.io.lock import own_folder
from voxproof.io.stored import read_stored
from voxproof.nets.recipes import Recipe
from voxproof.papers.estimate import duration, seconds_each
from voxproof.parallel import run_trainings
from voxproof.progress import log
from voxproof.runs.run import Record, Run
from voxproof.seeding import digest
from voxproof.settings import Settings
from voxproof.study.evaluation import evaluate
from voxproof.study.measuring import measure
from voxproof.study.results import Evaluation, Row
from voxproof.study.scoring import DRAWS
from voxproof.training.folder import new_record
from voxproof.training.loop import run_plan
from voxproof.training.options import Options
from voxproof.training.plan import Plan, make_plan
from voxproof.training.validation import TRAIN_SAMPLE

FORMAT = 1


@dataclass(frozen=True)
class Trial:
    """`controls` are other ways to encode the clean test objects for the same trained net, by name.

    `track_test` records the test accuracy at each validation. With `exported`, what is scored is the run's export,
    as it would be shipped.
    """

    recipe: Recipe
    seed: int
    iterations: int
    corruptions: tuple[Corruption, ...] = ()
    draws: int = DRAWS
    controls: Mapping[str, Encoding] = field(default_factory=dict)
    track_test: bool = True
    exported: bool = False

    @property
    def name(self) -> str:
        return f"{self.recipe.name}-seed{self.seed}"


@dataclass(frozen=True)
class Workspace:
    """Where trials run. Run folders go in `folder/runs`, and result files in `folder/results`."""

    data: Path
    folder: Path
    engine: str | None = None
    precision: str = "auto"

    def run_folder(self, trial: Trial) -> Path:
        return self.folder / "runs" / trial.name

    @property
    def results(self) -> Path:
        return self.folder / "results"

    def result_path(self, trial: Trial) -> Path:
        return self.results / f"{trial.name}.json"


class Result(Settings, frozen=True):
    """A trial's outcome, with no path in it. `evaluation` is of the snapshot chosen on validation.

    Its objects are the data set's test split, in order. `key` is a hash of everything that the result depends on.
    """

    format: int
    key: str
    record: Record
    evaluation: Evaluation
    controls: dict[str, Row]

    @property
    def honest_accuracy(self) -> float:
        """On the test split, of the snapshot chosen on validation."""
        return self.evaluation.rows[0].accuracy

    @property
    def paper_accuracy(self) -> float:
        """By the paper's protocol: of whichever snapshot did best on the test split."""
        return max(check.test or 0 for check in self.record.checks)

    @classmethod
    def load(cls, path: Path) -> Result:
        return read_stored(cls, path, FORMAT)


def brief(evaluation: Evaluation) -> Evaluation:
    """Without paths, and without the lists that no table needs."""
    return evaluation.replace(data="", paths=(), other_paths=(), objects=(), scores=(), contents=())


def published_plan(recipe: Recipe, data: Path, **options: Any) -> Plan:
    return make_plan(recipe, Options(sources=Sources((str(data),)), as_published=True, **options))


def _prepare(workspace: Workspace, trial: Trial) -> tuple[Engine, Plan, str, bool]:
    """The trial's engine, plan and key, and whether its result is current."""
    engine = get_engine(workspace.engine, workspace.precision)
    options = {"iterations": trial.iterations, "seed": trial.seed, "track_test": trial.track_test}
    plan = published_plan(trial.recipe, workspace.data, **options)
    record = new_record(plan, engine)
    trained = {part: record.fingerprint[part] for part in ("net", "solver", "data")}
    key = digest(
        (trained, record.seed, record.iterations, record.engine, record.precision),
        (fingerprint([plan.corpus.split("test")]), [each.to_json() for each in trial.corruptions], trial.draws),
        {name: encoding.to_json() for name, encoding in trial.controls.items()},
    )
    path = workspace.result_path(trial)
    return engine, plan, key, path.exists() and Result.load(path).key == key


def _seconds_left(workspace: Workspace, trial: Trial) -> float:
    engine, plan, _, current = _prepare(workspace, trial)
    if current:
        return 0
    engine.check(plan.net, plan.solver)
    step, scoring = seconds_each(engine, plan)
    started = (workspace.run_folder(trial) / "run.json").exists()
    steps = max(0, trial.iterations - (Run.open(workspace.run_folder(trial)).record.done if started else 0))
    tested = len(plan.corpus.split("test"))
    each_check = TRAIN_SAMPLE + len(plan.corpus.split("validation")) + tested * trial.track_test
    checked = -(-steps // plan.solver.test_interval) * each_check
    return steps * step + (checked + tested * (1 + len(trial.corruptions) * trial.draws)) * scoring


def run_trial(workspace: Workspace, trial: Trial) -> Result:
    engine, plan, key, current = _prepare(workspace, trial)
    if current:
        return Result.load(workspace.result_path(trial))
    folder, name, precision = workspace.run_folder(trial), engine.name, engine.precision
    with own_folder(folder, wait=True):
        pass  # A worker at its time limit gives up its job a moment before it lets go of the folder.
    run, units = run_plan(plan, folder, engine), trial.recipe.feed.encoding.metric_units
    # Published figures are for the whole official test split. `leak` measures what its copies add.
    settings: dict[str, Any] = {"draws": trial.draws, "units": units, "include_seen": True, "trust_code": True}
    score = partial(evaluate, data=workspace.data, corruptions=trial.corruptions, **settings)
    if trial.exported:
        with TemporaryDirectory() as temporary:
            evaluation = score(model=export(folder, Path(temporary, "export")))
    else:
        evaluation = score(model=folder, engine=name, precision=precision)
    controls = {}
    if trial.controls:
        with load_model(folder, name, precision, units=units) as model:
            for control, encoding in trial.controls.items():
                controls[control] = measure(replace(model, encoding=encoding), plan.corpus.split("test")).rows[0]
    result = Result(
        format=FORMAT,
        key=key,
        record=run.record.replace(data="", checksums={}),
        evaluation=brief(evaluation),
        controls=controls,
    )
    write_text(workspace.result_path(trial), result.to_json(indent=-1) + "\n")
    log.info("%s: %.3f on the test split, chosen on validation", trial.name, result.honest_accuracy)
    return result


def _progress(workspace: Workspace, trials: Sequence[Trial]) -> int:
    folders = map(workspace.run_folder, trials)
    return sum(Run.open(folder).record.done for folder in folders if (folder / "run.json").exists())


def run_trials(workspace: Workspace, trials: Sequence[Trial], cluster: str | None = None) -> list[Result]:
    """Say how long the trials should take, and run them. A cluster's workers must see the same folders."""
    workspace = Workspace(workspace.data.absolute(), workspace.folder.absolute(), workspace.engine, workspace.precision)
    left = list(run_trainings(partial(_seconds_left, workspace), trials, cluster))
    if any(left):
        count = sum(map(bool, left))
        log.info("%d of %d runs to go. Expect about %s on one device.", count, len(trials), duration(sum(left)))
    # On a cluster the longest must start first, or the other workers would end up waiting for it.
    ordered = [trials[n] for n in sorted(range(len(trials)), key=lambda n: -left[n])] if cluster else trials
    results = run_trainings(partial(run_trial, workspace), ordered, cluster, partial(_progress, workspace, trials))
    by_name = dict(zip((trial.name for trial in ordered), results, strict=True))
    return [by_name[trial.name] for trial in trials]


def load_results(folder: Path) -> list[Result]:
    return [Result.load(path) for path in sorted(folder.glob("[!.]*-seed*.json"))]


def by_recipe(results: Iterable[Result]) -> dict[str, Result]:
    """For results with one seed each."""
    return {result.record.recipe: result for result in results}

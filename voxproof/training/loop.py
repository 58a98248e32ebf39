"""The one training loop, for both engines."""

import copy
import math
import os
import platform
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from voxproof import __version__
from voxproof.engines import get_engine
from voxproof.engines.base import Engine, Trainer, stacking
from voxproof.feed import checks as data_checks
from voxproof.io import Item
from voxproof.io.atomic import write_text
from voxproof.io.lock import own_folder
from voxproof.nets import graph, schema
from voxproof.nets.recipes import Recipe
from voxproof.progress import log, track
from voxproof.runs.run import FORMAT, Checkpoint, Record, Run
from voxproof.seeding import digest, generator
from voxproof.settings import require
from voxproof.study import metrics
from voxproof.study.sweep import score_items
from voxproof.training.plan import Plan, make_plan

TRAIN_SAMPLE = 256


def _fingerprint(plan: Plan) -> dict[str, str]:
    net, solver = copy.deepcopy(plan.net), copy.deepcopy(plan.solver)
    for layer in graph.data_layers(net):
        layer.python_param.param_str = graph.feed_of(layer).replace(source="", seed=0).to_brief_json()
    solver.ClearField("random_seed")
    # A finished run may be made longer, unless its length shaped its learning rate.
    if solver.lr_policy != "poly":
        solver.ClearField("max_iter")
    parts = {"net": digest(schema.to_text(net)), "solver": digest(schema.to_text(solver))}
    return parts | {"data": data_checks.fingerprint(plan.dataset)}


def new_record(plan: Plan, engine: Engine) -> Record:
    versions = {"voxproof": __version__, "python": platform.python_version(), "numpy": np.__version__}
    return Record(
        format=FORMAT,
        recipe=plan.name,
        classes=plan.dataset.classes,
        seed=plan.solver.random_seed,
        iterations=plan.solver.max_iter,
        batch_size=graph.feed_of(graph.data_layer(plan.net, "TRAIN")).batch_size * plan.solver.iter_size,
        engine=engine.name,
        device=engine.device,
        precision=engine.precision,
        data=str(plan.source.resolve()),
        objects={split: len(plan.dataset.split(split)) for split in ("train", "validation", "test")},
        fingerprint=_fingerprint(plan),
        versions=versions | {engine.name: engine.version},
    )


def _require_free(folder: Path) -> None:
    if folder.exists() and not (folder / "run.json").exists():
        empty = folder.is_dir() and all(path.name.startswith(".") for path in folder.iterdir())
        require(empty, f"{folder} exists and is not a run folder: choose another --out")


def _open_run(folder: Path, plan: Plan, record: Record) -> Run:
    """Start the folder, or take over the progress of the same run in it."""
    if (folder / "run.json").exists() and (earlier := Run.open(folder).record).checks:
        changed = [part for part, value in record.fingerprint.items() if earlier.fingerprint.get(part) != value]
        changed += [name for name in ("seed", "engine", "precision") if getattr(earlier, name) != getattr(record, name)]
        changed += ["number of iterations"] * (earlier.done > record.iterations)
        own = f", or train {folder / 'solver.prototxt'} to carry it on" if {"net", "solver"} & set(changed) else ""
        require(
            not changed, f"{folder} holds a run with a different {' and '.join(changed)}: choose another --out{own}"
        )
        record = earlier.replace(iterations=record.iterations, data=record.data)
    run = Run(folder, record)
    run.commit()
    for name, message in (("net", plan.net), ("solver", plan.solver), ("deploy", graph.deploy(plan.net))):
        write_text(folder / f"{name}.prototxt", schema.to_text(message))
    seen = set().union(*data_checks.marks(plan.dataset.train + plan.dataset.validation))
    write_text(run.seen_path, "".join(f"{mark}\n" for mark in sorted(seen)))
    return run


class _Examiner:
    """Measures the net at each check."""

    def __init__(self, plan: Plan, track_test: bool) -> None:
        dataset = plan.dataset
        picks = generator("train sample").permutation(len(dataset.train))[:TRAIN_SAMPLE]
        self.splits: dict[str, tuple[Item, ...]] = {
            "train": tuple(dataset.train[pick] for pick in picks),
            "validation": dataset.validation,
            "test": dataset.test if track_test else (),
        }
        self.feed = graph.feed_of(graph.data_layer(plan.net, "TEST"))
        self._classes = len(dataset.classes)

    def measure(self, trainer: Trainer, split: str) -> tuple[float, float]:
        """The accuracy and the temperature on a split. Both are NaN where the net's scores are."""
        items = self.splits[split]
        scores = score_items(stacking(trainer), self.feed.encoding, items, self.feed.corruptions)
        require(scores.shape[1] == self._classes, f"the net gives {scores.shape[1]} scores for {self._classes} classes")
        if not np.isfinite(scores).all():
            return math.nan, math.nan
        labels = [item.label for item in items]
        return float(np.mean(scores.argmax(axis=1) == labels)), metrics.temperature(scores, labels)


def _require_finite(value: float, iteration: int, run: Run) -> None:
    kept = f"the snapshot of iteration {run.record.done} is kept" if run.record.checks else "there is no snapshot yet"
    require(math.isfinite(value), f"training diverged at iteration {iteration} ({kept}): lower base_lr")


def _loop(run: Run, plan: Plan, trainer: Trainer, examiner: _Examiner, leads: bool) -> Run:
    last, interval = run.record.iterations, plan.solver.test_interval
    losses, seconds, waited = [], 0.0, 0.0
    with track(None, "Training", last, "iterations", run.record.done if leads else last) as progress:
        for iteration in range(run.record.done + 1, last + 1):
            start = time.perf_counter()
            losses.append(trainer.step())
            seconds += time.perf_counter() - start
            _require_finite(losses[-1], iteration, run)
            progress.update()
            if not leads or (iteration % interval and iteration < last):
                continue
            validation, temperature = examiner.measure(trainer, "validation")
            check = Checkpoint(
                iteration=iteration,
                loss=float(np.mean(losses)),
                train=examiner.measure(trainer, "train")[0],
                validation=validation,
                temperature=temperature,
                test=examiner.measure(trainer, "test")[0] if examiner.splits["test"] else None,
                step_seconds=round(seconds, 3),
                waited_seconds=round(trainer.seconds_waited - waited, 3),
            )
            _require_finite(check.train + check.validation, iteration, run)
            trainer.save()
            run = Run(run.folder, run.record.replace(checks=(*run.record.checks, check)))
            run.commit()
            progress.set_postfix_str(f"loss {check.loss:.3f}, validation {check.validation:.3f}", refresh=False)
            losses, seconds, waited = [], 0.0, trainer.seconds_waited
    return run


def train(
    recipe: str | Path | Recipe,
    data: str | os.PathLike[str] | None,
    out: str | os.PathLike[str],
    *,
    engine: str | None = None,
    iterations: int | None = None,
    seed: int | None = None,
    precision: str = "auto",
    units: str | None = None,
    track_test: bool = False,
) -> Run:
    """Train a recipe or a solver file on a data set of clouds or meshes, or carry on with the same run in `out`.

    The best snapshot is chosen on the validation split. `track_test` also records the test accuracy at each check,
    for the paper's protocol; it has no effect on the choice. With the data's `units`, a net that is fed heights gets
    them in metres.
    """
    folder, chosen = Path(out), get_engine(engine, precision)
    plan = make_plan(recipe, None if data is None else Path(data), chosen, iterations, seed, units)
    examiner = _Examiner(plan, track_test)
    leads = chosen.rank == 0
    _require_free(folder)
    with ExitStack() as stack:
        if leads:
            chosen.check(plan.net, plan.solver)
            items = plan.dataset.train + plan.dataset.validation + examiner.splits["test"]
            data_checks.check_files(items, examiner.feed.encoding)
            stack.enter_context(own_folder(folder, wait=False))
            record = new_record(plan, chosen)
            if track_test:
                tested = {"test split": data_checks.fingerprint(plan.dataset, ["test"])}
                record = record.replace(fingerprint=record.fingerprint | tested)
            _open_run(folder, plan, record)
        chosen.barrier()
        run = Run.open(folder)
        if run.record.done == run.record.iterations:
            return run
        if leads:
            counts = ", ".join(f"{count} {split}" for split, count in run.record.objects.items())
            resumed = f", from iteration {run.record.done}" if run.record.done else ""
            log.info(
                "Training %s in %s (%s) on %s (%s)%s",
                plan.name,
                chosen.name,
                chosen.device,
                plan.source,
                counts,
                resumed,
            )
        trainer = stack.enter_context(chosen.trainer(plan.net, plan.solver, folder, run.record.done))
        chosen.barrier()
        run = _loop(run, plan, trainer, examiner, leads)
        chosen.barrier()
        return run if leads else Run.open(folder)

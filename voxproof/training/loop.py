"""The one training loop, for both engines."""

import copy
import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import SupportsFloat

from voxproof.engines.base import Engine, Trainer
from voxproof.feed.batches import Batch, BatchSource
from voxproof.io.lock import own_folder
from voxproof.nets import graph, shapes
from voxproof.progress import log, track
from voxproof.runs.run import Progress, Run
from voxproof.settings import require
from voxproof.training.finetune import fitting, initial_weights
from voxproof.training.folder import open_run, started_run
from voxproof.training.plan import Plan
from voxproof.training.validation import Validator
from voxproof.training.watching import Callback, Watcher

SAVE_EVERY_SECONDS = 180.0
_CHECKS, _FEWEST_STEPS_BETWEEN = 10, 10
# Reading a loss waits for a GPU, and ranks must confer to stop, so those do it only this often.
_STEPS_BETWEEN_READINGS = 20


@contextmanager
def _deferring_stops() -> Iterator[list[int]]:
    """Collects Ctrl-C and SIGTERM, so that the step in hand can be finished and saved. A second one acts at once."""
    received: list[int] = []
    stops = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    usual = {each: handler for each in stops if (handler := signal.getsignal(each)) not in (None, signal.SIG_IGN)}

    def note(number: int, _: object) -> None:
        received.append(number)
        signal.signal(number, usual[signal.Signals(number)])

    for each in usual:
        signal.signal(each, note)
    try:
        yield received
    finally:
        for each, handler in usual.items():
            signal.signal(each, handler)


class _Loop:
    def __init__(self, run: Run, plan: Plan, engine: Engine, trainer: Trainer, watcher: Watcher | None) -> None:
        self.run, self._plan, self._engine, self._trainer, self._watcher = run, plan, engine, trainer, watcher
        self._validator = Validator(plan) if watcher else None
        self._since, self._saved, self._saved_at = run.record.since, run.record.done, time.monotonic()
        self._interval = plan.solver.test_interval
        if not plan.options.as_published:
            self._interval = min(self._interval, max(run.record.iterations // _CHECKS, _FEWEST_STEPS_BETWEEN))

    def _require_finite(self, value: float, iteration: int) -> None:
        kept = f"the snapshot of iteration {self._saved} is kept" if self._saved else "there is no snapshot yet"
        require(math.isfinite(value), f"training diverged at iteration {iteration} ({kept}): lower base_lr with --lr")

    def _add(self, losses: list[SupportsFloat], iteration: int, seconds: float, waited: float) -> None:
        total = self._since.loss
        for step, loss in enumerate(losses, iteration - len(losses) + 1):
            self._require_finite(total := total + float(loss), step)
        since = self._since
        self._since = Progress(
            since.steps + len(losses), total, since.step_seconds + seconds, since.waited_seconds + waited
        )

    def _save(self) -> None:
        self._trainer.save()
        self.run = Run(self.run.folder, self.run.record.replace(since=self._since)).commit()
        self._saved, self._saved_at = self.run.record.done, time.monotonic()

    def _validate(self, iteration: int, validator: Validator, watcher: Watcher) -> None:
        record, check = self.run.record, validator.checkpoint(self._trainer, iteration, self._since)
        self._require_finite(check.train + (check.validation or 0), iteration)
        self._since = Progress()
        record = record.replace(
            checks=(*record.checks, check), chosen=validator.chosen(record, check), since=Progress()
        )
        self.run, pause = Run(self.run.folder, record), self._engine.seconds_between_snapshots
        if pause and record.chosen == iteration:
            self._trainer.hold()
        # A callback is promised a checkpoint that has been saved.
        if watcher.callback or iteration == record.iterations or time.monotonic() - self._saved_at >= pause:
            self._save()
        watcher.tell(self.run)

    def finish(self, batches: Iterator[Batch], stops: list[int]) -> bool:
        """Train to the end, or until there is a signal in `stops`. Returns whether it got to the end."""
        iteration, last, engine = self.run.record.done, self.run.record.iterations, self._engine
        stride = 1 if engine.device == "cpu" and engine.ranks == 1 else _STEPS_BETWEEN_READINGS
        with track(None, "Training", last, "iterations", iteration if self._watcher else last) as progress:
            while iteration < last:
                steps = min(stride, last - iteration, self._interval - iteration % self._interval)
                start, waited, losses = time.perf_counter(), 0.0, []
                for _ in range(steps):
                    asked = time.perf_counter()
                    given = list(islice(batches, self._plan.solver.iter_size))
                    waited += time.perf_counter() - asked
                    losses.append(self._trainer.step(given))
                iteration += steps
                self._add(losses, iteration, time.perf_counter() - start, waited)
                progress.set_postfix_str(f"loss {self._since.loss / self._since.steps:.3f}", refresh=False)
                progress.update(steps)
                if self._validator and self._watcher and not (iteration % self._interval and iteration < last):
                    self._validate(iteration, self._validator, self._watcher)
                stopping = engine.any_rank(bool(stops)) and iteration < last
                due = stopping or time.monotonic() - self._saved_at > SAVE_EVERY_SECONDS
                if self._watcher and iteration > self._saved and due:
                    self._save()
                if stopping:
                    return False
        return True


def _announce(run: Run, plan: Plan, engine: Engine) -> None:
    record = run.record
    counts = ", ".join(f"{count} {split}" for split, count in record.objects.items())
    start = f", from iteration {record.done}" if record.done else f", from {record.parent}" * bool(record.parent)
    log.info("Training %s in %s (%s) on %s (%s)%s", plan.name, engine.name, engine.device, record.data, counts, start)
    count = shapes.count_parameters(graph.with_inputs(plan.net, "TRAIN"))
    size = f", with {count:,} parameters" if count else ""
    log.info("The net is %s%s", plan.net_path or run.folder / "net.prototxt", size)


def run_plan(plan: Plan, folder: Path, engine: Engine, callback: Callback | None = None) -> Run:
    """Train in `folder`, or carry on there. After Ctrl-C or SIGTERM it saves, and then lets the signal take effect."""
    leads = engine.rank == 0
    with ExitStack() as stack:
        initial = None
        if not started_run(folder) and plan.parent:
            initial = initial_weights(plan.parent, plan.net, plan.feed, plan.corpus.classes)
        elif not started_run(folder) and plan.pretrained:
            initial = fitting(plan.pretrained(plan.options.pretrained), plan.net)
        engine.barrier()
        if leads:
            engine.check(plan.net, plan.solver)
            stack.enter_context(own_folder(folder, wait=False))
            open_run(folder, plan, engine)
        engine.barrier()
        run, solver = Run.open(folder), copy.deepcopy(plan.solver)
        done, solver.max_iter = run.record.done, run.record.iterations
        if done == solver.max_iter and not run.record.since.steps:
            log.info("%s is finished. A larger --iterations or --epochs trains it for longer.", folder)
            return run
        require(done < solver.max_iter, f"{folder} has trained for {done:,} iterations already: ask for more")
        if leads:
            _announce(run, plan, engine)
        source = BatchSource(plan.feed, plan.corpus, plan.lessons.answers if plan.lessons else None)
        stream = source.stream(done * solver.iter_size, engine.rank, engine.ranks, cores_free=engine.device != "cpu")
        batches = stack.enter_context(closing(stream))
        trainer = stack.enter_context(engine.trainer(plan.net, solver, folder, done, initial))
        engine.barrier()
        loop = _Loop(
            run, plan, engine, trainer, stack.enter_context(closing(Watcher(run, callback))) if leads else None
        )
        with _deferring_stops() as stops:
            finished = loop.finish(batches, stops)
        engine.barrier()
    if not finished and leads:
        log.warning("Stopped, and saved at iteration %d. The same command carries on from there.", loop.run.record.done)
    if stops[:1] == [signal.SIGTERM] and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        # Dying of the signal would skip Python's clean-up, which then warns of Numba's leaked semaphore.
        raise SystemExit(128 + signal.SIGTERM)
    if stops or not finished:
        signal.raise_signal(stops[0] if stops else signal.SIGINT)
    return Run.open(folder)

"""How long a training and its scoring should take on this machine."""

import platform
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from voxproof import cache
from voxproof.engines.base import Engine
from voxproof.feed.batches import BatchSource
from voxproof.parallel import cores
from voxproof.training.plan import Plan

_PROBE_SECONDS = 1.0


def seconds_each(engine: Engine, plan: Plan) -> list[float]:
    """For a training step and for scoring an object, timed once on this machine."""

    def probe() -> bytes:
        tested, source, timings = plan.tested, BatchSource(plan.feed, plan.corpus), []
        inputs = [np.zeros(shape, np.float32) for shape in tested.shapes[: len(tested.encoding.shapes)]]
        with TemporaryDirectory() as folder, engine.trainer(plan.net, plan.solver, Path(folder), 0) as trainer:
            jobs: list[tuple[Callable[[], object], int]] = [
                (lambda: float(trainer.step([source.batch(0)] * plan.solver.iter_size)), 1),
                (lambda: trainer.predict(inputs), len(inputs[0])),
            ]
            for work, objects in jobs:
                work()  # The first call compiles and allocates.
                start, calls = time.perf_counter(), 0
                while not calls or (time.perf_counter() - start < _PROBE_SECONDS and calls < plan.solver.max_iter):
                    work()
                    calls += 1
                timings.append((time.perf_counter() - start) / calls / objects)
        return np.array(timings).tobytes()

    machine = platform.node(), cores(), engine.name, engine.precision
    return np.frombuffer(cache.remembered("speeds", (machine, str(plan.net)), None, probe)).tolist()


def duration(seconds: float) -> str:
    return f"{seconds / 3600:.1f} hours" if seconds > 5400 else f"{max(1, round(seconds / 60))} min"

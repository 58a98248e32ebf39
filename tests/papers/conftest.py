import numpy as np
import pytest
from report.samples import evaluation, row

from voxproof.papers.occlusion.published import TABLE_1_CLASSES
from voxproof.papers.trials import Result
from voxproof.runs.run import Checkpoint, Record

OBJECTS = 1000


def _result(name, right, *, iterations=5000, seed=0, batch_size=32, data="data", occluded=None, zeros=None):
    """A result that gets the first `right` of the objects right, and takes the others for the next class."""
    labels, numbers = np.arange(OBJECTS) % 10, np.arange(OBJECTS)
    classes = tuple(sorted(TABLE_1_CLASSES))
    times = {"loss": 1.0, "train": 1.0, "step_seconds": 1.0, "waited_seconds": 0.0}
    checks = (
        Checkpoint(iteration=1, validation=0.1, test=right / OBJECTS + 0.01, **times),
        Checkpoint(iteration=iterations, validation=0.9, test=right / OBJECTS, **times),
    )
    record = Record(
        format=1, recipe=name, classes=classes, seed=seed, iterations=iterations, batch_size=batch_size, engine="torch",
        device="cpu", precision="float32", data="", objects={}, fingerprint={"data": data}, versions={}, checks=checks,
    )  # fmt: skip
    rows = [] if occluded is None else [row("occlusion", level, numbers < occluded) for level in (10, 20, 30)]
    controls = {} if zeros is None else {f"zeros-{level}": row("clean", 0, numbers < zeros) for level in (10, 20, 30)}
    found = evaluation(labels.tolist(), ((labels + (numbers >= right)) % 10).tolist(), classes, rows)
    return Result(format=1, key="", record=record, evaluation=found, controls=controls)


@pytest.fixture
def result():
    return _result

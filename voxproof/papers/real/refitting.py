"""The last step toward a shipped model: the frozen settings once more, with the validation objects trained on too."""

from copy import replace
from pathlib import Path

from voxproof.engines.base import Engine
from voxproof.feed.data import Corpus
from voxproof.io import Dataset
from voxproof.runs.run import Run
from voxproof.training.loop import run_plan
from voxproof.training.plan import Plan


def _whole(sets: tuple[Dataset, ...]) -> tuple[Dataset, ...]:
    return tuple(replace(each, train=each.train + each.validation, validation=()) for each in sets)


def refitted(plan: Plan, validated: Run, folder: Path, engine: Engine) -> Run:
    """Nothing is left to calibrate it on, so it takes the calibration of `validated`, the run of the same plan."""
    corpus = Corpus(_whole(plan.corpus.parts), _whole(plan.corpus.others))
    record, known = run_plan(replace(plan, corpus=corpus), folder, engine).record, validated.record.checks[-1]
    last = record.checks[-1].replace(temperature=known.temperature, novelty=known.novelty)
    return Run(folder, record.replace(checks=(*record.checks[:-1], last))).commit()

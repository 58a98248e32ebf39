"""Our results, gathered by net."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from voxproof.papers.occlusion.leak import Leak
from voxproof.papers.occlusion.schedules import SCHEDULES
from voxproof.papers.occlusion.suspects import recipe_of
from voxproof.papers.occlusion.timings import Timings
from voxproof.papers.trials import Result, load_results
from voxproof.report.markup import Cell
from voxproof.runs.run import Record
from voxproof.settings import require

type Condition = tuple[str, float]
"""A corruption's kind and level. A control goes by its name and level, such as ("zeros", 10)."""

CLEAN: Condition = ("clean", 0)
ORIGIN = ("schedule", "iterations", "seeds", "engine")
SHORT_SHARE = 0.3


@dataclass(frozen=True)
class Runs:
    """One recipe's results, one for each training seed."""

    results: tuple[Result, ...]

    @property
    def record(self) -> Record:
        return self.results[0].record

    @property
    def name(self) -> str:
        return self.record.recipe

    @property
    def shrunk(self) -> bool:
        return self.record.batch_size != recipe_of(self.name).feed.batch_size

    @property
    def short(self) -> bool:
        """Whether it trained for under `SHORT_SHARE` of its recipe's iterations."""
        return self.record.done < SHORT_SHARE * recipe_of(self.name).iterations

    @property
    def schedule(self) -> str:
        """The name of the schedule that asks for such a run."""
        ours = (self.name, self.record.done, self.record.batch_size)
        # Several may ask for the same length, and then the number of seeds tells them apart.
        for name, schedule in reversed(SCHEDULES.items()):
            trial, *others = schedule.trials([self.name])
            same = (trial.recipe.name, trial.iterations, trial.recipe.feed.batch_size) == ours
            if same and len(self.results) <= 1 + len(others):
                return name
        return "custom, tiny" if self.shrunk else "custom"

    @property
    def origin(self) -> tuple[Cell, ...]:
        """The cells under `ORIGIN`."""
        return self.schedule, self.record.done, len(self.results), f"{self.record.engine} ({self.record.device})"

    @property
    def label(self) -> str:
        seeds = f"{len(self.results)} seed{'s' * (len(self.results) > 1)}"
        return f"{self.name} ({self.schedule}: {self.record.done:,} iterations, {seeds}, {self.record.engine})"

    @property
    def paper_accuracy(self) -> float:
        return float(np.mean([result.paper_accuracy for result in self.results]))

    def scores(self, condition: Condition) -> np.ndarray | None:
        """The share of right answers (seeds, objects) of the snapshots chosen on validation, if it was measured."""
        rows = []
        for result in self.results:
            swept = (row for row in result.evaluation.rows if (row.kind, row.level) == condition)
            if not (row := next(swept, None) or result.controls.get("{}-{:g}".format(*condition))):
                return None
            rows.append(row.per_object)
        return np.array(rows)


@dataclass(frozen=True)
class Measured:
    nets: dict[str, Runs]
    leak: Leak | None = None
    timings: Timings | None = None

    def get(self, name: str) -> Runs | None:
        """That net's runs, or else those of a schedule's stand-in for it."""
        names = [name, *(schedule.stand_ins.get(name, name) for schedule in SCHEDULES.values())]
        return next((self.nets[each] for each in names if each in self.nets), None)

    @classmethod
    def gather(cls, results: Iterable[Result], leak: Leak | None = None, timings: Timings | None = None) -> Measured:
        """Results that cannot be averaged or paired are refused."""
        groups, sources = defaultdict(list), set()
        for result in sorted(results, key=lambda result: result.record.seed):
            groups[result.record.recipe].append(result)
            sources.add((result.record.fingerprint["data"], result.evaluation.labels))
        sources |= {(leak.data, leak.labels)} if leak else set()
        require(len(sources) <= 1, "the results are of different data sets")
        for name, group in groups.items():
            kinds = {(each.record.done, each.record.batch_size, each.record.engine) for each in group}
            require(len(kinds) == 1, f"the seeds of {name} differ in their schedule or engine")
        return cls({name: Runs(tuple(group)) for name, group in groups.items()}, leak, timings)

    @classmethod
    def load(cls, folder: Path) -> Measured:
        return cls.gather(load_results(folder), Leak.find(folder), Timings.find(folder))

"""Our results for the modal fusion paper, as they are stored."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from voxproof.papers.stored import Stored
from voxproof.study.results import Evaluation
from voxproof.study.trials import Result, by_recipe, load_results


class Evaluations(Stored, frozen=True):
    by_net: dict[str, Evaluation]


class OnScans(Evaluations, frozen=True):
    FILE: ClassVar[str] = "scans.json"


class Sweeps(Evaluations, frozen=True):
    FILE: ClassVar[str] = "sweeps.json"


class Pruning(Stored, frozen=True):
    """For each method, its class accuracy without and with pruning on CAD models, then the same on scans."""

    FILE: ClassVar[str] = "pruning.json"
    by_method: dict[str, tuple[float, ...]]


class SizeAlone(Stored, frozen=True):
    """The class accuracy on CAD models, by what of an object's size the classifier sees."""

    FILE: ClassVar[str] = "size.json"
    by_input: dict[str, float]


@dataclass(frozen=True)
class Measured:
    nets: dict[str, Result]
    scans: OnScans | None = None
    sweeps: Sweeps | None = None
    pruning: Pruning | None = None
    size: SizeAlone | None = None

    @classmethod
    def load(cls, folder: Path) -> "Measured":
        nets = by_recipe(load_results(folder))
        return cls(nets, OnScans.find(folder), Sweeps.find(folder), Pruning.find(folder), SizeAlone.find(folder))

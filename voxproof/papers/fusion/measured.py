"""Our results for the modal fusion paper, as they are stored."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from voxproof.papers.fusion.schedules import HEADLINE
from voxproof.papers.stored import Stored
from voxproof.papers.trials import Result, by_recipe, load_results
from voxproof.study.results import Evaluation


class OnScans(Stored, frozen=True):
    FILE: ClassVar[str] = "scans-{}.json"
    evaluation: Evaluation
    simulated: bool


class Sweep(Stored, frozen=True):
    FILE: ClassVar[str] = "sweep-{}.json"
    evaluation: Evaluation


class Pruning(Stored, frozen=True):
    """For each method, its class accuracy without and with pruning on CAD models, then the same on scans."""

    FILE: ClassVar[str] = "pruning.json"
    by_method: dict[str, tuple[float, ...]]
    simulated: bool


class SizeAlone(Stored, frozen=True):
    """The class accuracy on CAD models, by what of an object's size the classifier sees."""

    FILE: ClassVar[str] = "size.json"
    by_input: dict[str, float]


@dataclass(frozen=True)
class Measured:
    nets: dict[str, Result]
    scans: dict[str, OnScans]
    sweeps: dict[str, Sweep]
    pruning: Pruning | None
    size: SizeAlone | None

    @classmethod
    def load(cls, folder: Path) -> Measured:
        scans = {net: on_scans for net in HEADLINE if (on_scans := OnScans.find(folder, net))}
        sweeps = {net: sweep for net in HEADLINE if (sweep := Sweep.find(folder, net))}
        return cls(by_recipe(load_results(folder)), scans, sweeps, Pruning.find(folder), SizeAlone.find(folder))

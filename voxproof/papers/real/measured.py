"""What the real-scan benchmark stores of each model, and its tables."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from voxproof.papers.common import NOT_RUN
from voxproof.papers.stored import Stored
from voxproof.report.markup import Cell, Table, span
from voxproof.report.tables import robustness_table
from voxproof.runs.run import Record
from voxproof.seeding import generator
from voxproof.study import metrics
from voxproof.study.results import Evaluation

GIVEN = ("nothing", "units", "units and floor")
TITLES = {
    "cad": "CAD only",
    "cad-ten": "CAD and ten real a class",
    "cad-tuned": "Ten real a class alone, from the CAD model",
    "real": "Real only",
    "everything": "Everything",
    "adaptive-binary-32": "The first paper's net, real only",
    "voxnet": "VoxNet, real only",
    "half-the-kinds": "Half of the other kinds, against the rest",
    "half-the-classes": "Half of the classes and no others, against the rest",
}
_RESAMPLES = 1000


class RealResult(Stored, frozen=True):
    """One model on the test split, for each of `GIVEN` that the data and the model allow.

    `unknowns` are `Evaluation.unknowns`, and `simulated` is the same model on views of the CAD models' test split.
    """

    FILE: ClassVar[str] = "{}.json"
    record: Record
    evaluations: dict[str, Evaluation]
    unknowns: dict[str, dict[str, Any]]
    simulated: Evaluation | None = None


type Results = Mapping[str, RealResult]


def load(folder: Path) -> Results:
    return {name: found for name in TITLES if (found := RealResult.find(folder, name))}


def _calibration_interval(evaluation: Evaluation) -> tuple[float, float]:
    """By the bootstrap, about the estimate itself, since resampling adds to a calibration error."""
    confidence, right = np.array(evaluation.confidence), np.equal(evaluation.labels, evaluation.predicted)
    picks = generator("calibration").integers(len(right), size=(_RESAMPLES, len(right)))
    reach = 1.96 * float(np.std([metrics.calibration_error(confidence[each], right[each]) for each in picks]))
    return max(evaluation.calibration_error - reach, 0), evaluation.calibration_error + reach


def _auroc(found: Mapping[str, Any]) -> str | None:
    return f"{found['auroc']:.3f} {span(found['ci95'])}" if "auroc" in found else None


def _figures(evaluation: Evaluation, unknowns: Mapping[str, Any]) -> list[Cell]:
    row = evaluation.rows[0]
    return [
        f"{row.accuracy:.3f} {span(row.ci95)}",
        f"{row.class_accuracy:.3f} {span(metrics.class_interval(row.per_object, evaluation.labels))}",
        f"{evaluation.calibration_error:.3f} {span(_calibration_interval(evaluation))}",
        _auroc(unknowns),
    ]


def _origin(results: Results) -> str:
    runs = [f"{TITLES[name]}: {each.record.done:,}" for name, each in results.items()]
    record = next(iter(results.values())).record
    return (
        f"Seed {record.seed}, in {record.engine} ({record.device}, {record.precision}). Iterations: {'; '.join(runs)}."
    )


_FIGURES = ("accuracy", "class accuracy", "calibration error", "unknown AUROC")


def accuracies(results: Results) -> Table:
    chosen = {name: each for name, each in results.items() if not name.startswith("half")}
    if not chosen:
        return Table(("real scans",), [(NOT_RUN,)])
    rows = [
        (TITLES[name], given, *_figures(evaluation, result.unknowns[given]))
        for name, result in chosen.items()
        for given, evaluation in result.evaluations.items()
    ]
    objects = next(iter(next(iter(chosen.values())).evaluations.values())).rows[0].n
    note = f"{objects:,} test objects, with 95 % intervals. {_origin(chosen)}"
    return Table(("trained on", "given", *_FIGURES), rows, note)


def unknowns(results: Results) -> Table:
    chosen = {name: each for name, each in results.items() if name == "everything" or name.startswith("half")}
    rows = [
        (TITLES[name], given, _auroc(found), *(found.get(f"{who}_called_unknown") for who in ("known", "others")))
        for name, result in chosen.items()
        for given, found in result.unknowns.items()
    ]
    header = ("trained on", "given", "AUROC", "known called unknown", "others called unknown")
    return Table(header, rows, _origin(chosen)) if rows else Table(("unknown objects",), [(NOT_RUN,)])


def headline(results: Results) -> Table:
    if not (result := results.get("everything")):
        return Table(("real scans",), [(NOT_RUN,)])
    rows = [(given, *_figures(each, result.unknowns[given])) for given, each in result.evaluations.items()]
    return Table(("given", *_FIGURES), rows)


def simulated(results: Results) -> Table:
    result = results.get("everything")
    return robustness_table(result.simulated) if result and result.simulated else Table(("simulated",), [(NOT_RUN,)])


TABLES: dict[str, Callable[[Results], Table]] = {
    "real-scans": accuracies,
    "real-unknowns": unknowns,
    "real-headline": headline,
    "real-simulated": simulated,
}

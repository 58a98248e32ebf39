"""The modal fusion paper's tables and figure, with ours on size and robustness. All are in average class accuracy."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from voxproof.papers.common import NOT_RUN
from voxproof.papers.fusion import published, schedules
from voxproof.papers.fusion.measured import Measured, OnScans, Pruning
from voxproof.papers.fusion.schedules import BASELINES, FIGURE_5, HEADLINE, METRIC, MVCNN, VIEWS, VOLUME
from voxproof.report.figures import colour, panels
from voxproof.report.markup import Cell, Table, shown, span
from voxproof.report.tables import class_table, condition
from voxproof.study.metrics import class_interval
from voxproof.study.results import Evaluation

_OTHER_DATA = "The paper's values are for other data: ModelNet40 rescaled by hand, and 243 real scans."
_INTERVALS = "Intervals are over test objects, for one training seed."


def _on_cad(measured: Measured, net: str) -> Evaluation | None:
    return measured.nets[net].evaluation if net in measured.nets else None


def _on_scans(measured: Measured, net: str) -> Evaluation | None:
    return measured.scans[net].evaluation if net in measured.scans else None


def _scans(sources: Iterable[OnScans | Pruning | None]) -> str:
    """What to call the scans behind these results."""
    kinds = {"simulated" if each.simulated else "real" for each in sources if each}
    return f"{' and '.join(sorted(kinds))} scans".strip()


def _accuracy(evaluation: Evaluation | None) -> Cell:
    return evaluation.rows[0].class_accuracy if evaluation else NOT_RUN


def _interval(evaluation: Evaluation) -> tuple[float, float]:
    return class_interval(evaluation.rows[0].per_object, evaluation.labels)


def _with_interval(evaluation: Evaluation | None) -> tuple[Cell, Cell]:
    return _accuracy(evaluation), span(_interval(evaluation)) if evaluation else None


def table1(measured: Measured) -> Table:
    nets = (MVCNN, VIEWS + METRIC)
    ours = [_on_scans(measured, net) for net in nets]
    recalls = [{row[0]: row[2] for row in class_table(each).rows if row[1]} if each else {} for each in ours]
    rows: list[tuple[Cell, ...]] = [
        (name, *(each.get(name) for each in recalls), *(published.TABLE_1[net].get(str(name)) for net in nets))
        for name in recalls[0]
    ]
    rows.append(("class average", *map(_accuracy, ours), *(published.ON_SCANS[net] for net in nets)))
    note = f"Recall on {_scans(map(measured.scans.get, nets))}. {_OTHER_DATA}"
    return Table(("class", *nets, "paper: MVCNN", "paper: fusion"), rows, note)


def comparison(title: str, nets: Mapping[str, str], measured: Measured) -> Table:
    rows = []
    for label, net in nets.items():
        record = measured.nets[net].record if net in measured.nets else None
        run = (record.best.validation, record.done) if record else (None, None)
        rows.append((label, net, *_with_interval(_on_cad(measured, net)), *run, published.ON_CAD.get(net)))
    header = (title, "net", "class accuracy", "95% interval", "validation accuracy", "iterations", "paper")
    return Table(header, rows, f"{_INTERVALS} {_OTHER_DATA}")


def table4(measured: Measured) -> Table:
    ours = measured.pruning.by_method if measured.pruning else {}
    rows = [(method, *ours.get(method, (NOT_RUN,) * 4), *theirs) for method, theirs in published.TABLE_4.items()]
    scans = _scans([measured.pruning])
    header = ("method", "CAD", "CAD, pruned", scans, f"{scans}, pruned", "paper: CAD", "paper: CAD, pruned")
    return Table(header, rows, _OTHER_DATA)


def figure5_table(measured: Measured) -> Table:
    rows = []
    for net in HEADLINE:
        ours = *_with_interval(_on_cad(measured, net)), *_with_interval(_on_scans(measured, net))
        rows.append((net, *ours, published.ON_CAD.get(net), published.ON_SCANS.get(net)))
    scans = _scans(measured.scans.values())
    header = ("net", "CAD", "95% interval", scans, "95% interval", "paper: CAD", "paper: scans")
    return Table(header, rows, f"{_INTERVALS} {_OTHER_DATA}")


def figure5(measured: Measured) -> Figure:
    figure, each_axes = panels(2)
    sources = {"CAD models": _on_cad, _scans(measured.scans.values()): _on_scans}
    for axes, (title, find) in zip(each_axes, sources.items(), strict=True):
        for place, net in enumerate(FIGURE_5):
            if evaluation := find(measured, net):
                value = evaluation.rows[0].class_accuracy
                errors = np.abs(np.subtract(_interval(evaluation), value))[:, None]
                bars = axes.bar(place, value, color=colour(net.endswith(METRIC)), yerr=errors)
                axes.bar_label(bars, fmt="%.3f", label_type="center", color="white")
        axes.set_xticks(range(len(FIGURE_5)), [net.replace("-", "\n", 1) for net in FIGURE_5])
        axes.set(title=title, ylabel="class accuracy", ylim=(0, 1))
    return figure


def _gain(ours: Evaluation | None, base: Evaluation | None) -> Cell:
    if not (ours and base):
        return None
    differences = ours.rows[0].per_object - base.rows[0].per_object
    gain = ours.rows[0].class_accuracy - base.rows[0].class_accuracy
    return f"{shown(gain)} {span(class_interval(differences, ours.labels, paired=True))}"


def _size_note(measured: Measured) -> str:
    sizes = measured.size.by_input.items() if measured.size else ()
    return f"A classifier of the size alone: {'; '.join(f'{x:.3f} from the {name}' for name, x in sizes) or NOT_RUN}."


def controls(measured: Measured) -> Table:
    rows = []
    for net, baseline in BASELINES.items():
        base, metric, free = (_on_cad(measured, name) for name in (baseline, net + METRIC, net))
        gains = (_gain(metric, base), _gain(free, base), _gain(metric, free))
        rows.append((net, baseline, *map(_accuracy, (base, free, metric)), *gains))
    accuracies = ("baseline's", "without size", "with metres")
    header = ("net", "baseline", *accuracies, "whole gain", "gain without size", "gain from size")
    return Table(header, rows, f"{_size_note(measured)} Gains have 95% intervals, paired over test objects.")


def volume(measured: Measured) -> Table:
    table = comparison("heights", {"in metres": VOLUME + METRIC, "without size": VOLUME}, measured)
    return Table(table.header, table.rows, f"{_size_note(measured)} {table.note}")


def robustness(measured: Measured) -> Table:
    sweeps = {net: sweep.evaluation for net, sweep in measured.sweeps.items()}
    rows = [
        (condition(alike[0].kind, alike[0].level), *(row.class_accuracy for row in alike))
        for alike in zip(*(each.rows for each in sweeps.values()), strict=True)
    ]
    return Table(("condition", *sweeps), rows, "Class accuracy. None of these nets saw noise or occlusion in training.")


TABLES: dict[str, Callable[[Measured], Table]] = {
    "fusion-table1": table1,
    "fusion-table2": partial(comparison, "modalities", schedules.MODALITIES),
    "fusion-table3": partial(comparison, "fusion", schedules.FUSIONS),
    "fusion-table4": table4,
    "fusion-pooling": partial(comparison, "pooling", schedules.POOLINGS),
    "fusion-figure5": figure5_table,
    "fusion-controls": controls,
    "fusion-volume": volume,
    "fusion-robustness": robustness,
}
FIGURES: dict[str, Callable[[Measured], Figure]] = {"fusion-figure5": figure5}

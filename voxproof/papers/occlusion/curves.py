"""Figures 14 to 19: our curves, with the authors' values drawn in."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from voxproof.papers.common import NOT_RUN
from voxproof.papers.occlusion.measured import CLEAN, Measured, Runs
from voxproof.papers.occlusion.published import AUTHORS
from voxproof.papers.occlusion.schedules import OCCLUSIONS, SIGMAS
from voxproof.papers.occlusion.tables import CONTROLS
from voxproof.report import figures
from voxproof.report.figures import Key, colour, line_style
from voxproof.study.metrics import interval

LEARNING = "learning"
_GREY = "#555555"
THEIRS: dict[str, Any] = {"marker": "o", "markerfacecolor": "white", "linestyle": "-.", "linewidth": 0.8}
_CHOSEN: dict[str, Any] = {"marker": "*", "markersize": 9, "linestyle": ""}


def _learning(axes: Axes, name: str, runs: Runs | None, number: int) -> None:
    best = AUTHORS[name].best or AUTHORS[name].printed
    axes.plot([0, 1], [best] * 2, transform=axes.get_yaxis_transform(), color=colour(number), **THEIRS)
    if runs:
        figures.draw_learning(axes, [result.record for result in runs.results], number)
        for result in runs.results:
            row, at = result.evaluation.rows[0], result.record.best.iteration
            axes.vlines(at, *row.ci95, color=colour(number), linewidth=1)
            axes.plot(at, row.accuracy, color=colour(number), **_CHOSEN)


def draw_sweep(axes: Axes, runs: Runs, kind: str, levels: Sequence[float], number: int) -> None:
    found = {level: runs.scores((kind, level) if level else CLEAN) for level in (0, *levels)}
    means = {level: scores.mean(axis=0) for level, scores in found.items() if scores is not None}
    values, intervals = [each.mean() for each in means.values()], [interval(each) for each in means.values()]
    figures.draw_band(axes, list(means), values, intervals, number)


def _sweep(axes: Axes, name: str, runs: Runs | None, number: int, kind: str) -> None:
    levels = OCCLUSIONS if kind == "occlusion" else SIGMAS
    figures.level_axis(axes, kind, levels)
    theirs = AUTHORS[name].curve(kind)
    axes.plot(list(theirs), list(theirs.values()), color=colour(number), markersize=4.5, **THEIRS)
    if runs:
        draw_sweep(axes, runs, kind, levels, number)


def curves(
    groups: Sequence[Sequence[str]], kinds: Sequence[str], measured: Measured, *, controls: bool = False
) -> Figure:
    """A panel for each group of nets and each kind: `LEARNING`, or a corruption's. `controls` adds PointNet's."""
    figure, panels = figures.panels(len(groups) * len(kinds))
    names = [name for group in groups for name in group]
    found = {name: measured.get(name) for name in names}
    keys: list[Key] = [
        (runs.label if runs else f"{name} ({NOT_RUN})", line_style(number))
        for number, (name, runs) in enumerate(found.items())
    ]
    for axes, (kind, group) in zip(panels, ((kind, group) for kind in kinds for group in groups), strict=True):
        for name in group:
            if kind == LEARNING:
                _learning(axes, name, found[name], names.index(name))
            else:
                _sweep(axes, name, found[name], names.index(name), kind)
        if len(groups) > 1:
            axes.set_title(group[0].rpartition("-")[0].replace("-", " "), fontsize=11)
        if controls and kind == "occlusion" and (pointnet := found["pointnet"]):
            for number, (control, words) in enumerate(CONTROLS.items(), len(names)):
                draw_sweep(axes, pointnet, control, OCCLUSIONS, number)
                keys.append((f"control: {words}", line_style(number)))
    if LEARNING in kinds:
        learning = panels[kinds.index(LEARNING) * len(groups) :][: len(groups)]
        lowest = max(0, min(axes.get_ylim()[0] for axes in learning) - 0.01)
        for axes in learning:
            axes.set(xlabel="iteration", ylabel="accuracy", xlim=(0, max(1, axes.get_xlim()[1])), ylim=(lowest, 1.01))
        keys += figures.split_keys([runs.record for runs in found.values() if runs])
        keys.append(("test, chosen on validation, with its 95% interval", {"color": _GREY, **_CHOSEN}))
    figures.add_legend(figure, [*keys, ("published", {"color": _GREY, **THEIRS})])
    return figure

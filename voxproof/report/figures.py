"""Curves. Figures are built as objects, so nothing here needs a display or touches pyplot's state."""

import math
import os
import statistics
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator

from voxproof.report.markup import literal
from voxproof.report.matching import told_apart
from voxproof.report.saving import DPI, save_figure
from voxproof.report.tables import kind_title, kind_unit
from voxproof.runs.run import Record
from voxproof.settings import require
from voxproof.study.results import Evaluation, Row

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "osD^v"
SCREEN_POINTS, PRINT_POINTS = 8.5, 7.0
_PAGE_INCHES, _MOST_LARGE_PANELS = 11, 6
# A letter's mean width, in inches for each point of its size.
_LETTER = 0.0078
SPLIT_STYLES = {"train": ":", "validation": "--", "test": "-"}
type Key = tuple[str, dict[str, Any]]
"""A legend's entry: its words, and the properties of its line."""


def colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


def style_axes(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e8e8e8")
    axes.set_axisbelow(True)


def panels(count: int) -> tuple[Figure, list[Axes]]:
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    figure = Figure((min(4.4 + 2.6 * columns, 11), 3.1 * rows + 0.6), dpi=DPI, layout="constrained")
    each = [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
    for axes in each:
        style_axes(axes)
    return figure, each


def small_panels(
    count: int, columns: int, width: float, height: float, points: float = PRINT_POINTS
) -> tuple[Figure, list[Axes]]:
    """Panels in rows of `height` inches, in a figure of exactly `width`, with text of `points`."""
    rows = math.ceil(count / columns)
    figure = Figure((width, height * rows + 0.25), dpi=DPI)
    figure.set_layout_engine("constrained", w_pad=0.02, h_pad=0.03, wspace=0.04, hspace=0.06)
    grid = figure.add_gridspec(rows, columns)
    each = [figure.add_subplot(grid[number]) for number in range(count)]
    for axes in each:
        style_axes(axes)
        axes.tick_params(labelsize=points - 0.5, length=2, pad=1.5, width=0.6)
        axes.spines[:].set_linewidth(0.6)
        for axis in (axes.xaxis, axes.yaxis):
            axis.label.set_fontsize(points)
            axis.labelpad = 2
    return figure, each


def add_legend(figure: Figure, keys: Sequence[Key], points: float = SCREEN_POINTS) -> None:
    """Under the panels, in as many columns as fit. The figure grows to make room."""
    letters = int((figure.get_figwidth() - 0.6) / (_LETTER * points))
    labels = [textwrap.fill(literal(label), letters) for label, _ in keys]
    fitting = int(figure.get_figwidth() / (points * (0.07 + _LETTER * max(map(len, labels)))))
    columns = max(1, min(len(keys), fitting))
    lines = math.ceil(len(keys) / columns) + sum(label.count("\n") for label in labels)
    figure.set_figheight(figure.get_figheight() + 0.2 * points / SCREEN_POINTS * (lines - 1))
    handles = [Line2D([], [], **style) for _, style in keys]
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False, fontsize=points)


def level_axis(axes: Axes, kind: str, levels: Sequence[float]) -> None:
    """Levels that span decades get a logarithmic axis, with the clean objects at its left end."""
    positive = sorted({level for level in levels if level > 0})
    if positive and positive[-1] >= 50 * positive[0]:
        axes.set_xscale("symlog", linthresh=positive[0], linscale=0.9)
    if len(positive) <= 8:
        axes.set_xticks([0, *positive], ["0", *(f"{level:g}" for level in positive)])
    unit = kind_unit(kind)
    axes.set(xlabel=literal(kind_title(kind) + (f" ({unit})" if unit else "")), ylabel="accuracy", ylim=(0, 1.02))


def draw_band(
    axes: Axes, levels: Sequence[float], values: Sequence[float], intervals: Sequence[tuple[float, float]], number: int
) -> None:
    low, high = np.transpose(intervals)
    axes.fill_between(levels, low, high, color=colour(number), alpha=0.15, linewidth=0)
    axes.plot(levels, values, **line_style(number))


def line_style(number: int) -> dict[str, Any]:
    return {"color": colour(number), "marker": _MARKERS[number % len(_MARKERS)], "markersize": 3.5}


def distinct(names: Sequence[str]) -> list[str]:
    """The names, numbered where they repeat."""
    counts = Counter(names)
    return [f"{name} ({number})" if counts[name] > 1 else name for number, name in enumerate(names, 1)]


def _curve(evaluation: Evaluation, kind: str) -> list[Row]:
    rows = sorted((row for row in evaluation.rows if row.kind == kind), key=lambda row: row.level)
    return [evaluation.rows[0], *rows] if rows else []


def _clean_place(levels: Sequence[float]) -> float:
    """Clean objects go at level 0, or a step before the first level where 0 is damage too, as in ModelNet-C."""
    if levels[0] > 0:
        return 0
    return levels[0] - (levels[1] - levels[0] if len(levels) > 1 else 1)


def _tick_levels(axes: Axes, levels: Sequence[float], inches: float, points: float) -> None:
    """Label the clean objects, and as many of the levels as have room on an axis of `inches`."""
    clean = _clean_place(levels)
    ticks = {clean: "clean" if clean else "0"} | {level: f"{level:g}" for level in levels}
    scaled = axes.xaxis.get_transform().transform(np.array(list(ticks), float))
    kept, edge = {}, -math.inf
    for (level, label), place in zip(ticks.items(), (scaled - scaled[0]) / np.ptp(scaled) * inches, strict=True):
        reach = _LETTER * points * (len(label) + 0.5) / 2
        if place - reach >= edge:
            kept[level], edge = label, place + reach
    axes.set_xticks(list(kept), list(kept.values()))
    axes.xaxis.set_minor_locator(NullLocator())


def _grid(count: int, width: float | None) -> tuple[Figure, list[Axes], float]:
    """A few large panels, or else small ones. Returns the size of their text too."""
    if width is None and count <= _MOST_LARGE_PANELS:
        return *panels(count), SCREEN_POINTS
    points, inches = PRINT_POINTS if width else SCREEN_POINTS, width or _PAGE_INCHES
    most = max(int(inches / (2.1 if not width else 1.05 if count > _MOST_LARGE_PANELS else 1.5)), 1)
    columns = math.ceil(count / math.ceil(count / most))
    return *small_panels(count, columns, inches, min(0.6 * inches / columns + 0.6, 2.2), points), points


def robustness_figure(
    evaluations: Sequence[Evaluation | None],
    names: Sequence[str],
    width: float | None = None,
    seeds: Sequence[Mapping[tuple[str, float], Sequence[float]]] = (),
) -> Figure:
    """A panel for each kind of corruption, with 95 % intervals as bands.

    Args:
        evaluations: A None keeps its colour unused, so that a model has the same one in every figure.
        names: One for each evaluation.
        width: In inches, for print. By default the figure is for a screen.
        seeds: For each evaluation, its seeds' accuracies by kind and level. Their deviation is drawn as bars.
    """
    numbers = [number for number, each in enumerate(evaluations) if each]
    shown = dict(zip(numbers, told_apart([each for each in evaluations if each]), strict=True))
    kinds = list(dict.fromkeys(row.kind for each in shown.values() for row in each.rows[1:]))
    figure, each_axes, points = _grid(len(kinds) or 1, width)
    columns = each_axes[0].get_gridspec().ncols  # type: ignore[union-attr]
    inches = (figure.get_figwidth() - 0.4) / columns
    ends = [end for each in shown.values() for row in each.rows for end in row.ci95] if width else [0, 1]
    low, high = min(math.floor(10 * min(ends)) / 10, 0.9), max(math.ceil(10 * max(ends)) / 10, 0.1)
    for place, (axes, kind) in enumerate(zip(each_axes, kinds, strict=False)):
        curves = {number: rows for number, each in shown.items() if (rows := _curve(each, kind))}
        levels = sorted({row.level for rows in curves.values() for row in rows[1:]})
        level_axis(axes, kind, levels if levels[0] > 0 else [])
        for number, rows in curves.items():
            places, values = [_clean_place(levels), *(row.level for row in rows[1:])], [row.accuracy for row in rows]
            draw_band(axes, places, values, [row.ci95 for row in rows], number)
            axes.lines[-1].set(**{"linewidth": 0.9, "markersize": 2.2} if width else {})
            if seeds and len(seeds[number]["clean", 0]) > 1:
                deviations = np.array([statistics.stdev(seeds[number][row.kind, row.level]) for row in rows])
                axes.vlines(places, values - deviations, values + deviations, color=colour(number), linewidth=0.8)
        _tick_levels(axes, levels, 0.8 * inches, points)
        label = axes.get_xlabel()
        letters = int(inches / (_LETTER * axes.xaxis.label.get_fontsize()))  # type: ignore[operator]
        axes.set(xlabel=textwrap.fill(label, letters), ylim=(low, high + 0.02 * (high - low)))
        if place % columns:
            axes.set_ylabel("")
            axes.tick_params(labelleft=False)
    if not kinds:
        for number, evaluation in shown.items():
            each_axes[0].vlines(number, *evaluation.rows[0].ci95, color=colour(number))
            each_axes[0].plot(number, evaluation.rows[0].accuracy, **line_style(number))
        each_axes[0].set(xlabel="clean", ylabel="accuracy", xticks=[], xlim=(-1, len(evaluations)), ylim=(0, 1.02))
    add_legend(figure, [(names[number], line_style(number)) for number in shown], points)
    return figure


def draw_learning(axes: Axes, records: Sequence[Record], number: int) -> None:
    """Accuracy on each split. Several records are seeds of one schedule: their mean, and a band over their range."""
    iterations = [check.iteration for check in records[0].checks]
    for split, style in SPLIT_STYLES.items():
        values = np.array([[getattr(check, split) for check in record.checks] for record in records], float)
        marker = "." if len(iterations) < 3 else ""
        axes.plot(iterations, values.mean(axis=0), style, color=colour(number), linewidth=1.3, marker=marker)
        if len(records) > 1 and split == "test":
            low, high = values.min(axis=0), values.max(axis=0)
            axes.fill_between(iterations, low, high, color=colour(number), alpha=0.15, linewidth=0)
    axes.set(xlabel="iteration", ylabel="accuracy")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))


def split_keys(records: Sequence[Record]) -> list[Key]:
    tested = any(check.test is not None for record in records for check in record.checks)
    styles = {split: style for split, style in SPLIT_STYLES.items() if tested or split != "test"}
    return [(split, {"color": "#555555", "linestyle": style}) for split, style in styles.items()]


def plot_robustness(
    evaluations: Sequence[Evaluation],
    path: str | os.PathLike[str],
    *,
    names: Sequence[str] | None = None,
    width: float | None = None,
) -> None:
    """Draw accuracy against the level, with a panel for each kind of corruption and 95 % intervals as bands.

    Args:
        evaluations: One curve for each.
        path: Its suffix chooses PNG, SVG or PDF. It replaces only a figure that this function made.
        names: For the legend. By default, the models' own.
        width: In inches, such as 3.3 for a paper's column. By default the figure is for a screen.

    Example:
        `plot_robustness([evaluate("robust", "clouds")], "robustness.pdf", width=3.3)`
    """
    labels = distinct(names or [each.model for each in evaluations])
    require(0 < len(evaluations) == len(labels), "give at least one evaluation, and as many names as evaluations")
    save_figure(robustness_figure(evaluations, labels, width), Path(path), "plot_robustness")

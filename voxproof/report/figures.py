"""Curves. Figures are built as objects, so nothing here needs a display or touches pyplot's state."""

import io
import math
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from voxproof.errors import errors_about
from voxproof.io.atomic import write_bytes
from voxproof.report.markup import printable
from voxproof.report.tables import kind_title, kind_unit
from voxproof.runs.run import Record
from voxproof.settings import require_choice
from voxproof.study.results import Evaluation, Row

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "osD^v"
DPI = 110
SPLIT_STYLES = {"train": ":", "validation": "--", "test": "-"}
Key = tuple[str, dict[str, Any]]
"""A legend's entry: its words, and the properties of its line."""


def colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


def literal(text: str) -> str:
    """Text that matplotlib will not read as mathematics."""
    return printable(text).replace("$", r"\$")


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


def add_legend(figure: Figure, keys: Sequence[Key]) -> None:
    labels = [literal(label) for label, _ in keys]
    fitting = int(figure.get_figwidth() / (0.6 + 0.064 * max(map(len, labels))))
    columns = max(1, min(len(keys), fitting))
    figure.set_figheight(figure.get_figheight() + 0.2 * (math.ceil(len(keys) / columns) - 1))
    handles = [Line2D([], [], **style) for _, style in keys]
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False, fontsize=8.5)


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


def robustness_figure(evaluations: Sequence[Evaluation], names: Sequence[str]) -> Figure:
    kinds = list(dict.fromkeys(row.kind for each in evaluations for row in each.rows[1:]))
    figure, each_axes = panels(len(kinds) or 1)
    for axes, kind in zip(each_axes, kinds, strict=False):
        curves = [_curve(evaluation, kind) for evaluation in evaluations]
        level_axis(axes, kind, [row.level for rows in curves for row in rows])
        for number, rows in enumerate(curves):
            if rows:
                levels, values = [row.level for row in rows], [row.accuracy for row in rows]
                draw_band(axes, levels, values, [row.ci95 for row in rows], number)
    if not kinds:
        for number, evaluation in enumerate(evaluations):
            each_axes[0].vlines(number, *evaluation.rows[0].ci95, color=colour(number))
            each_axes[0].plot(number, evaluation.rows[0].accuracy, **line_style(number))
        each_axes[0].set(xlabel="clean", ylabel="accuracy", xticks=[], xlim=(-1, len(evaluations)), ylim=(0, 1.02))
    add_legend(figure, [(name, line_style(number)) for number, name in enumerate(names)])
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


def learning_figure(records: Sequence[Record | None], names: Sequence[str]) -> Figure:
    """A None keeps its colour unused, so that a model has the same one in every figure."""
    figure, (accuracy, loss) = panels(2)
    keys: list[Key] = []
    for number, (record, name) in enumerate(zip(records, names, strict=True)):
        if record:
            draw_learning(accuracy, [record], number)
            if record.checks and (best := record.best).validation is not None:
                accuracy.plot(best.iteration, best.validation, "*", color=colour(number), markersize=10)
            steps, losses = [check.iteration for check in record.checks], [check.loss for check in record.checks]
            loss.plot(steps, losses, ".-", color=colour(number), markersize=3)
            keys.append((name, {"color": colour(number)}))
    loss.set(xlabel="iteration", ylabel="training loss", ylim=(0, None))
    loss.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    chosen: Key = ("chosen snapshot", {"color": "#555555", "marker": "*", "linestyle": "", "markersize": 10})
    add_legend(figure, [*keys, *split_keys([record for record in records if record]), chosen])
    return figure


def figure_bytes(figure: Figure, file_type: str = "png") -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=file_type)
    return content.getvalue()


def save_figure(figure: Figure, path: Path) -> None:
    """The suffix chooses the format, such as .png, .svg or .pdf."""
    with errors_about(path):
        file_type = path.suffix[1:].lower()
        # PGF would hand the labels to LaTeX.
        require_choice("the suffix", file_type, sorted(FigureCanvasBase.get_supported_filetypes().keys() - {"pgf"}))
        write_bytes(path, figure_bytes(figure, file_type))


def plot_robustness(evaluations: Sequence[Evaluation], path: str | os.PathLike[str]) -> None:
    """Draw accuracy against the level, with a panel for each kind of corruption and 95 % intervals as bands."""
    save_figure(robustness_figure(evaluations, distinct([each.model for each in evaluations])), Path(path))

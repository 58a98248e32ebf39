"""The figures of a report, for the page or at the width of a paper's column."""

import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from voxproof.report import figures
from voxproof.report.comparing import by_kind, per_object
from voxproof.report.figures import Key, colour, line_style
from voxproof.report.markup import literal
from voxproof.report.pooling import Variant
from voxproof.runs.run import Record
from voxproof.study import metrics

_GREY = "#555555"


def _label(variant: Variant) -> str:
    return variant.name + f" ({len(variant.members)} seeds)" * (len(variant.members) > 1)


def robustness_of(variants: Sequence[Variant], width: float | None = None) -> Figure | None:
    """Accuracy against each corruption's level. Pooled seeds have bars of one standard deviation."""
    if not any(len(variant.rows) > 1 for variant in variants):
        return None
    seeds = [{key: [row.accuracy for row in rows] for key, rows in variant.rows.items()} for variant in variants]
    return figures.robustness_figure([each.pooled for each in variants], list(map(_label, variants)), width, seeds)


def summary_of(variants: Sequence[Variant], width: float) -> Figure | None:
    """A line for each kind of corruption, with each variant's mean over the levels and its 95 % interval."""
    scored = [(number, variant) for number, variant in enumerate(variants) if variant.evaluations]
    lines = by_kind([variant for _, variant in scored])
    titles = [textwrap.fill(literal(title), int(7 * width)) for title in lines]
    each_line = max(0.06 * len(scored) + 0.06, 0.11 * max(title.count("\n") + 1 for title in titles) + 0.05)
    figure, (axes,) = figures.small_panels(1, 1, width, each_line * len(lines) + 0.35)
    for place, (number, variant) in enumerate(scored):
        for line, keys in enumerate(lines.values()):
            if (shares := per_object(variant, keys)) is not None:
                height = line + 0.7 * ((place + 0.5) / len(scored) - 0.5)
                axes.hlines(height, *metrics.interval(shares.mean(axis=0)), color=colour(number), linewidth=0.8)
                axes.plot(shares.mean(), height, **line_style(number))
    axes.set_yticks(range(len(lines)), titles)
    axes.set_yticks([line + 0.5 for line in range(len(lines) - 1)], minor=True)
    axes.grid(False, axis="y")
    axes.grid(axis="y", which="minor", color="#e8e8e8")
    axes.tick_params(axis="y", which="both", length=0)
    axes.set(ylim=(len(lines) - 0.5, -0.5), xlabel="accuracy, mean over levels")
    figures.add_legend(figure, [(_label(each), line_style(number)) for number, each in scored], figures.PRINT_POINTS)
    return figure


def _losses(record: Record) -> list[tuple[int, float]]:
    """The mean loss up to each validation, and over the steps that were saved after the last."""
    since = [(record.done, record.since.loss / record.since.steps)] if record.since.steps else []
    return [*((check.iteration, check.loss) for check in record.checks), *since]


def learning_of(variants: Sequence[Variant], width: float | None = None) -> Figure | None:
    """The training loss and the accuracies, with a curve for each seed. None before any run has saved a step."""
    runs = [(n, each.record) for n, variant in enumerate(variants) for each in variant.members if each.record]
    if not (runs := [(number, record) for number, record in runs if record.done]):
        return None
    figure, (loss, accuracy) = figures.small_panels(2, 2, width, 0.3 * width + 0.5) if width else figures.panels(2)
    thickness, splits = 0.9 if width else 1.3, {}
    for number, record in runs:
        style: dict[str, Any] = {"color": colour(number), "linewidth": thickness, "markersize": 3 * thickness}
        loss.plot(*zip(*_losses(record), strict=True), marker="." if len(record.checks) < 15 else "", **style)
        for split, dashes in {"train": ":", "validation": "-", "test": "--"}.items():
            points = [(each.iteration, value) for each in record.checks if (value := getattr(each, split)) is not None]
            if points:
                splits[split] = {"color": _GREY, "linestyle": dashes, "linewidth": thickness}
                accuracy.plot(*zip(*points, strict=True), linestyle=dashes, marker="." * (len(points) < 3), **style)
        if record.checks and (best := record.best).validation is not None:
            accuracy.plot(best.iteration, best.validation, "*", color=colour(number), markersize=8 * thickness)
    for axes, title in ((loss, "training loss"), (accuracy, "accuracy")):
        axes.set(xlabel="iteration", ylabel=title, xlim=(0, 1.03 * max(record.iterations for _, record in runs)))
        axes.xaxis.set_major_locator(MaxNLocator(3 if width else 5, integer=True, steps=[1, 2, 5, 10]))
    loss.set_ylim(0, 1.05 * loss.get_ylim()[1])
    accuracy.set_ylim(max(accuracy.get_ylim()[0], -0.02), min(accuracy.get_ylim()[1], 1.02) if splits else 1)
    keys: list[Key] = [(_label(variants[n]), {"color": colour(n)}) for n in dict.fromkeys(n for n, _ in runs)]
    chosen: Key = ("chosen snapshot", {"color": _GREY, "marker": "*", "linestyle": "", "markersize": 8 * thickness})
    keys += [*splits.items(), *[chosen] * ("validation" in splits)]
    figures.add_legend(figure, keys, figures.PRINT_POINTS if width else figures.SCREEN_POINTS)
    return figure

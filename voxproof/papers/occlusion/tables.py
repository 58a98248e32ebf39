"""The paper's tables and ours, with the authors' values beside what we measured."""

from collections.abc import Mapping, Sequence

import numpy as np

from voxproof.nets.recipes import FUTURE_WORK, PAPER_CELLS
from voxproof.papers.common import NOT_RUN
from voxproof.papers.occlusion import published
from voxproof.papers.occlusion.measured import CLEAN, ORIGIN, Condition, Measured, Runs
from voxproof.papers.occlusion.published import AUTHORS, Published
from voxproof.papers.occlusion.schedules import ANY_YAW, NET_3D, OCCLUSIONS, SIGMAS
from voxproof.papers.occlusion.suspects import SUSPECTS
from voxproof.report.markup import Cell, Table, span
from voxproof.report.tables import condition
from voxproof.study.metrics import difference_interval, interval

SMALL_NET, BEST_NET = "adaptive-binary-32", "adaptive-binary-64"
BASELINES = ("voxnet", "pointnet", SMALL_NET)
NOISES = ("noise-z", "noise-xyz")
OCCLUDED = (CLEAN, *(("occlusion", level) for level in OCCLUSIONS))
NOISY = tuple((kind, sigma) for kind in NOISES for sigma in SIGMAS)
CONTROLS = {"zeros": "missing rows left as zeros", "stale": "missing rows left stale"}
NEAR_COPIES = (0.99, 0.9, 0.7)
_ACCURACY = ("chosen on validation", "95% interval", "seeds' range")
_INTERVALS = "Accuracies are on the test split, and means over seeds. Intervals are over objects."


def describe(where: Condition) -> str:
    kind, level = where
    return f"{condition('occlusion', level)}, {CONTROLS[kind]}" if kind in CONTROLS else condition(kind, level)


def _accuracy(scores: np.ndarray | None) -> tuple[Cell, ...]:
    """The cells under `_ACCURACY`."""
    if scores is None or not scores.size:
        return NOT_RUN if scores is None else None, None, None
    seeds = scores.mean(axis=1)
    spread = span((seeds.min(), seeds.max())) if len(seeds) > 1 else None
    return float(seeds.mean()), span(interval(scores.mean(axis=0))), spread


def _origin(runs: Runs | None) -> tuple[Cell, ...]:
    return runs.origin if runs else (None,) * len(ORIGIN)


def _counts(name: str, source: str, counts: Sequence[int], right: int) -> tuple[Cell, ...]:
    return name, source, *counts, counts[right] / sum(counts) if sum(counts) else None


def table1(measured: Measured) -> Table:
    """The paper's rows are beside ours where the classes are ModelNet10's."""
    runs, classes = measured.get(BEST_NET), list(published.TABLE_1_CLASSES)
    modelnet = not runs or sorted(runs.record.classes) == sorted(classes)
    rows = []
    if runs:
        order = [runs.record.classes.index(name) for name in (classes if modelnet else runs.record.classes)]
        classes = [runs.record.classes[label] for label in order]
        ours = runs.results[0].evaluation.confusion[np.ix_(order, order)].tolist()
    for label, name in enumerate(classes):
        rows += [_counts(name, "ours", ours[label], label)] if runs else []
        rows += [_counts(name, "paper", published.TABLE_1[label], label)] if modelnet else []
    ending = f"{runs.label}, chosen on validation" if runs else NOT_RUN
    note = f"A row is the true class, and a column the predicted one. Ours: {ending}."
    return Table(("class", "source", *classes, "recall"), rows, note)


def accuracies(names: Sequence[str], measured: Measured) -> Table:
    rows = []
    for name in names:
        runs, theirs = measured.get(name), AUTHORS.get(name)
        printed, best = (theirs.printed, theirs.best) if theirs else (None, None)
        ours = (runs.paper_accuracy, runs.paper_accuracy - best if best else None) if runs else (NOT_RUN, None)
        honest = _accuracy(runs.scores(CLEAN) if runs else None)
        rows.append((runs.name if runs else name, printed, best, *ours, *honest, *_origin(runs)))
    header = ("net", "published", "authors' best by 5,000", "paper's protocol", "gap", *_ACCURACY, *ORIGIN)
    return Table(header, rows, f"The gap is ours by the paper's protocol less the authors' best. {_INTERVALS}")


def table2(measured: Measured) -> Table:
    return accuracies((*PAPER_CELLS, NET_3D), measured)


def sweep(
    names: Sequence[str], conditions: Sequence[Condition], measured: Measured, theirs: Mapping[str, Published] = AUTHORS
) -> Table:
    rows = []
    for name in names:
        runs = measured.get(name)
        for kind, level in conditions:
            value = theirs[name].curve(kind).get(level) if name in theirs else None
            ours = _accuracy(runs.scores((kind, level)) if runs else None)
            rows.append((runs.name if runs else name, describe((kind, level)), value, *ours, *_origin(runs)))
    return Table(("net", "condition", "authors", *_ACCURACY, *ORIGIN), rows, _INTERVALS)


def table3(measured: Measured) -> Table:
    noisy = [(kind, sigma) for kind, sigma in NOISY if sigma in published.TABLE_3[BEST_NET].noise]
    return sweep(tuple(published.TABLE_3), (*OCCLUDED, *noisy), measured, published.TABLE_3)


def pointnet_controls(measured: Measured) -> Table:
    conditions = [CLEAN, *((kind, level) for kind in ("occlusion", *CONTROLS) for level in OCCLUSIONS)]
    return sweep(["pointnet"], conditions, measured)


def future_work(measured: Measured) -> Table:
    """Each variant, and its paired difference from the net that it varies."""
    base, rows = measured.get(SMALL_NET), []
    for name in (SMALL_NET, *FUTURE_WORK):
        runs = measured.get(name)
        for where in (CLEAN, ("occlusion", 30), ("noise-z", 1), ("noise-xyz", 1), (ANY_YAW.kind, ANY_YAW.level)):
            scores, reference = (each.scores(where) if each else None for each in (runs, base))
            change: tuple[Cell, Cell] = (None, None)
            if scores is not None and reference is not None and runs is not base:
                difference = scores.mean(axis=0) - reference.mean(axis=0)
                change = float(difference.mean()), span(difference_interval(difference))
            if scores is not None or where == CLEAN:
                protocol = runs.paper_accuracy if runs and where == CLEAN else None
                rows.append((name, describe(where), protocol, *_accuracy(scores)[:2], *change, *_origin(runs)))
    header = ("net", "condition", "paper's protocol", *_ACCURACY[:2], "change", "paired 95% interval", *ORIGIN)
    return Table(header, rows, f"The change is from {SMALL_NET}. {_INTERVALS}")


def gap(measured: Measured) -> Table:
    """Each net as the authors report it, as we train it, and with each suspect in turn."""
    conditions, rows = (("occlusion", 30), ("noise-xyz", 1)), list[tuple[Cell, ...]]()
    for base in dict.fromkeys(suspect.base for suspect in SUSPECTS.values()):
        theirs = AUTHORS[base]
        damaged = (theirs.curve(kind)[level] for kind, level in conditions)
        rows.append((base, "The authors' result", theirs.best, None, *damaged, *_origin(None)))
        choices = {base: "Our choices"} | {name: each.words for name, each in SUSPECTS.items() if each.base == base}
        for name, words in choices.items():
            runs = measured.get(name)
            best = (runs.paper_accuracy, runs.paper_accuracy - (theirs.best or 0)) if runs else (NOT_RUN, None)
            ours = (_accuracy(runs.scores(where))[0] if runs else None for where in conditions)
            rows.append((base, words, *best, *ours, *_origin(runs)))
    header = ("net", "choice", "paper's protocol", "gap", *map(describe, conditions), *ORIGIN)
    return Table(header, rows, "The gap is from the authors' best by 5,000 iterations.")


def timings(measured: Measured) -> Table:
    header, found = ("net", "input", "encoding, ms", "forward pass, ms"), measured.timings
    if not found:
        return Table(header, [(NOT_RUN, None, None, None)])
    rows = [(row.recipe, " × ".join(map(str, row.input)), 1e3 * row.encoding, 1e3 * row.forward) for row in found.rows]
    note = (
        f"Per object, the least of several passes over one batch of {found.objects} clouds with {found.points:,} "
        f"points on average. Encoding uses one thread. {found.engine} on {found.machine}."
    )
    return Table(header, rows, note)


def leak(measured: Measured) -> Table:
    rows = []
    for name in (SMALL_NET, BEST_NET):
        runs = measured.get(name)
        scores = runs.scores(CLEAN) if runs else None
        if scores is None or not measured.leak:
            rows.append((name, None, None, None, None, None, NOT_RUN, None, *_origin(None)))
            continue
        for threshold in NEAR_COPIES:
            copied = np.array(measured.leak.overlap) >= threshold
            whole, copies, rest = (_accuracy(part) for part in (scores, scores[:, copied], scores[:, ~copied]))
            counts = int(copied.sum()), len(copied)
            rows.append((name, f"{threshold:g}", *counts, whole[0], copies[0], *rest[:2], *_origin(runs)))
    header = ("net", "overlap at least", "near copies", "of", "on all", "on near copies", "on the rest", "95% interval")
    note = (
        "Overlap is a test object's highest intersection over union with a training or validation object, as 32³ "
        "adaptive grids. Accuracies are of the snapshots chosen on validation."
    )
    return Table((*header, *ORIGIN), rows, note)

"""The tables of an evaluation."""

from collections.abc import Sequence

from voxproof.corrupt import KINDS
from voxproof.report.markup import Cell, Table, span
from voxproof.report.matching import places_in, told_apart
from voxproof.study import metrics
from voxproof.study.results import Evaluation


def kind_title(kind: str) -> str:
    """A kind that is not ours, as in someone else's evaluation, goes by its own name."""
    return KINDS[kind].title if kind in KINDS else kind


def kind_unit(kind: str) -> str:
    return KINDS[kind].unit if kind in KINDS else ""


def _level(kind: str, level: float) -> str:
    return "" if kind == "clean" else f"{level:g}{kind_unit(kind)}"


def condition(kind: str, level: float) -> str:
    """A corruption in words, such as "occlusion: 10%"."""
    return kind if kind == "clean" else f"{kind_title(kind)}: {_level(kind, level)}"


def robustness_table(evaluation: Evaluation) -> Table:
    header = ("corruption", "level", "accuracy", "95% interval", "class accuracy", "objects", "draws")
    rows = []
    for row in evaluation.rows:
        figures = row.accuracy, span(row.ci95), row.class_accuracy, row.n, row.draws
        rows.append((kind_title(row.kind), _level(row.kind, row.level), *figures))
    return Table(header, rows)


def confusion_table(evaluation: Evaluation) -> Table:
    """Counts of the clean objects, with the true class as the row."""
    rows = [(name, *counts) for name, counts in zip(evaluation.classes, evaluation.confusion.tolist(), strict=True)]
    return Table(("true / predicted", *evaluation.classes), rows)


def class_table(evaluation: Evaluation) -> Table:
    """Recall and precision on the clean objects. Either is blank where it would be a share of nothing."""
    confusion, rows = evaluation.confusion, []
    for label, name in enumerate(evaluation.classes):
        others = confusion[label].copy()
        right, objects, chosen = int(others[label]), int(others.sum()), int(confusion[:, label].sum())
        others[label] = 0
        mistaken = f"{evaluation.classes[others.argmax()]} ({others.max()})" if others.any() else None
        rows.append((name, objects, right / objects if objects else None, right / chosen if chosen else None, mistaken))
    return Table(("class", "objects", "recall", "precision", "most often taken for"), rows)


def worst_mistakes(evaluation: Evaluation) -> list[int]:
    """The numbers of the clean objects that were misclassified, the most confident answer first."""
    wrong = [number for number, label in enumerate(evaluation.labels) if evaluation.predicted[number] != label]
    return sorted(wrong, key=lambda number: -evaluation.confidence[number])


def comparison_table(evaluations: Sequence[Evaluation], names: Sequence[str]) -> Table:
    """Accuracies side by side, and each one's paired difference from the first where they got the same objects."""
    first = evaluations[0]
    places = [places_in(each, first) if number else None for number, each in enumerate(evaluations)]
    found = [{(row.kind, row.level): row for row in each.rows} for each in told_apart(evaluations)]
    header = ["condition"]
    for name, order in zip(names, places, strict=True):
        header += [name] if order is None else [name, "difference", "95% interval"]
    rows = []
    for key in dict.fromkeys(key for each in found for key in each):
        cells: list[Cell] = [condition(*key)]
        for evaluation, each, order in zip(evaluations, found, places, strict=True):
            cells.append(each[key].accuracy if key in each else None)
            if order is None:
                continue
            if key in each and key in found[0] and (key[0] == "clean" or evaluation.seed == first.seed):
                difference = each[key].per_object[order] - found[0][key].per_object
                cells += [float(difference.mean()), span(metrics.difference_interval(difference))]
            else:
                cells += [None, None]
        rows.append(cells)
    note = f"Differences are from {names[0]}, paired over objects, where the objects and their damage are the same."
    return Table(header, rows, note)

"""The paper's pictures: grids, corruptions, and the pairs of classes that the net confuses most."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from voxproof.corrupt import Corruption
from voxproof.encode import Grid
from voxproof.feed.tensors import clean_tensors
from voxproof.io import Dataset, Item
from voxproof.report.render import View
from voxproof.report.show import drawing_of, gallery
from voxproof.report.tables import condition, worst_mistakes
from voxproof.study.results import Evaluation

PAIRS = 3
_VIEW = View(side=320)


def _example(dataset: Dataset) -> Path:
    """A table as in the paper, if there is one; and of a middling file size, which is a middling size in file units."""
    items = [item for item in dataset.test if dataset.classes[item.label] == "table"] or dataset.test
    return sorted((item.path for item in items), key=lambda path: path.stat().st_size)[len(items) // 2]


def grids(dataset: Dataset) -> Figure:
    """Figures 4 to 8."""
    kinds = [("fixed", "binary"), ("adaptive", "binary"), ("adaptive", "density")]
    encodings = [each for size in (8, 32) for each in (None, *(Grid(grid=g, occupancy=o, size=size) for g, o in kinds))]
    encodings[4] = Grid(occupancy="area")
    drawings = (drawing_of(_example(dataset), encoding=encoding) for encoding in encodings)
    return gallery([(draw(_VIEW), words) for draw, words in drawings], 4)


def corruptions(dataset: Dataset) -> Figure:
    """Figures 12 and 13."""
    path, pictures = _example(dataset), []
    for kind, levels in (("noise-z", (0, 0.1, 1)), ("noise-xyz", (0, 0.1, 1)), ("occlusion", (0, 25, 50))):
        for level in levels:
            draw, _ = drawing_of(path, [Corruption(kind=kind, level=level)])
            pictures.append((draw(_VIEW), condition(kind, level)))
    return gallery(pictures, 3)


def _likest(item: Item, label: int, dataset: Dataset) -> Item:
    """The object of that class whose grid differs least from the item's."""
    (grid,) = clean_tensors(item, Grid())
    others = (other for other in dataset.split("all") if other.label == label)
    return min(others, key=lambda other: np.abs(clean_tensors(other, Grid())[0] - grid).sum())


def confused_pairs(dataset: Dataset, evaluation: Evaluation) -> Figure | None:
    """Figures 20 to 22: the surest mistake of each pair, above an object of the class that it was taken for."""
    both_ways = evaluation.confusion + evaluation.confusion.T
    labels, predicted, names = np.array(evaluation.labels), evaluation.predicted, evaluation.classes
    surest: dict[frozenset[int], int] = {}
    for number in worst_mistakes(evaluation):
        surest.setdefault(frozenset((evaluation.labels[number], predicted[number])), number)
    chosen = sorted(surest.values(), key=lambda number: -both_ways[labels[number], predicted[number]])[:PAIRS]
    mistakes, others = [], []
    for number in chosen:
        true, taken = labels[number], predicted[number]
        heading = f"{names[true]} and {names[taken]}: {both_ways[true, taken]} confused"
        mistakes.append((dataset.test[number], f"{heading}\n{names[true]}, taken for {names[taken]}"))
        others.append((_likest(dataset.test[number], taken, dataset), f"the most similar {names[taken]}"))
    pictures = [(drawing_of(item.path)[0](_VIEW), title) for item, title in mistakes + others]
    return gallery(pictures, len(chosen)) if chosen else None

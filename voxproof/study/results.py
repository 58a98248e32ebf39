"""What an evaluation found, as it is stored."""

import csv
import io
import os
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any, Self

import numpy as np

from voxproof.corrupt import Corruption
from voxproof.io.atomic import write_text
from voxproof.io.spreadsheet import as_text
from voxproof.io.stored import read_stored
from voxproof.settings import Settings, require
from voxproof.study import metrics

FORMAT = 2
_COLUMNS = ("corruption", "kind", "level", "accuracy", "class_accuracy", "ci95_low", "ci95_high", "n", "draws")


class Row(Settings, frozen=True, omit_defaults=True):
    """One corruption at one level, or `clean`.

    Args:
        corruption: Its family, such as "noise".
        kind: Its own name, such as "noise-xyz" or "mine.py:shear".
        correct: For each of the `n` objects, how many of its `draws` were classified correctly.
        code: For a user's own corruption, a hash of its code.
    """

    corruption: str
    kind: str
    level: float
    accuracy: float
    class_accuracy: float
    ci95: tuple[float, float]
    n: int
    draws: int
    correct: tuple[int, ...]
    code: str = ""

    @classmethod
    def of(cls, corruption: Corruption | None, labels: np.ndarray, predicted: np.ndarray, classes: int) -> Self:
        """From the true labels (objects,) and the predicted ones (objects, draws)."""
        confusion = metrics.confusion_matrix(labels, predicted, classes)
        correct, draws = (predicted == labels[:, None]).sum(axis=1), predicted.shape[1]
        return cls(
            corruption=corruption.family if corruption else "clean",
            kind=corruption.name if corruption else "clean",
            level=corruption.level if corruption else 0,
            accuracy=metrics.accuracy(confusion),
            class_accuracy=metrics.class_accuracy(confusion),
            ci95=metrics.interval(correct / draws),
            n=len(labels),
            draws=draws,
            correct=tuple(correct.tolist()),
            code=corruption.code.digest if corruption and corruption.code else "",
        )

    @property
    def per_object(self) -> np.ndarray:
        return np.array(self.correct) / self.draws

    def __repr__(self) -> str:
        return f"Row({self.kind} {self.level:g}: accuracy {self.accuracy:.3f} of {self.n})"


class Other(Settings, frozen=True):
    """An object that is none of the model's classes. `kind` is its own class, where the data names one."""

    name: str
    kind: str
    scores: tuple[float, ...]
    unknown: float | None


class Evaluation(Settings, frozen=True):
    """What `evaluate` returns. It prints as a table, also in a notebook.

    Args:
        rows: The clean objects' `Row`, and then one for each corruption.
        objects: Their paths from `data`. The next five have one entry for each, from the clean objects.
        labels: The true classes, as places in `classes`.
        predicted: The likeliest classes.
        confidence: The probabilities of those.
        scores: The probabilities of all the classes.
        unknown: The probabilities of being none of them, if the model gives any.
        contents: Hashes of the objects' points, which tell whether two evaluations scored the same objects.
        others: The objects that are none of the classes. They count in no accuracy.
        weights: A hash of the model's weights.
        hints: The units, up and floor that were given for all the objects.
        paths: The data sets' folders or lists, and in `other_paths` those of the others. Arrays have none.
        fingerprint: One hash of all that was scored, by which `report` sees that the data has changed.

    Example:
        ```
        result = evaluate("robust", "clouds")
        print(result.accuracy, result.to_dataframe())
        ```
    """

    format: int
    model: str
    engine: str
    iteration: int | None
    data: str
    split: str
    seed: int
    classes: tuple[str, ...]
    objects: tuple[str, ...]
    labels: tuple[int, ...]
    predicted: tuple[int, ...]
    confidence: tuple[float, ...]
    rows: tuple[Row, ...]
    scores: tuple[tuple[float, ...], ...] = ()
    unknown: tuple[float, ...] = ()
    contents: tuple[str, ...] = ()
    others: tuple[Other, ...] = ()
    weights: str = ""
    hints: dict[str, Any] = {}  # noqa: RUF012 (msgspec copies it)
    paths: tuple[str, ...] = ()
    other_paths: tuple[str, ...] = ()
    fingerprint: str = ""

    @property
    def accuracy(self) -> float:
        """On the clean objects, among the known classes."""
        return self.rows[0].accuracy

    @property
    def confusion(self) -> np.ndarray:
        """Of the clean objects, (classes, classes), with the true class as the row."""
        return metrics.confusion_matrix(self.labels, self.predicted, len(self.classes))

    @property
    def calibration_error(self) -> float:
        """The mean gap between confidence and accuracy on the clean objects, over ten bins."""
        return metrics.calibration_error(self.confidence, np.equal(self.labels, self.predicted))

    def unknowns(self, kinds: Sequence[str] | None = None) -> dict[str, Any]:
        """How well the model tells `others`, or only those of some `kinds`, from its own classes.

        `known_called_unknown` and `others_called_unknown` are shares, and `auroc` has the interval `ci95`. A model
        that cannot answer "unknown" gets an AUROC for its lack of confidence.
        """
        others = [each for each in self.others if kinds is None or each.kind in kinds]
        found: dict[str, Any] = {"others": len(others)} if others else {}
        if self.unknown:
            known, rest = np.array(self.unknown), np.array([each.unknown for each in others])
            found["known_called_unknown"] = float(np.mean(known > 0.5))
            found |= {"others_called_unknown": float(np.mean(rest > 0.5))} if others else {}
        else:
            known, rest = 1 - np.array(self.confidence), np.array([1 - max(each.scores) for each in others])
        return found | (dict(zip(("auroc", "ci95"), metrics.auroc(known, rest), strict=True)) if others else {})

    def summary(self) -> list[dict[str, Any]]:
        """The rows as `evaluate --json` prints them. The clean one also has what is known only of clean objects."""
        rows = [{k: value for k, value in row.to_dict().items() if k not in ("correct", "code")} for row in self.rows]
        rows[0] |= {"classes": self.classes, "confusion": self.confusion.tolist()}
        rows[0] |= {"calibration_error": self.calibration_error} | ({"unknown": u} if (u := self.unknowns()) else {})
        return rows

    def _by_row(self) -> list[list[Any]]:
        cells = (
            [r.corruption, r.kind, r.level, r.accuracy, r.class_accuracy, *r.ci95, r.n, r.draws] for r in self.rows
        )
        return [list(_COLUMNS), *cells]

    def _by_object(self) -> list[list[Any]]:
        table: list[list[Any]] = [["file", "label", "predicted", "confidence", "unknown"]]
        table[0] += [f"score_{name}" for name in self.classes if self.scores]
        for number, label in enumerate(self.labels):
            name = self.objects[number] if self.objects else f"object {number}"
            answer = [self.classes[self.predicted[number]], self.confidence[number]]
            answer += [self.unknown[number] if self.unknown else None, *(self.scores[number] if self.scores else ())]
            table.append([name, self.classes[label], *answer])
        for each in self.others:
            best = int(np.argmax(each.scores))
            table.append([each.name, each.kind, self.classes[best], each.scores[best], each.unknown, *each.scores])
        return table

    def to_dataframe(self, by: str = "corruption") -> Any:
        """A pandas DataFrame, with a row for each "corruption" and level, or for each clean "object"."""
        require(by in ("corruption", "object"), f'by must be "corruption" or "object", not {by!r}')
        import pandas

        header, *rows = self._by_object() if by == "object" else self._by_row()
        return pandas.DataFrame(rows, columns=header)

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write each clean object's true class, answer and scores."""
        text = io.StringIO()
        rows = ([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in self._by_object())
        csv.writer(text, lineterminator="\n").writerows(rows)
        write_text(Path(path), text.getvalue())

    def _shown(self) -> tuple[str, list[tuple[str, ...]]]:
        title = f"{self.model} on {len(self.labels):,} objects ({self.split})"
        rows: list[tuple[str, ...]] = [("corruption", "level", "accuracy", "95% interval", "class accuracy")]
        for row in self.rows:
            figures = f"{row.accuracy:.3f}", "{:.3f} to {:.3f}".format(*row.ci95), f"{row.class_accuracy:.3f}"
            rows.append((row.kind, "" if row.kind == "clean" else f"{row.level:g}", *figures))
        return title, rows

    def __repr__(self) -> str:
        title, rows = self._shown()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join([title, *("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)])

    def _repr_html_(self) -> str:
        title, (header, *rows) = self._shown()
        lines = [f"<caption>{escape(title)}</caption><tr>", *(f"<th>{cell}</th>" for cell in header), "</tr>"]
        lines += ["<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in row) + "</tr>" for row in rows]
        return f"<table>{''.join(lines)}</table>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all of it as JSON, which `report` and `Evaluation.load` take."""
        write_text(Path(path), self.to_json(indent=-1) + "\n")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Evaluation:
        return read_stored(cls, Path(path), FORMAT)

"""Evaluations with chosen answers, small data sets, and a reader of pages."""

from html.parser import HTMLParser

import numpy as np

from voxproof.io import write_cloud
from voxproof.report.page import write_report
from voxproof.study.metrics import interval
from voxproof.study.results import FORMAT, Evaluation, Row


class Page(HTMLParser):
    """Writes a report and reads it back. `rows` holds the cells of every line of every table."""

    def __init__(self, runs, out, **options):
        super().__init__()
        self.tags, self.pictures, self.text, self.rows, self._in_cell = set(), {}, "", [], False
        write_report(runs, out, **options)
        self.feed(out.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        found = dict(attributes)
        assert all(found.get(name, "#").startswith(("#", "data:")) for name in ("src", "href"))
        if tag == "img":
            self.pictures[found["alt"]] = found["src"]
        elif tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, text):
        self.text += text
        if self._in_cell:
            self.rows[-1][-1] += text

    def line(self, title):
        return next((row[1:] for row in self.rows if row[0] == title), None)

    @property
    def thumbnails(self):
        return {name: address for name, address in self.pictures.items() if address.startswith("data:image/png")}


def write_set(folder, seed=0, classes="abcdefghij", tested=1):
    """Random clouds, under the same names for any seed."""
    rng = np.random.default_rng(seed)
    for name in classes:
        for split, count in (("train", 2), ("val", 1), ("test", tested)):
            for number in range(count):
                write_cloud(folder / name / split / f"{number}.pcd", rng.random((60, 3)) ** rng.uniform(0.3, 3, 3))
    return folder


def as_format_1(evaluation):
    """Without what release 0.2.0 did not store."""
    lacking = {"scores": (), "contents": (), "weights": "", "hints": {}, "paths": (), "fingerprint": ""}
    return evaluation.replace(format=1, **lacking)


def row(kind, level, correct):
    correct = np.asarray(correct, int)
    accuracy = float(correct.mean())
    return Row(
        corruption=kind.partition("-")[0],
        kind=kind,
        level=level,
        accuracy=accuracy,
        class_accuracy=accuracy,
        ci95=interval(correct),
        n=len(correct),
        draws=1,
        correct=tuple(correct.tolist()),
    )


def evaluation(labels=(0, 0, 1, 1), predicted=(0, 1, 1, 1), classes=("cup", "jar"), rows=(), **changes):
    return Evaluation(
        format=FORMAT,
        model="net",
        engine="torch",
        iteration=1,
        data="",
        split="test",
        seed=0,
        classes=classes,
        objects=tuple(f"{number}.pcd" for number in range(len(labels))),
        contents=tuple(f"points {number}" for number in range(len(labels))),
        labels=tuple(labels),
        predicted=tuple(predicted),
        confidence=tuple(np.linspace(0.5, 1, len(labels)).tolist()),
        rows=(row("clean", 0, np.equal(labels, predicted)), *rows),
    ).replace(**changes)

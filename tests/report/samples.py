"""Evaluations with chosen answers."""

import numpy as np

from voxproof.study.metrics import interval
from voxproof.study.results import FORMAT, Evaluation, Row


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
        labels=tuple(labels),
        predicted=tuple(predicted),
        confidence=tuple(np.linspace(0.5, 1, len(labels)).tolist()),
        rows=(row("clean", 0, np.equal(labels, predicted)), *rows),
    ).replace(**changes)

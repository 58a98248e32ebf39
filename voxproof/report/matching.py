"""What may be set side by side: the same objects by their contents, and the same corruption by its code."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from voxproof.study.results import Evaluation, Row

_CONFIDENCE_TOLERANCE = 2e-3  # Engines round differently.


def told_apart(evaluations: Sequence[Evaluation]) -> list[Evaluation]:
    """Where a user's corruption comes in several versions, each gets a kind of its own: "mine.py:shear (a1b2c3)"."""
    versions = defaultdict(set)
    for row in (row for each in evaluations for row in each.rows):
        versions[row.kind].add(row.code)

    def renamed(evaluation: Evaluation) -> Evaluation:
        rows = (
            row.replace(kind=f"{row.kind} ({row.code[:6]})") if row.code and len(versions[row.kind]) > 1 else row
            for row in evaluation.rows
        )
        return evaluation.replace(rows=tuple(rows))

    return list(map(renamed, evaluations))


def _identities(evaluation: Evaluation, by_name: bool) -> list[tuple[str, str]]:
    names = evaluation.objects if by_name else evaluation.contents
    return [(name, evaluation.classes[label].casefold()) for name, label in zip(names, evaluation.labels, strict=False)]


def places_in(other: Evaluation, first: Evaluation) -> np.ndarray | None:
    """Where each of `first`'s objects is in `other`, or None unless both scored the same objects as the same classes.

    Two evaluations of format 1 have no contents. They count as alike only if they name the same files of one folder.
    """
    by_name = not (first.contents or other.contents)
    mine, theirs = _identities(first, by_name), _identities(other, by_name)
    if not mine or sorted(mine) != sorted(theirs) or (by_name and not (first.data and first.data == other.data)):
        return None
    places = np.empty(len(mine), int)
    places[sorted(range(len(mine)), key=mine.__getitem__)] = sorted(range(len(theirs)), key=theirs.__getitem__)
    return places


def same_measurement(other: Evaluation, first: Evaluation) -> bool:
    """Whether both are of one model, on the same objects with the same hints and corruption seed.

    An evaluation of format 1 states neither weights nor contents, so its clean answers must vouch for it.
    """
    if (other.seed, other.objects, other.labels) != (first.seed, first.objects, first.labels):
        return False
    if other.contents and first.contents:
        alike = (other.contents, other.weights, other.hints) == (first.contents, first.weights, first.hints)
    else:
        alike = bool(other.contents or first.contents) or other.data == first.data
    close = np.allclose(other.confidence, first.confidence, rtol=0, atol=_CONFIDENCE_TOLERANCE)
    return alike and close and other.predicted == first.predicted


def merged(first: Evaluation, others: Sequence[Evaluation]) -> Evaluation:
    """`first`, with the corruptions and levels that other sweeps of the same measurement add. Earlier ones win."""
    sweeps = [first, *(each for each in others if same_measurement(each, first))]
    rows: dict[tuple[str, str, float], Row] = {}
    for row in (row for each in sweeps for row in each.rows):
        rows.setdefault((row.kind, row.code, row.level), row)
    kinds = [key[:2] for key in rows]
    return first.replace(rows=tuple(rows[key] for key in sorted(rows, key=lambda k: (kinds.index(k[:2]), k[2]))))

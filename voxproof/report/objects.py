"""Finding an evaluation's objects again, and drawing the ones that were misclassified."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from voxproof.errors import VoxproofError
from voxproof.feed.checks import survey
from voxproof.feed.data import IN_MEMORY, Corpus
from voxproof.feed.settings import Sources
from voxproof.geometry.cloud import Hints
from voxproof.io import Item
from voxproof.report.render import Picture, View, draw_cloud
from voxproof.report.show import drawing_of
from voxproof.report.tables import worst_mistakes
from voxproof.scan.loading import load_cloud
from voxproof.study.results import Evaluation

MISTAKES = 12
_THUMBNAIL = View(side=240)


@dataclass(frozen=True)
class Mistake:
    """A misclassified object. Where it has no `picture`, `fault` says why."""

    name: str
    true: str
    predicted: str
    confidence: float
    picture: Picture | None
    fault: str


def _stem(name: str) -> str:
    """A file's name without its suffix, which a mesh and its cloud share. A packed object keeps its row."""
    return PurePosixPath(name).name if ":" in name else PurePosixPath(name).stem


def find_objects(evaluation: Evaluation, numbers: Sequence[int], data: Sequence[str]) -> dict[str, Item]:
    """Look for some of the objects in `data`, and where they were evaluated. Returns what is there, by its contents."""
    if not (evaluation.contents and evaluation.objects and numbers):
        return {}
    names, hints = [evaluation.objects[number] for number in numbers], Hints(**evaluation.hints)
    stems, items = set(map(_stem, names)), []
    for path in filter(os.path.exists, dict.fromkeys((*data, *(evaluation.paths or [evaluation.data])))):
        with suppress(VoxproofError):  # A folder that is no data set may still hold the files.
            listed = Corpus.open(Sources((path,), hints=hints), evaluation.classes).split("all")
            items += [item for item in listed if _stem(item.name) in stems]
    files = {Path(root, name) for root in (*data, evaluation.data) for name in names} - {item.path for item in items}
    items += [Item(path, path.name, 0, hints=hints) for path in sorted(files)]
    items = [item for item in items if os.path.isfile(item.path)]  # noqa: PTH113 (a name may be too long)
    return {facts.points[:16]: item for item, facts in zip(items, survey(items), strict=True)}


def with_contents(evaluation: Evaluation, file: Path) -> Evaluation:
    """An evaluation of format 1 with its objects' contents, if none of their files is newer than its own `file`."""
    paths = [Path(evaluation.data, name) for name in evaluation.objects]
    with suppress(OSError):
        if evaluation.data and paths and max(path.stat().st_mtime_ns for path in paths) <= file.stat().st_mtime_ns:
            found = survey([Item(path, path.name, 0) for path in paths])
            if not any(facts.fault for facts in found):
                return evaluation.replace(contents=tuple(facts.points[:16] for facts in found))
    return evaluation


def _picture(evaluation: Evaluation, number: int, items: Mapping[str, Item]) -> Picture:
    if evaluation.data == IN_MEMORY or not evaluation.objects:
        raise VoxproofError("the objects were arrays in memory, or the evaluation names no files")
    if not evaluation.contents:
        raise VoxproofError(
            "this old evaluation does not say what its objects held, and their files have moved or changed"
        )
    if not (item := items.get(evaluation.contents[number])):
        raise VoxproofError("no file holds the points that were scored; if the data set has moved, pass --data")
    if item.row is None:
        return drawing_of(item.path, hints=item.hints)[0](_THUMBNAIL)
    return draw_cloud(load_cloud(item).points, _THUMBNAIL)


def mistakes(evaluation: Evaluation, items: Mapping[str, Item]) -> list[Mistake]:
    """The wrong answers that the model was surest of. `items` holds objects by their contents."""
    found = []
    for number in worst_mistakes(evaluation)[:MISTAKES]:
        true, predicted = (evaluation.classes[each[number]] for each in (evaluation.labels, evaluation.predicted))
        name = evaluation.objects[number] if evaluation.objects else f"object {number}"
        try:
            picture, fault = _picture(evaluation, number, items), ""
        except VoxproofError as error:
            picture, fault = None, str(error)
        found.append(Mistake(name, true, predicted, evaluation.confidence[number], picture, fault))
    return found

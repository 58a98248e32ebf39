"""What a data set holds, and what is wrong with it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from voxproof.errors import VoxproofError
from voxproof.feed.checks import survey
from voxproof.feed.data import Corpus, Data, as_paths
from voxproof.feed.settings import Sources
from voxproof.geometry.bounds import bounds
from voxproof.geometry.cloud import Hints
from voxproof.geometry.points import require_shape
from voxproof.geometry.up import Up
from voxproof.io import Item, holds_mesh, index_unlabelled
from voxproof.parallel import run_jobs
from voxproof.progress import track
from voxproof.scan.loading import load_cloud
from voxproof.study.copies import Outline, exact_copies, near_copies, outline

SPLITS = ("train", "validation", "test")


class _Measured(NamedTuple):
    """`points` is None for a mesh, and `side` is the longest, in the object's own units."""

    outline: Outline
    points: int | None
    side: float
    units: str | None
    fault: str


def file_name(item: Item) -> str:
    """The object's path from the working folder, and its row if the file holds many objects."""
    return str(item.path) + (f":{item.row}" if item.name.endswith(f":{item.row}") else "")


def _measure(item: Item) -> _Measured:
    cloud, fault = load_cloud(item), ""
    low, high = bounds(cloud.points)
    mesh = item.cloud is None and item.row is None and holds_mesh(item.path)
    try:
        require_shape(cloud.points)
    except VoxproofError as error:
        fault = f"{file_name(item)}: {error}"
    return _Measured(outline(cloud), None if mesh else len(cloud.points), float(max(high - low)), cloud.units, fault)


def _spread(values: Sequence[float]) -> dict[str, float] | None:
    if not values:
        return None
    ordered = sorted(values)
    picked = {"min": ordered[0], "median": ordered[len(ordered) // 2], "max": ordered[-1]}
    return {name: value if isinstance(value, int) else float(f"{value:.4g}") for name, value in picked.items()}


def _sizes(measured: Sequence[_Measured]) -> dict[str, Any]:
    return {
        "metres": _spread([each.outline.metres for each in measured if each.units]),
        "file_units": _spread([each.side for each in measured if not each.units]),
    }


def _copy_sets(objects: Sequence[dict[str, str]], sets: np.ndarray, parts: np.ndarray) -> list[dict[str, Any]]:
    """The `sets` that have more than one of `parts`, with those across classes first and then those across splits."""
    members = defaultdict(list)
    for number, first in enumerate(sets):
        members[first].append(number)
    found = [[objects[number] for number in each] for each in members.values() if len(set(parts[each])) > 1]
    described = [
        {
            "across_classes": len({each["label"] for each in copies}) > 1,
            "across_splits": len({each["split"] for each in copies}) > 1,
            "objects": copies,
        }
        for copies in found
    ]
    return sorted(described, key=lambda each: (not each["across_classes"], not each["across_splits"]))


def _open(data: Data, hints: Hints) -> Corpus:
    paths = as_paths(data)
    sources = Sources(paths, hints=hints)
    try:
        return Corpus.open(sources, given=data)
    except VoxproofError:
        if len(paths) != 1 or not (folder := Path(paths[0])).is_dir() or any(folder.glob("[!.]*/")):
            raise
        unlabelled = index_unlabelled(folder)
    return Corpus.open(sources, given=unlabelled)


def summarise_data(data: Data, *, units: str | None = None, up: Up | None = None) -> dict[str, Any]:
    """What `voxproof info` prints of a data set: its classes, splits, sizes, bad files and copies.

    docs/audit.md lists the keys. Every object is read, and a mesh is scanned once and then comes from the cache.

    Args:
        data: A folder or a list file, several of those, or a pair of clouds and their labels.
        units: Those of all the files, whatever they or their list say.
        up: The same, for the direction against gravity.

    Example:
        `[each for each in summarise_data("scans")["near_copies"] if each["across_splits"]]`
    """
    corpus = _open(data, Hints(units=units, up=up))
    items = [item for split in SPLITS for item in corpus.split(split)]
    objects = [
        {"file": file_name(item), "label": item.class_name, "split": split}
        for split in SPLITS
        for item in corpus.split(split)
    ]
    surveyed = survey(items)
    read = [number for number, facts in enumerate(surveyed) if not facts.fault]
    measured = list(track(run_jobs(_measure, [items[number] for number in read]), "Measuring", len(read), "objects"))
    faults, by_class = [facts.fault for facts in surveyed], defaultdict(list)
    for number, each in zip(read, measured, strict=True):
        faults[number] = each.fault
        by_class[items[number].class_name].append(each)
    facts, readable = [surveyed[number] for number in read], [objects[number] for number in read]
    exact, near = exact_copies(facts), near_copies(facts, [each.outline for each in measured])
    counts = Counter((each["label"], each["split"]) for each in objects)
    own = {"validation": [each.own_validation for each in corpus.parts], "test": [x.own_test for x in corpus.parts]}
    return {
        "kind": "data",
        "objects": len(items),
        "splits": {split: len(corpus.split(split)) for split in SPLITS},
        "held_out": [split for split, stated in own.items() if not all(stated)],
        "classes": {
            name: {split: counts[name, split] for split in SPLITS} | {"longest_side": _sizes(by_class[name])}
            for name in corpus.classes
        },
        "groups": len({item.group.casefold() for item in items if item.group}),
        "meshes": sum(each.points is None for each in measured),
        "points": _spread([each.points for each in measured if each.points]),
        "units": dict(Counter(each.units or "unknown" for each in measured).most_common()),
        "with_floor": sum(each.has_floor for each in facts),
        "longest_side": _sizes(measured),
        "unreadable": [{**each, "fault": fault} for each, fault in zip(objects, faults, strict=True) if fault],
        "exact_copies": _copy_sets(readable, exact, np.arange(len(read))),
        "near_copies": _copy_sets(readable, near, exact),
    }

"""Hold test and validation objects out of a data set that has none of its own."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from voxproof.errors import VoxproofError
from voxproof.io.layout import Entry
from voxproof.io.tree import without_suffix

TEST_PERCENT = 20
VALIDATION_PERCENT = 10
_PERCENTS = {"test": TEST_PERCENT, "validation": VALIDATION_PERCENT}
_VIEW = re.compile(r"\.view\d+$")


@dataclass
class _Unit:
    """Objects that stay together: a group, or all views and formats of one model. `draw` is its hash, in [0, 1)."""

    draw: float
    members: list[int] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    split: str = "train"


def assign_splits(entries: Sequence[Entry], keys: Sequence[str], stratified: bool) -> list[str]:
    """Each entry's split: its own or its group's, unless it is held out of training for a split that the data lacks."""
    models = [without_suffix(_VIEW.sub("", key)) for key in keys]
    grouped = {model: entry.group for model, entry in zip(models, entries, strict=True) if entry.group}
    groups = [(entry.group or grouped.get(model, "")).casefold() for model, entry in zip(models, entries, strict=True)]
    stated = _splits_of_groups(entries, groups)
    splits = [entry.split or stated.get(group) or "train" for entry, group in zip(entries, groups, strict=True)]
    units: dict[str, _Unit] = {}
    for number, entry in enumerate(entries):
        if splits[number] == "train":
            name = groups[number] or models[number]
            unit = units.get(name) or units.setdefault(name, _Unit(_draw(name)))
            unit.members.append(number)
            unit.classes.append(entry.class_name)
    ranked = sorted(units.values(), key=lambda unit: unit.draw)
    (_by_rank if stratified else _by_threshold)(ranked, [split for split in _PERCENTS if split not in splits])
    for unit in ranked:
        for number in unit.members:
            splits[number] = unit.split
    return splits


def _draw(name: str) -> float:
    return int.from_bytes(hashlib.sha256(name.encode(errors="surrogateescape")).digest()[:8]) / 2**64


def _splits_of_groups(entries: Sequence[Entry], groups: Sequence[str]) -> dict[str, str | None]:
    firsts: dict[str, Entry] = {}
    for entry, group in zip(entries, groups, strict=True):
        if group and entry.split and (first := firsts.setdefault(group, entry)).split != entry.split:
            raise VoxproofError(
                f"the group {entry.group or group!r} must lie in one split, "
                f"but {first.file!r} is in {first.split} and {entry.file!r} in {entry.split}"
            )
    return {group: entry.split for group, entry in firsts.items()}


def _by_threshold(ranked: list[_Unit], missing: list[str]) -> None:
    """A unit's own draw decides. The highest are held out, as in `_by_rank`, so the two mostly agree."""
    top = 1.0
    for split in missing:
        top *= 1 - _PERCENTS[split] / 100
        for unit in ranked:
            if unit.split == "train" and unit.draw >= top:
                unit.split = split
    # A class must be trained on. It takes back one unit, but none that would move objects of a trained class.
    trained = {name.casefold() for unit in ranked if unit.split == "train" for name in unit.classes}
    for unit in ranked:
        if trained.isdisjoint(classes := [name.casefold() for name in unit.classes]):
            unit.split = "train"
            trained.update(classes)


def _by_rank(ranked: list[_Unit], missing: list[str]) -> None:
    """The same share of each class, so a unit's split depends on the others."""
    classes = defaultdict(list)
    for unit in ranked:
        classes[unit.classes[0]].append(unit)
    for split in missing:
        spare = sum(len(units) - 1 for units in classes.values())
        # In a tiny set, the test split must not take the last model that validation could have.
        if spare > 1 and split == "test" and "validation" in missing:
            spare -= 1
        for units in classes.values():
            count = min(max((len(units) * _PERCENTS[split] + 50) // 100, 1), len(units) - 1, spare)
            spare -= count
            for _ in range(count):
                units.pop().split = split

"""The index of a data set: its classes, and its objects in three fixed splits."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Cloud, Hints
from voxproof.io.layout import list_entries, tree_entries
from voxproof.io.tree import file_keys, normal_name, without_suffix

TEST_PERCENT = 20
VALIDATION_PERCENT = 10
_VIEW = re.compile(r"\.view\d+$")


@dataclass(frozen=True, slots=True)
class Item:
    """One file. `name` is its POSIX path from the root, in Unicode NFC.

    `key` is the name without its suffix (see `file_keys`): a mesh and the cloud made from it have the same.
    `hints` and `group` are what a list says of it. In a file that holds many objects, it is number `row`. An object
    that is in memory has a `cloud`.
    """

    path: Path
    name: str
    label: int
    key: str = ""
    hints: Hints = Hints()
    group: str | None = None
    row: int | None = None
    cloud: Cloud | None = None

    def __post_init__(self) -> None:
        if not self.key:
            object.__setattr__(self, "key", without_suffix(self.name))


@dataclass(frozen=True)
class Dataset:
    """`root` is the tree, or the list file's folder. Each split is sorted by key, and may be empty.

    `own_test` says whether the test split is the data's own, and not held out by `index`.
    """

    root: Path
    classes: tuple[str, ...]
    train: tuple[Item, ...]
    validation: tuple[Item, ...]
    test: tuple[Item, ...]
    own_test: bool = False

    @property
    def keys(self) -> set[str]:
        return {item.key for item in self.split("all")}

    def split(self, name: str) -> tuple[Item, ...]:
        if name == "all":
            return self.train + self.validation + self.test
        if name not in ("train", "validation", "test"):
            raise VoxproofError(f"the split must be train, validation, test or all, not {name!r}")
        return getattr(self, name)


def index(source: str | os.PathLike[str], classes: Sequence[str] | None = None, *, stratified: bool = False) -> Dataset:
    """Index a folder tree or a list file, without opening any mesh or cloud.

    A missing test split, then a missing validation split, is held out of the training set. Labels follow the order of
    `classes` if given (a trained model's), and else the sorted class names.
    """
    source = Path(source)
    known = tuple(map(normal_name, classes or ()))
    if source.is_file():
        root, entries = source.parent, list_entries(source)
    else:
        root, entries = source, tree_entries(source, known)
    found = {entry.class_name for entry in entries}
    if classes is None:
        known = _in_order(found)
    elif unknown := sorted(found.difference(known)):
        raise VoxproofError(f"{source}: unknown class {unknown[0]!r}; the model knows {', '.join(known)}")

    labels = {name: label for label, name in enumerate(known)}
    names = [normal_name(entry.file) for entry in entries]
    splits: dict[str, list[Item]] = {"train": [], "validation": [], "test": []}
    for entry, name, key in zip(entries, names, file_keys(names), strict=True):
        splits[entry.split or "train"].append(Item(root / entry.file, name, labels[entry.class_name], key))
    own_test = bool(splits["test"])
    _hold_out(splits)
    train, validation, test = (tuple(sorted(items, key=lambda item: item.key)) for items in splits.values())
    return Dataset(root, known, train, validation, test, own_test)


def _in_order(classes: set[str]) -> tuple[str, ...]:
    """Numbered classes, as in Caffe's list files, keep their numbers as labels: 10 comes after 9."""
    numbered = all(name.isdecimal() for name in classes)
    return tuple(sorted(classes, key=lambda name: (len(name) if numbered else 0, name)))


def _hold_out(splits: dict[str, list[Item]]) -> None:
    """Move a share of each class's models from train to each empty split."""
    classes = _models_by_class(splits["train"])
    for split, percent in (("test", TEST_PERCENT), ("validation", VALIDATION_PERCENT)):
        if splits[split]:
            continue
        spare = sum(len(models) - 1 for models in classes)
        # In a tiny set, the test split must not take the last model that validation could have.
        if spare > 1 and split == "test" and not splits["validation"]:
            spare -= 1
        for models in classes:
            count = min(max((len(models) * percent + 50) // 100, 1), len(models) - 1, spare)
            spare -= count
            splits[split] += [item for _ in range(count) for item in models.pop()]
    splits["train"] = [item for models in classes for model in models for item in model]


def _models_by_class(items: list[Item]) -> list[list[list[Item]]]:
    """For each class, its models in the order of a fixed hash. A model is all views and formats of one stem."""
    models = defaultdict(list)
    for item in items:
        models[without_suffix(_VIEW.sub("", item.key))].append(item)
    classes = defaultdict(list)
    for stem in sorted(models, key=lambda stem: hashlib.sha256(stem.encode(errors="surrogateescape")).digest()):
        classes[models[stem][0].label].append(models[stem])
    return list(classes.values())

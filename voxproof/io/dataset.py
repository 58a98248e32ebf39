"""The index of a data set: its classes, and its objects in three fixed splits."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from voxproof.errors import VoxproofError, errors_about
from voxproof.geometry.cloud import Cloud, Hints
from voxproof.io.files import AMBIGUOUS_SUFFIXES, SUFFIXES
from voxproof.io.holdout import assign_splits
from voxproof.io.layout import Entry, tree_entries
from voxproof.io.listing import list_entries
from voxproof.io.standard import standard_entries
from voxproof.io.tree import file_keys, normal_name, without_suffix
from voxproof.settings import require_choice


@dataclass(frozen=True, slots=True)
class Item:
    """One object. `name` is its file's POSIX path from the root, in Unicode NFC.

    `key` is the name without its suffix (see `file_keys`): a mesh and the cloud made from it have the same.
    `hints` and `group` are what a list says of it. In a standard layout it is number `row` of its file (see
    `io.packed`), and its name ends in that number if the file holds many. An object that is in memory has a `cloud`.
    `label` is its place in the data set's classes, or -1 if it is none of them;
    `class_name` is its class either way, and "" where that is not known.
    """

    path: Path
    name: str
    label: int
    key: str = ""
    hints: Hints = Hints()
    group: str | None = None
    row: int | None = None
    cloud: Cloud | None = None
    class_name: str = ""

    def __post_init__(self) -> None:
        if not self.key:
            object.__setattr__(self, "key", without_suffix(self.name))


@dataclass(frozen=True)
class Dataset:
    """`root` is the tree, or the list file's folder. Each split is sorted by key, and may be empty.

    `own_test` and `own_validation` say whether that split is the data's own, and not held out by `index`.
    """

    root: Path
    classes: tuple[str, ...]
    train: tuple[Item, ...]
    validation: tuple[Item, ...]
    test: tuple[Item, ...]
    own_test: bool = False
    own_validation: bool = False

    @property
    def keys(self) -> set[str]:
        return {item.key for item in self.split("all")}

    def split(self, name: str) -> tuple[Item, ...]:
        """The objects of "train", "validation" or "test", or of "all" three."""
        if name == "all":
            return self.train + self.validation + self.test
        if name not in ("train", "validation", "test"):
            raise VoxproofError(f"the split must be train, validation, test or all, not {name!r}")
        return getattr(self, name)


def empty_split(source: object, split: str) -> str:
    """The error for a split with no object, as a held-out split of a small set can be."""
    fault = f"{source} has no object in the {split} split"
    if split not in ("validation", "test"):
        return fault
    folder = "val" if split == "validation" else split
    return (
        f"{fault}, as can happen in a small set: add objects, put some in <class>/{folder} folders "
        "and the rest in <class>/train, or ask for the split `all`"
    )


def index(
    source: str | os.PathLike[str],
    classes: Sequence[str] | None = None,
    *,
    others: Literal["refuse", "keep"] = "refuse",
    stratified: bool = False,
) -> Dataset:
    """Index a data set, without loading its meshes or clouds.

    A missing test split, then a missing validation split, is held out of the training objects. An object's own key
    or group decides, so it keeps its split as others come and go. A held-out split may be empty or lack a class.

    Args:
        source: A folder tree, a list file, or one of the standard layouts in docs/data.md.
        classes: A trained model's classes, whose order the labels then follow. By default, the sorted class names,
            or a packed file's own order. Letter case does not tell classes apart.
        others: What becomes of an object that is of none of `classes`. With "keep", its label is -1.
        stratified: Hold out the same share of each class instead. An object's split then depends on the others.

    Example:
        `[item.path for item in index("data/clouds").test]`
    """
    require_choice("others", others, ("refuse", "keep"))
    source, known = Path(source), tuple(map(normal_name, classes or ()))
    root, entries, own_order = _entries(source, known, labelled=True)
    found = {entry.class_name for entry in entries}
    if classes is None:
        known = own_order or class_order(found)
    # A model may have two classes that differ only in case, so the exact spelling comes first.
    spellings = _spellings(found) | _spellings(known)
    names = {name: name if name in known else spellings[name.casefold()] for name in found}
    if others == "refuse" and (unknown := sorted(set(names.values()).difference(known))):
        raise VoxproofError(f"{source}: unknown class {unknown[0]!r}; the model knows {', '.join(known)}")
    with errors_about(source):
        return _dataset(root, known, entries, names, stratified)


def index_unlabelled(source: str | os.PathLike[str]) -> Dataset:
    """Index objects that are of none of a model's classes. Every label is -1, and `classes` is empty.

    Args:
        source: Whatever `index` takes, or a folder or a list of files with no classes. Splits are as in `index`.

    Example:
        `index_unlabelled("scans/clutter").train`
    """
    source = Path(source)
    root, entries, _ = _entries(source, (), labelled=False)
    found = {entry.class_name for entry in entries}
    spellings = _spellings(found)
    with errors_about(source):
        return _dataset(root, (), entries, {name: spellings[name.casefold()] for name in found}, stratified=False)


def _entries(source: Path, known: Collection[str], labelled: bool) -> tuple[Path, list[Entry], tuple[str, ...]]:
    """The root, the objects, and the classes if the data has an order of its own for them."""
    root = source.parent if source.is_file() else source
    if standard := standard_entries(source):
        return root, *standard
    if source.is_file() and source.suffix.lower() in set(SUFFIXES).difference(AMBIGUOUS_SUFFIXES):
        raise VoxproofError(f"{source} is one object, not a data set: give a folder of class folders, or a list file")
    return root, list_entries(source, labelled) if source.is_file() else tree_entries(source, known, labelled), ()


def _spellings(names: Collection[str]) -> dict[str, str]:
    """One spelling for all that differ only in case: that with the earliest small letters."""
    return {name.casefold(): name for name in sorted(names)}


def class_order(names: Collection[str]) -> tuple[str, ...]:
    """The different names, sorted. Numbered classes, as in Caffe's list files, sort as numbers: 10 comes after 9."""
    classes = _spellings(names).values()
    numbered = all(name.isdecimal() for name in classes)
    return tuple(sorted(classes, key=lambda name: (len(name) if numbered else 0, name)))


def _dataset(
    root: Path, classes: tuple[str, ...], entries: list[Entry], class_names: dict[str, str], stratified: bool
) -> Dataset:
    labels = {name: label for label, name in enumerate(classes)}
    names = [normal_name(entry.file) + (f":{entry.row}" if entry.key else "") for entry in entries]
    keys = [entry.key or key for entry, key in zip(entries, file_keys(names), strict=True)]
    splits: dict[str, list[Item]] = {"train": [], "validation": [], "test": []}
    for entry, name, key, split in zip(entries, names, keys, assign_splits(entries, keys, stratified), strict=True):
        kind = class_names[entry.class_name]
        splits[split].append(
            Item(root / entry.file, name, labels.get(kind, -1), key, entry.hints, entry.group, entry.row, None, kind)
        )
    train, validation, test = (tuple(sorted(items, key=lambda item: item.key)) for items in splits.values())
    own = {entry.split for entry in entries}
    return Dataset(root, classes, train, validation, test, "test" in own, "validation" in own)

"""The layouts in which researchers get their data sets: packed files, and `modelnet40_normal_resampled`."""

import re
from pathlib import Path
from typing import NamedTuple

from voxproof.errors import VoxproofError, errors_about
from voxproof.io import packed
from voxproof.io.layout import SPLIT_FOLDERS, Entry
from voxproof.io.tree import is_litter, normal_name, survey
from voxproof.settings import require

_RESAMPLED = re.compile(r"(modelnet[14]0)_(?:train|test|shape_names)\.txt")
_SCANOBJECTNN = re.compile(r"(?:training|test)_(objectdataset.*)")
_SPLITS = SPLIT_FOLDERS | {"training": "train", "testing": "test"}


class Standard(NamedTuple):
    """`classes` are in the order of the data's own labels, and may include some that no entry has."""

    entries: list[Entry]
    classes: tuple[str, ...]


def standard_entries(source: Path) -> Standard | None:
    """The objects of a file or a folder that is in one of these layouts, and otherwise None."""
    if source.is_file():
        if resampled := _RESAMPLED.fullmatch(source.name):
            return _resampled(source.parent, resampled[1])
        return _packed(source, _with_other_split(source)) if packed.is_packed(source) else None
    if found := _resampled(source, "modelnet40") or _resampled(source, "modelnet10"):
        return found
    with errors_about(source):
        files = sorted(path for path in source.iterdir() if not is_litter(path.name) and packed.is_packed(path))
    # A tree may have a file of grids or weights beside its class folders.
    if not files or any("/" in file for file in survey(source).files):
        return None
    variants = {match[1] for path in files if (match := _SCANOBJECTNN.fullmatch(path.name))}
    require(len(variants) < 2, f"{source} holds several variants of ScanObjectNN: give a file, such as {files[0]}")
    return _packed(source, [path for path in files if path.name in ("clean.h5", packed.MODELNET40_C_CLEAN)] or files)


def _with_other_split(path: Path) -> list[Path]:
    """A variant of ScanObjectNN is a pair of files, and either stands for both."""
    if not (match := _SCANOBJECTNN.fullmatch(path.name)):
        return [path]
    return [each for split in ("training", "test") if (each := path.with_name(f"{split}_{match[1]}")).is_file()]


def _split_of(path: Path) -> str | None:
    named = {_SPLITS[word] for word in re.findall("[a-z]+", path.stem.lower()) if word in _SPLITS}
    benchmark = packed.is_modelnet_c(path) or packed.is_modelnet40_c(path)
    return "test" if benchmark else named.pop() if len(named) == 1 else None


def _packed(source: Path, files: list[Path]) -> Standard:
    splits = {path: _split_of(path) for path in files}
    if any(splits.values()) and (unnamed := [path.name for path, split in splits.items() if not split]):
        raise VoxproofError(f"{source}: the name of {unnamed[0]!r} says neither train nor test, as the others do")
    entries, orders = [], []
    for path, split in splits.items():
        names, labels = packed.read_labels(path)
        orders.append(names := tuple(map(normal_name, names)))
        stem = normal_name(path.stem if sum(path.stem == other.stem for other in files) == 1 else path.name)
        entries += [
            Entry(path.name, names[label], split, row=row, key=f"{stem}:{row:06}") for row, label in enumerate(labels)
        ]
    return Standard(entries, orders[0] if len(set(orders)) == 1 else ())


def _resampled(folder: Path, name: str) -> Standard | None:
    lists = {split: folder / f"{name}_{split}.txt" for split in ("train", "test")}
    if not all(path.is_file() for path in lists.values()):
        return None
    entries: dict[str, Entry] = {}
    for split, path in lists.items():
        for model in packed.read_names(path):
            if not (match := re.fullmatch(r"(\w+)_\d+", model)):
                return None  # Someone's own lists, under the same names.
            file = f"{match[1]}/{model}.txt"
            require((folder / file).is_file(), f"{path}: lists {model}, but there is no file {file}")
            require(file not in entries, f"{path}: {model} is listed twice")
            entries[file] = Entry(file, match[1], split, row=0)
    return Standard(list(entries.values()), ()) if entries else None

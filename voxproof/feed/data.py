"""Data as users give it: one path, several, or arrays in memory."""

import os
from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from voxproof.errors import errors_about
from voxproof.feed.settings import Sources
from voxproof.geometry.cloud import Hints
from voxproof.io import Dataset, Item, find_files, index
from voxproof.io.dataset import class_order, index_unlabelled
from voxproof.io.files import AMBIGUOUS_SUFFIXES
from voxproof.io.tree import normal_name
from voxproof.scan.loading import as_cloud
from voxproof.settings import require

type Location = str | os.PathLike[str]
type Data = Location | Sequence[Location] | tuple[Any, Any] | Dataset
"""A data set's folder or list file, several of those, or a pair of clouds and their labels."""

IN_MEMORY = "<arrays in memory>"


def in_memory(data: Data | None) -> bool:
    """Whether `data` is a pair (clouds, labels)."""
    return isinstance(data, tuple | list) and len(data) == 2 and not isinstance(data[0], str | os.PathLike)


def as_paths(data: Any) -> tuple[str, ...]:
    """One path or several, each once. Arrays and indexed data sets get a stand-in."""
    if in_memory(data) or isinstance(data, Dataset):
        return (IN_MEMORY,) if in_memory(data) else (str(data.root),)
    given = [data] if isinstance(data, str | os.PathLike) else list(data or ())
    require(all(isinstance(each, str | os.PathLike) for each in given), "data must be paths, or (clouds, labels)")
    return tuple({os.path.realpath(each): os.fspath(each) for each in given}.values())


def _from_arrays(clouds: Any, labels: Any, classes: Sequence[str] | None, split: str, hints: Hints) -> Dataset:
    """Whole numbers are places in `classes`, and anything else is a class's name. All the objects are in `split`."""
    given = np.asarray(labels).ravel()
    require(0 < len(clouds) == len(given), f"there are {len(clouds)} clouds, but {len(given)} labels")
    if given.dtype.kind in "fiub":
        require((given >= 0).all() and not (given % 1).any(), "labels must be class names, or whole numbers from 0")
        known = tuple(classes or map(str, range(int(given.max()) + 1)))
        require(given.max() < len(known), f"the label {given.max():g} is past the last of the {len(known)} classes")
        names = [known[int(label)] for label in given]
    else:
        names = [str(label) for label in given]
        known = tuple(classes or class_order(names))
    places, items = {name.casefold(): label for label, name in enumerate(known)}, []
    for row, (cloud, name) in enumerate(zip(clouds, names, strict=True)):
        with errors_about(f"cloud {row}"):
            label = places.get(name.casefold(), -1)
            items.append(
                Item(Path(f"cloud {row}"), f"cloud {row}", label, cloud=as_cloud(cloud, hints), class_name=name)
            )
    train, validation, test = (tuple(items) if name == split else () for name in ("train", "validation", "test"))
    return Dataset(Path(IN_MEMORY), known, train, validation, test, own_test=True)


def parts_in(folder: Location, classes: Sequence[str] | None = None) -> Dataset | None:
    """A folder with one file for each class, named after it, as a set with only a training split. Else None.

    With `classes`, it counts as that only if one of its files is named after one of them.
    """
    files = find_files(folder) if Path(folder).is_dir() else []
    files = [path for path in files if path.suffix.lower() not in AMBIGUOUS_SUFFIXES]
    names = [normal_name(path.stem) for path in files]
    known = tuple(classes or class_order(names))
    places = {name.casefold(): label for label, name in enumerate(known)}
    if any(path.parent != Path(folder) for path in files) or not any(name.casefold() in places for name in names):
        return None
    pairs = zip(files, names, strict=True)
    items = (Item(path, path.name, places.get(name.casefold(), -1), path.name, class_name=name) for path, name in pairs)
    return Dataset(Path(folder), known, tuple(items), (), (), True, True)


def _with_hints(dataset: Dataset, hints: Hints) -> Dataset:
    def told(items: Sequence[Item]) -> tuple[Item, ...]:
        return tuple(item if item.cloud else replace(item, hints=item.hints.given(hints)) for item in items)

    splits: dict[str, Any] = {name: told(dataset.split(name)) for name in ("train", "validation", "test")}
    return replace(dataset, **splits) if hints.known else dataset


@dataclass(frozen=True)
class Corpus:
    """Data sets with one list of classes, and sets of `others`, whose objects are none of them and have label -1."""

    parts: tuple[Dataset, ...]
    others: tuple[Dataset, ...] = ()

    @classmethod
    def open(
        cls,
        sources: Sources,
        classes: Sequence[str] | None = None,
        *,
        given: Data | None = None,
        split: str = "train",
        stratified: bool = False,
    ) -> Self:
        """Index `sources`. With a model's `classes`, an object of any other class has label -1.

        `given` may be arrays, which then are the whole `split`, or an indexed data set. It replaces the paths.
        """
        if isinstance(given, Dataset):
            parts = [given]
        elif in_memory(given):
            clouds, labels = given  # type: ignore[misc]
            parts = [_from_arrays(clouds, labels, classes, "test" if split == "all" else split, sources.hints)]
        else:
            require(sources.paths, "no data was given")
            if classes is None and len(sources.paths) > 1:
                classes = class_order([name for path in sources.paths for name in index(path).classes])
            parts = [index(path, classes, others="keep", stratified=stratified) for path in sources.paths]
        others = [index_unlabelled(path) for path in sources.others]
        return cls(*(tuple(_with_hints(each, sources.hints) for each in sets) for sets in (parts, others)))

    @property
    def classes(self) -> tuple[str, ...]:
        return self.parts[0].classes

    @cached_property
    def root(self) -> Path:
        """The folder that holds all the sets."""
        if self.parts[0].root == Path(IN_MEMORY):
            return self.parts[0].root
        return Path(os.path.commonpath([each.root.resolve() for each in self.parts + self.others]))

    def split(self, name: str) -> tuple[Item, ...]:
        """Of all the sets, with the others last."""
        return tuple(item for each in self.parts + self.others for item in each.split(name))

    def names(self, name: str) -> list[str]:
        """For the objects of a split, their paths from `root`."""
        sets = self.parts + self.others
        near = self.root == Path(IN_MEMORY)
        folders = [Path() if near else each.root.resolve().relative_to(self.root) for each in sets]
        pairs = zip(folders, sets, strict=True)
        return [(folder / item.name).as_posix() for folder, each in pairs for item in each.split(name)]

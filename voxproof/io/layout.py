"""Each file's class and split, as the folders of a tree say them."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from voxproof.errors import VoxproofError, errors_about
from voxproof.geometry.cloud import Hints
from voxproof.io.files import AMBIGUOUS_SUFFIXES, SUFFIXES
from voxproof.io.kinds import describe_unknown
from voxproof.io.tree import normal_name, survey, warn_of_unknown

SPLIT_FOLDERS = {
    "train": "train",
    "test": "test",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
}
_LAYOUTS = "use <class>/<train|test>/<file>, <train|test>/<class>/<file> or <class>/<file>"


class Entry(NamedTuple):
    """What a tree or a list says of one object. `file` is its POSIX path from the root, as spelled on disk."""

    file: str
    class_name: str = ""
    split: str | None = None
    hints: Hints = Hints()
    group: str | None = None
    row: int | None = None
    key: str = ""
    """Only for one of a file's many objects."""


def tree_entries(root: Path, known_classes: Collection[str], labelled: bool = True) -> list[Entry]:
    """The objects of a folder tree. Unless it is `labelled`, its files need no class folders."""
    files, unknown = survey(root)
    if labelled or any("/" in file for file in files):
        # A table beside the class folders describes the data set; it is not a cloud.
        files = [file for file in files if "/" in file or not file.lower().endswith(AMBIGUOUS_SUFFIXES)] or files
    with errors_about(root):
        if not files:
            held = f"; it holds {describe_unknown(unknown)}" if unknown else ""
            raise VoxproofError(f"no files ending in {', '.join(SUFFIXES)}{held}")
        wrapper = shared_folders(files)
        if labelled and wrapper and normal_name(wrapper[0]).casefold() not in map(str.casefold, known_classes):
            _require_readable_classes(unknown, {wrapper[0]}, None)
            raise VoxproofError(
                f"every file is inside {'/'.join(wrapper)!r}; give that folder, if it holds the classes"
            )
        entries = place([Entry(file) for file in files], 0, labelled)
        if labelled:
            _require_readable_classes(unknown, {entry.class_name for entry in entries}, _folders(files[0], 0).depth)
    warn_of_unknown(root, unknown)
    return entries


def _require_readable_classes(unknown: list[str], classes: set[str], split_depth: int | None) -> None:
    """Refuse a folder that stands where the classes do, and holds only files of unknown kinds."""
    readable = {name.casefold() for name in classes}
    lost: dict[str, list[str]] = {}
    for file in unknown:
        name, _, depth = _folders(file, 0)
        if name and depth == split_depth and name.casefold() not in readable:
            lost.setdefault(name, []).append(file)
    for name, files in lost.items():
        raise VoxproofError(f"the class {name!r} has only {describe_unknown(files)}; convert or move them")


def shared_folders(files: list[str]) -> list[str]:
    """The leading folders that all files share, and that are neither a split nor needed as a class."""
    parents = [parent.split("/") if parent else [] for parent in {file.rpartition("/")[0] for file in files}]
    shared = list(os.path.commonprefix(parents))  # noqa: RUF071 (these are lists of folders, not strings)
    while shared and (
        shared[-1].lower() in SPLIT_FOLDERS
        or any(all(folder.lower() in SPLIT_FOLDERS for folder in parent[len(shared) :]) for parent in parents)
    ):
        shared.pop()
    return shared


class _Folders(NamedTuple):
    class_name: str
    split: str | None
    depth: int | None
    """How many folders come before the split's."""


def _folders(file: str, skipped: int) -> _Folders:
    folders = file.split("/")[skipped:-1]
    depth = next((depth for depth, folder in enumerate(folders) if folder.lower() in SPLIT_FOLDERS), None)
    split = None if depth is None else SPLIT_FOLDERS[folders.pop(depth).lower()]
    return _Folders(normal_name(folders[0]) if folders else "", split, depth)


def place(entries: list[Entry], skipped_folders: int, labelled: bool) -> list[Entry]:
    """Complete each entry with the class and the split that its folders say, where it has none of its own."""
    places: dict[str, _Folders] = {}
    example_by_layout: dict[int | None, str] = {}
    stated_splits = any(entry.split for entry in entries)
    placed = []
    for entry in entries:
        file, parent = entry.file, entry.file.rpartition("/")[0]
        name, split, depth = places.get(parent) or places.setdefault(parent, _folders(file, skipped_folders))
        if labelled and not entry.class_name:
            if not name:
                raise VoxproofError(f"{file!r} is in no class folder; {_LAYOUTS}")
            if depth is not None and depth > 1:
                raise VoxproofError(f"cannot tell which folder of {file!r} is its class; {_LAYOUTS}")
            example_by_layout.setdefault(depth, file)
        elif labelled and not stated_splits:
            example_by_layout.setdefault(0 if split else None, file)
        placed.append(Entry(file, entry.class_name or name, entry.split or split, *entry[3:]))
    if len(example_by_layout) > 1:
        first, second, *_ = example_by_layout.values()
        raise VoxproofError(f"{first!r} and {second!r} follow different layouts; {_LAYOUTS} throughout")
    return placed

"""Read each file's class and split from a folder tree or a list file."""

import os
import re
import unicodedata
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from voxproof.errors import VoxproofError, errors_about
from voxproof.io.files import SUFFIXES
from voxproof.io.tree import normal_name, relative_files

_SPLIT_FOLDERS = {
    "train": "train",
    "test": "test",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
}
_LAYOUTS = "use <class>/<train|test>/<file>, <train|test>/<class>/<file> or <class>/<file>"
_LIST_LINE = re.compile(
    rf"""["']?(?P<path>.+(?:{"|".join(map(re.escape, SUFFIXES))}))["']?(?:[\s,;]+"?(?P<label>[^",;\t]*?)"?)?[\s,;]*""",
    re.IGNORECASE,
)


_LIST_HEADER = re.compile(r"""["']?(?:path|file|file_?name|name)\b[^./\\]*""", re.IGNORECASE)


class Entry(NamedTuple):
    file: str
    """POSIX path from the root, as spelled on disk."""
    class_name: str
    split: str | None


def tree_entries(root: Path, known_classes: Collection[str]) -> list[Entry]:
    # A table beside the class folders describes the data set; it is not a cloud.
    files = [file for file in relative_files(root) if "/" in file or not file.lower().endswith(".csv")]
    with errors_about(root):
        if not files:
            raise VoxproofError(f"no files ending in {', '.join(SUFFIXES)}")
        wrapper = _shared_folders(files)
        if wrapper and normal_name(wrapper[0]) not in known_classes:
            raise VoxproofError(
                f"every file is inside {'/'.join(wrapper)!r}; give that folder, if it holds the classes"
            )
        return _place(files, [None] * len(files), 0)


def list_entries(list_file: Path) -> list[Entry]:
    with errors_about(list_file):
        labels = _read_list(list_file)
        files = list(labels)
        return _place(files, list(labels.values()), len(_shared_folders(files)))


def _read_list(list_file: Path) -> dict[str, str | None]:
    """Each listed file, from the list's folder, with its label if it has one."""
    try:
        lines = list_file.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise VoxproofError("a list file must be UTF-8 text") from error
    folder = str(list_file.parent.resolve())
    labels: dict[str, str | None] = {}
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line.strip(",;") or line.startswith("#") or (not labels and _LIST_HEADER.fullmatch(line)):
            continue
        match = _LIST_LINE.fullmatch(line)
        if not match:
            raise VoxproofError(
                f"line {number}: expected a mesh or cloud's path and perhaps a label, not {line[:60]!r}"
            )
        file = _locate(folder, match["path"])
        if file is None:
            raise VoxproofError(f"line {number}: there is no file {match['path']!r}; paths start at the list's folder")
        if file in labels:
            raise VoxproofError(f"line {number}: {match['path']!r} is listed twice")
        labels[file] = match["label"] or None
    if not labels:
        raise VoxproofError("lists no files")
    if len({label is None for label in labels.values()}) > 1:
        unlabelled = next(file for file, label in labels.items() if label is None)
        raise VoxproofError(f"{unlabelled!r} has no label, but other lines have")
    return labels


def _locate(folder: str, listed: str) -> str | None:
    """The listed path from `folder` as the disk spells it, though the list was made on Windows or macOS."""
    file = os.path.normpath(listed.replace("\\", "/"))
    if file.startswith("/"):
        file = os.path.relpath(file, folder)
    for spelling in (file, normal_name(file), unicodedata.normalize("NFD", file)):
        if os.path.isfile(f"{folder}/{spelling}"):  # noqa: PTH113 (a Path for each line is slow)
            return spelling
    return None


def _shared_folders(files: list[str]) -> list[str]:
    """The leading folders that all files share, and that are neither a split nor needed as a class."""
    parents = [parent.split("/") if parent else [] for parent in {file.rpartition("/")[0] for file in files}]
    shared = list(os.path.commonprefix(parents))  # noqa: RUF071 (these are lists of folders, not strings)
    while shared and (
        shared[-1].lower() in _SPLIT_FOLDERS
        or any(all(folder.lower() in _SPLIT_FOLDERS for folder in parent[len(shared) :]) for parent in parents)
    ):
        shared.pop()
    return shared


def _place(files: list[str], labels: list[str | None], skipped_folders: int) -> list[Entry]:
    places: dict[tuple[str, str | None], tuple[str, str | None]] = {}
    example_by_split_depth: dict[int | None, str] = {}
    entries = []
    for file, label in zip(files, labels, strict=True):
        parent = file.rpartition("/")[0]
        if (parent, label) not in places:
            folders = parent.split("/")[skipped_folders:] if parent else []
            depth = next((depth for depth, folder in enumerate(folders) if folder.lower() in _SPLIT_FOLDERS), None)
            split = None if depth is None else _SPLIT_FOLDERS[folders.pop(depth).lower()]
            if label is None and not folders:
                raise VoxproofError(f"{file!r} is in no class folder; {_LAYOUTS}")
            if label is None and depth is not None and depth > 1:
                raise VoxproofError(f"cannot tell which folder of {file!r} is its class; {_LAYOUTS}")
            example_by_split_depth.setdefault(0 if label and split else depth, file)
            places[parent, label] = normal_name(label or folders[0]), split
        entries.append(Entry(file, *places[parent, label]))
    if len(example_by_split_depth) > 1:
        first, second, *_ = example_by_split_depth.values()
        raise VoxproofError(f"{first!r} and {second!r} follow different layouts; {_LAYOUTS} throughout")
    return entries

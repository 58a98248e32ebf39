"""Tell a folder's objects from what lies beside them: notes, tables of labels, textures and files of unknown kinds."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from voxproof.errors import errors_about
from voxproof.io.files import AMBIGUOUS_SUFFIXES, SUFFIXES

_NOTE = re.compile(r"(?:read_?me|licen[cs]e|copying|changelog|citation)(?:\.\w+)?", re.IGNORECASE)
_DESCRIPTIONS = (".txt", ".csv", ".tsv", ".md", ".rst", ".pdf", ".json", ".yaml", ".yml", ".xlsx")
_COMPANIONS = {".obj": (".mtl", ".png", ".jpg", ".jpeg"), ".gltf": (".bin", ".png", ".jpg", ".jpeg")}
_NUMBER = re.compile(rb"""(?<![^\s,;|"'])[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![^\s,;|"'])""")
_FILE_NAME = re.compile("|".join(map(re.escape, SUFFIXES)).encode(), re.IGNORECASE)
_SAMPLE_BYTES = 4096


def sort_out(folder: str, names: Sequence[str], top: bool) -> tuple[list[str], list[str]]:
    """Among the files of one folder, the meshes and clouds, and those of unknown kinds.

    Args:
        folder: Its path, ending in "/". A file is opened only where its suffix, such as `.txt`, says too little.
        names: Its files.
        top: Whether it is the root of the tree, where tables and documents describe the data.
    """
    parts = {name: os.path.splitext(name.lower()) for name in names}  # noqa: PTH122 (a Path for each file is slow)
    certain = {name for name, (_, suffix) in parts.items() if suffix in SUFFIXES and suffix not in AMBIGUOUS_SUFFIXES}
    stems = {parts[name][0] for name in certain}
    companions = {suffix for name in certain for suffix in _COMPANIONS.get(parts[name][1], ())}
    objects, unknown = [], []
    for name, (stem, suffix) in parts.items():
        if name in certain:
            objects.append(name)
        elif _NOTE.fullmatch(name) or suffix in companions or (stem in stems and suffix != ".csv"):
            continue  # `a.txt` beside `a.pcd` is its pose or its labels.
        elif suffix in SUFFIXES and _may_be_cloud(Path(folder + name), suffix):
            objects.append(name)
        elif not (top and suffix in _DESCRIPTIONS):
            unknown.append(name)
    return objects, unknown


def _may_be_cloud(path: Path, suffix: str) -> bool:
    """A text file may be a cloud if it soon has a line of three numbers, and that line names no mesh or cloud."""
    if suffix in (".bin", ".npz"):
        return True
    with errors_about(path), path.open("rb") as file:
        lines = file.read(_SAMPLE_BYTES).replace(b"\0", b"").splitlines()
    rows = (len(_NUMBER.findall(line)) >= 3 and not _FILE_NAME.search(line) for line in reversed(lines[-4:]))
    return any(rows)


def describe_unknown(files: Sequence[str]) -> str:
    """How many files there are of each unknown kind, with an example of each."""
    kinds = [Path(file).suffix.lower() for file in files]
    counts = Counter(kinds)
    named = [
        files[kinds.index(kind)] + (f" and {count - 1} more" * (count > 1)) for kind, count in counts.most_common(5)
    ]
    rest = "; and other kinds" * (len(counts) > len(named))
    return f"{len(files)} file{'s' * (len(files) > 1)} of no kind that can be read: {'; '.join(named)}{rest}"

"""Find geometry files among the litter of real folders, and name them."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from voxproof.errors import errors_about
from voxproof.io.files import SUFFIXES
from voxproof.io.kinds import describe_unknown, sort_out
from voxproof.progress import log

_LITTER = {"__macosx", "__pycache__", "$recycle.bin", "system volume information", "lost+found", "@eadir"}
_LITTER |= {"thumbs.db", "desktop.ini"}


def is_litter(name: str) -> bool:
    """Whether a file or folder of this name is hidden, or left by an operating system or an editor."""
    return name.startswith((".", "~$")) or name.lower() in _LITTER


class Survey(NamedTuple):
    """A tree's geometry files, and its files of unknown kinds. Both are sorted POSIX paths from its root."""

    files: list[str]
    unknown: list[str]


def find_files(root: str | os.PathLike[str]) -> list[Path]:
    """The geometry files under a folder, sorted; or the one file that `root` is. There may be none.

    One warning names the files of unknown kinds.

    Example:
        `[read(path) for path in find_files("scans")]`
    """
    root = Path(root)
    return [root] if root.is_file() else [root / name for name in relative_files(root)]


def relative_files(root: Path) -> list[str]:
    """The POSIX paths from `root` of the geometry files under it, sorted. One warning names the unknown files."""
    found = survey(root)
    warn_of_unknown(root, found.unknown)
    return found.files


def survey(root: Path) -> Survey:
    """Sort out the files under `root`. Litter, notes and a model's textures are in neither list."""
    found = Survey([], [])
    for prefix, names in walk(str(root)):
        files, unknown = sort_out(f"{root}/{prefix}", names, top=not prefix)
        found.files.extend(prefix + name for name in files)
        found.unknown.extend(prefix + name for name in unknown)
    return Survey(*(sorted(names, key=lambda name: name.split("/")) for names in found))


def warn_of_unknown(root: Path, unknown: Sequence[str]) -> None:
    if unknown:
        _warn_once(f"{root}: skipped {describe_unknown(unknown)}")


@cache
def _warn_once(message: str) -> None:
    """One command indexes its data several times."""
    log.warning("%s", message)


def normal_name(name: str) -> str:
    """macOS stores an accent apart from its letter; names must not depend on that."""
    return unicodedata.normalize("NFC", name)


def without_suffix(name: str) -> str:
    return name.rpartition(".")[0] if name.lower().endswith(SUFFIXES) else name


def file_keys(names: Sequence[str]) -> list[str]:
    """Each name without its suffix, except where that would make two alike.

    `a.off` alone has the key `a`, as has `a.pcd`. `a.off` and `a.ply` keep their names, which are also the keys of
    `a.off.pcd` and `a.ply.pcd`. So a cloud named `key + ".pcd"` has the key of the mesh that it was made from.
    """
    keys = [without_suffix(name) for name in names]
    while True:
        uses = Counter(keys)
        distinct = [name if uses[key] > 1 else key for name, key in zip(names, keys, strict=True)]
        if distinct == keys:
            return keys
        keys = distinct


def walk(folder: str, prefix: str = "", ancestors: tuple[tuple[int, int], ...] = ()) -> Iterator[tuple[str, list[str]]]:
    """Each folder's path from the root, ending in "/" unless it is the root, and the names of its files."""
    with errors_about(folder):
        status = Path(folder).stat()
        identity = status.st_dev, status.st_ino
        if identity in ancestors:  # A link that leads back up the tree.
            return
        with os.scandir(folder) as listing:
            entries = [(entry, entry.is_dir()) for entry in listing if not is_litter(entry.name)]
    yield prefix, [entry.name for entry, is_folder in entries if not is_folder]
    for entry, is_folder in entries:
        if is_folder:
            yield from walk(entry.path, f"{prefix}{entry.name}/", (*ancestors, identity))

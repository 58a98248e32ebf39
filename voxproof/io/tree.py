"""Find geometry files among the litter of real folders, and name them."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from voxproof.errors import errors_about
from voxproof.io.files import SUFFIXES

_LITTER = {"__macosx", "__pycache__", "$recycle.bin", "system volume information", "lost+found", "@eadir", "thumbs.db"}


def is_litter(name: str) -> bool:
    """Whether a file or folder of this name is hidden, or left by an operating system or an editor."""
    return name.startswith((".", "~$")) or name.lower() in _LITTER


def find_files(root: str | os.PathLike[str]) -> list[Path]:
    """The geometry files under a folder, sorted; or the one file that `root` is. There may be none."""
    root = Path(root)
    return [root] if root.is_file() else [root / name for name in relative_files(root)]


def relative_files(root: Path) -> list[str]:
    """The POSIX paths from `root` of the geometry files under it, sorted."""
    return sorted(_walk(str(root), "", ()), key=lambda name: name.split("/"))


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


def _walk(folder: str, prefix: str, ancestors: tuple[tuple[int, int], ...]) -> Iterator[str]:
    with errors_about(folder):
        status = Path(folder).stat()
        identity = status.st_dev, status.st_ino
        if identity in ancestors:  # A link that leads back up the tree.
            return
        with os.scandir(folder) as listing:
            entries = [(entry, entry.is_dir()) for entry in listing if not is_litter(entry.name)]
    for entry, is_folder in entries:
        if is_folder:
            yield from _walk(entry.path, f"{prefix}{entry.name}/", (*ancestors, identity))
        elif entry.name.lower().endswith(SUFFIXES):
            yield prefix + entry.name

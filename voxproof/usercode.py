"""Importing a user's own code, named as `file.py:name` or `module:name`.

A file becomes a submodule of this module, and the submodule's name spells out the file's path. Any other process, such
as a DataLoader's worker, can therefore import it to unpickle its classes, and two files called `mine.py` never clash.
"""

import hashlib
import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from voxproof.errors import UserCodeError, VoxproofError
from voxproof.settings import require

__path__: list[str] = []
LOADED: dict[int, tuple[ModuleType, str]] = {}
"""Where `load` found each object, by its id."""


class _FileImporter:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        parent, _, own = name.rpartition(".")
        if parent != __name__:
            return None
        return ModuleSpec(name, self, origin=os.fsdecode(bytes.fromhex(own.partition("_")[2])))  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """The default module will do."""

    def exec_module(self, module: Any) -> None:
        path = Path(module.__spec__.origin)
        module.__file__ = str(path)
        _search_in(path.parent)
        # From the source itself: Python's bytecode cache misses an edit that keeps the size within one second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))


sys.meta_path.append(_FileImporter())


def _search_in(folder: Path) -> None:
    """As under `python file.py` and `python -m module`, the code can import its neighbours."""
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))


def _import(home: str) -> ModuleType:
    if not home.endswith(".py"):
        _search_in(Path.cwd())
        return import_module(home)
    path = Path(home).absolute()
    return import_module(f"{__name__}.{hashlib.sha256(path.read_bytes()).hexdigest()[:16]}_{bytes(path).hex()}")


def is_reference(text: str) -> bool:
    """Whether `text` has the form `file.py:name` or `module:name`."""
    home, _, name = text.rpartition(":")
    return name.isidentifier() and (home.endswith(".py") or all(part.isidentifier() for part in home.split(".")))


def load(reference: str) -> Any:
    """The object that `file.py:name` or `module:name` refers to. This runs the user's code, as they asked."""
    home, _, name = reference.rpartition(":")
    require(is_reference(reference), f"{reference!r} is not file.py:name or module:name")
    require(not home.endswith(".py") or Path(home).is_file(), f"{reference}: there is no file {home}")
    try:
        module = _import(home)
    except ModuleNotFoundError as error:
        raise VoxproofError(f"{reference}: {error}") from None
    except Exception as error:
        raise UserCodeError(f"importing {home}") from error
    require(hasattr(module, name), f"{home} has nothing named {name!r}")
    LOADED[id(target := getattr(module, name))] = module, name
    return target

"""A user's function or object within our settings: what identifies it, and how a stored model finds it again."""

import hashlib
import inspect
import re
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType
from typing import Any, Self

import msgspec

from voxproof import usercode
from voxproof.errors import VoxproofError
from voxproof.io.atomic import write_bytes
from voxproof.seeding import digest
from voxproof.settings import require

CODE_FOLDER = "code"
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")
# What this process has been handed needs no permission to run, so a model that was just trained with it can use it.
_IN_USE: dict[str, OwnCode] = {}


def _definition(target: Any) -> Any:
    """The function or class whose source says what `target` does."""
    if isinstance(target, partial):
        return _definition(target.func)
    return target if inspect.isroutine(target) or inspect.isclass(target) else type(target)


def _fields(target: Any) -> dict[str, Any]:
    if isinstance(target, msgspec.Struct):
        return msgspec.structs.asdict(target)
    return {name: value for name, value in getattr(target, "__dict__", {}).items() if not name.startswith("_")}


def _state(target: Any) -> object:
    """What tells `target` from others of the same file, or from an earlier version in a notebook."""
    if isinstance(target, partial):
        return _state(target.func), target.args, target.keywords
    if isinstance(target, CodeType):
        return target.co_names, [_state(each) if isinstance(each, CodeType) else each for each in target.co_consts]
    if inspect.isfunction(target):
        held = [cell.cell_contents for cell in target.__closure__ or ()]
        return target.__qualname__, _state(target.__code__), target.__defaults__, target.__kwdefaults__, held
    return _definition(target).__qualname__, _fields(target)


def _source(definition: Any, file: Path | None) -> bytes:
    if file:
        return file.read_bytes()
    with suppress(OSError, TypeError):
        return inspect.getsource(definition).encode()
    methods = vars(definition).values() if inspect.isclass(definition) else [definition]
    return b"".join(each.__code__.co_code for each in methods if inspect.isfunction(each))


class OwnCode:
    """`reference` is `file.py:name` or `module:name`. If it names a class, `arguments` make the object.

    `digest` changes with the file and with the object's settings. Code that was read from JSON has no `target` until
    it is trusted.
    """

    # Not a dataclass, whose fields msgspec would write to JSON by itself.
    def __init__(self, reference: str, digest: str = "", arguments: dict[str, Any] | None = None) -> None:
        self.reference, self.digest, self.arguments = reference, digest, arguments or {}
        self.target: Any = None
        self.source: bytes | None = None

    @classmethod
    def of(cls, target: Any) -> Self:
        definition = _definition(target)
        module = sys.modules.get(definition.__module__)
        path = Path(getattr(module, "__file__", None) or "")
        file = path if path.suffix == ".py" and path.is_file() else None
        names = [name for name, value in getattr(module, "__dict__", {}).items() if value is target]
        arguments: dict[str, Any] = {}
        if not names and definition is type(target):
            with suppress(TypeError):
                arguments = msgspec.to_builtins(_fields(target))
        # A module of a package is imported by its name, and is not copied.
        copied = file if "." not in definition.__module__.removeprefix(f"{usercode.__name__}.") else None
        home, source = copied.name if copied else definition.__module__, _source(definition, file)
        identity = digest(hashlib.sha256(source).hexdigest(), _ADDRESS.sub("", repr(_state(target))))[:16]
        reference = f"{home}:{names[0] if names else definition.__name__}"
        _IN_USE[identity] = code = cls(reference, identity, arguments)
        code.target, code.source = target, source if copied else None
        return code

    @classmethod
    def from_builtins(cls, stored: Any) -> OwnCode:
        """From a bare reference, or from what `to_builtins` gave. Nothing is imported."""
        parts = {"reference": stored} if isinstance(stored, str) else stored
        valid = isinstance(parts, dict) and {"reference"} <= parts.keys() <= {"reference", "digest", "arguments"}
        require(valid and ":" in str(parts["reference"]), f"{stored!r} is not file.py:name or module:name")
        return _IN_USE.get(parts.get("digest", "")) or cls(**parts)

    def to_builtins(self) -> dict[str, Any]:
        return {"reference": self.reference, "digest": self.digest, "arguments": self.arguments}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, OwnCode) and (self.digest or self.reference) == (other.digest or other.reference)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return self.reference

    @property
    def name(self) -> str:
        return self.reference.rpartition(":")[2]

    def get(self) -> Any:
        """The function or object itself."""
        advice = "pass --trust-code (in Python, trust_code=True) if you trust it"
        require(self.target is not None, f"this would run the code {self.reference}: {advice}")
        return self.target

    def trust(self, folder: Path) -> None:
        """Import it: from the copy that a model's `folder` keeps, from beside a net there, or as it is named."""
        if self.target is not None:
            return
        home = self.reference.rpartition(":")[0]
        places = [folder / CODE_FOLDER / home, folder / home] if home.endswith(".py") else []
        reference = f"{next(filter(Path.is_file, places), home)}:{self.name}"
        if not usercode.is_reference(reference) or home == "__main__":
            raise VoxproofError(f"{self.reference} has no name in a file, so only Python can pass it: use `encoding=`")
        target = usercode.load(reference)
        found = self.of(target(**self.arguments) if inspect.isclass(target) else target)
        unchanged = not (self.digest and places) or found.digest == self.digest
        require(unchanged, f"{reference} is not the code that was trained with: it or its settings have changed")
        self.target, self.source, self.digest = found.target, found.source, self.digest or found.digest

    def keep_in(self, folder: Path) -> None:
        """Copy its file into a model's folder. Code from a package or a notebook has no such file."""
        if self.source is not None:
            path = folder / CODE_FOLDER / Path(self.reference.rpartition(":")[0]).name
            same = not path.exists() or path.read_bytes() == self.source
            require(same, f"two different files of your code are named {path.name}: rename one")
            write_bytes(path, self.source)

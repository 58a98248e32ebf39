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
from voxproof.errors import VoxproofError, user_code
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
    return msgspec.structs.asdict(target) if isinstance(target, msgspec.Struct) else getattr(target, "__dict__", {})


def _arguments(target: Any) -> dict[str, Any]:
    """What its class would be called with to make it again, as far as its attributes tell."""
    fields = {name.lstrip("_"): value for name, value in _fields(target).items()}
    with suppress(TypeError, ValueError):
        return msgspec.to_builtins({k: fields[k] for k in inspect.signature(type(target)).parameters if k in fields})
    return {}


def _plain(value: Any) -> object:
    """With a `repr` that is whole, and the same in every process."""
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, dict):
        return [(key, _plain(each)) for key, each in value.items()]
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, CodeType):
        return value.co_names, _plain(value.co_consts)
    return digest(value.tobytes()) if hasattr(value, "tobytes") else value


def _state(target: Any) -> object:
    """What tells `target` from others of the same file, or from an earlier version in a notebook."""
    if isinstance(target, partial):
        return _state(target.func), _plain((target.args, target.keywords))
    if inspect.ismethod(target):
        return _state(target.__func__), _state(target.__self__)
    if inspect.isfunction(target):
        held = [cell.cell_contents for cell in target.__closure__ or ()]
        return target.__qualname__, _plain((target.__code__, target.__defaults__, target.__kwdefaults__, held))
    return _definition(target).__qualname__, _plain(dict(_fields(target)))


def _file_of(module: Any) -> Path | None:
    path = Path(getattr(module, "__file__", None) or "")
    return path if path.suffix == ".py" and path.is_file() else None


def _with_neighbours(module: Any, file: Path, found: dict[str, bytes]) -> dict[str, bytes]:
    """The module's source, and that of each file beside it that it takes anything from, by file name."""
    found[file.name] = file.read_bytes()
    for value in list(vars(module).values()):
        used = value if inspect.ismodule(value) else sys.modules.get(getattr(_definition(value), "__module__", ""))
        if (other := _file_of(used)) and other.name not in found and file.with_name(other.name).is_file():
            _with_neighbours(used, other, found)
    return found


def _source_without_file(definition: Any) -> bytes:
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
        self.sources: dict[str, bytes] = {}

    @classmethod
    def of(cls, target: Any) -> Self:
        definition = _definition(target)
        module, name = usercode.LOADED.get(id(target), (sys.modules.get(definition.__module__), ""))
        names = [key for key, value in getattr(module, "__dict__", {}).items() if value is target]
        file, home = _file_of(module), getattr(module, "__name__", definition.__module__)
        sources = _with_neighbours(module, file, {}) if file else {"": _source_without_file(definition)}
        # A module of a package is imported by its name, and is not copied.
        copied = file if "." not in home.removeprefix(f"{usercode.__name__}.") else None
        hashes = sorted(hashlib.sha256(source).hexdigest() for source in sources.values())
        identity = digest(hashes, _ADDRESS.sub("", repr(_state(target))))[:16]
        reference = f"{copied.name if copied else home}:{name if name in names else [*names, definition.__name__][0]}"
        arguments = _arguments(target) if not names and definition is type(target) else {}
        _IN_USE[identity] = code = cls(reference, identity, arguments)
        code.target, code.sources = target, sources if copied else {}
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
        advice = "pass --trust-code if you trust it. In Python, pass trust_code=True or the function itself"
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
        with user_code(f"making {self.name} again"):
            found = self.of(target(**self.arguments) if inspect.isclass(target) else target)
        cause = "it or its settings have changed. In Python, you can pass the original as `encoding=`"
        require(self.digest in ("", found.digest), f"{reference} is not the code that was trained with: {cause}")
        self.target, self.sources, self.digest = found.target, found.sources, self.digest or found.digest

    def keep_in(self, folder: Path) -> None:
        """Copy its files into a model's folder. Code from a package or a notebook has none."""
        for name, source in self.sources.items():
            path = folder / CODE_FOLDER / name
            require(
                not path.exists() or path.read_bytes() == source, f"two files of your code are named {name}: rename one"
            )
            write_bytes(path, source)

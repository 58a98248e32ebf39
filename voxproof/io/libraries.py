"""What the readers that lean on a library share."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from voxproof import limits
from voxproof.errors import VoxproofError


def require_extra(extra: str, kind: str, *modules: str) -> None:
    """Refuse a `kind` of file, with the command that mends it, unless its `modules` are installed."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise VoxproofError(f"reading {kind} needs {' and '.join(missing)}: pip install 'voxproof[{extra}]'")


@contextmanager
def damage_as_message(kind: str) -> Iterator[None]:
    """These libraries have no one exception for a bad file."""
    try:
        yield
    except VoxproofError, MemoryError, FileNotFoundError, PermissionError, IsADirectoryError:
        raise
    except Exception as error:
        cause = "".join(str(error).strip().splitlines()[:1])[:120]
        raise VoxproofError(f"not {kind} file, or a damaged one ({type(error).__name__}: {cause})") from error


def check_archive(path: Path) -> None:
    """Refuse a ZIP file that would unpack to more than the limits."""
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    limits.check_limit(len(members), limits.MAX_ARCHIVE_MEMBERS, "files in one archive")
    limits.check_limit(sum(member.file_size for member in members), limits.MAX_ARCHIVE_BYTES, "unpacked bytes")

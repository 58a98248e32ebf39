"""Outputs that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from voxproof.settings import require

_MARK_WITHIN_BYTES = 1 << 16


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden sibling of `path` to write, as a file or a folder; on success it becomes `path`.

    The sibling keeps the suffix, because many writers choose the format by it.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{os.urandom(4).hex()}{''.join(path.suffixes[-2:])}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        # A full disk names no file, and the hidden one's name would mean nothing to the user.
        if error.errno and str(error.filename or partial) == str(partial):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise
    finally:
        if partial.is_dir():
            shutil.rmtree(partial)
        else:
            partial.unlink(missing_ok=True)


def write_bytes(path: Path, *parts: bytes | memoryview) -> None:
    with atomic(path) as partial, partial.open("wb") as file:
        file.writelines(parts)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def require_replaceable(path: Path, mark: str, remedy: str = "choose another --out") -> None:
    """Refuse to write over a file, unless it is empty or says that the same job made it.

    Args:
        path: The output, which need not exist.
        mark: Text that the writer puts in the first or the last 64 KiB, such as in a page's or a picture's metadata.
            With a hash of the inputs in it, the outputs of other inputs are protected too.
        remedy: What the error advises.

    Example:
        `require_replaceable(Path("report.html"), '<meta name="generator" content="voxproof">')`
    """
    if not path.exists():
        return
    require(path.is_file(), f"{path} is not a file; {remedy}")
    with path.open("rb") as file:
        ends = file.read(_MARK_WITHIN_BYTES)
        file.seek(max(file.tell(), path.stat().st_size - _MARK_WITHIN_BYTES))
        ends += file.read()
    require(not ends or mark.encode() in ends, f"{path} exists, and was made from something else; {remedy}")

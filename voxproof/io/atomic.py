"""Outputs that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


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

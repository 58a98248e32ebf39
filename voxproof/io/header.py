"""The text lines that open a PCD or PLY file, whose body may be binary."""

from collections.abc import Iterator
from typing import BinaryIO

from voxproof import limits
from voxproof.errors import VoxproofError


def header_lines(file: BinaryIO) -> Iterator[list[str]]:
    """The words of each line that has any. `file` is left just after the line last given."""
    budget = limits.MAX_HEADER_BYTES
    while line := file.readline(budget):
        budget -= len(line)
        if words := line.removeprefix(b"\xef\xbb\xbf").decode(errors="replace").split():
            yield words


def whole_number(word: str, what: str) -> int:
    if not (word.isdecimal() and len(word) < 30):
        raise VoxproofError(f"{what} must be a whole number, not {word[:40]!r}")
    return int(word)

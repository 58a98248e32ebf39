"""The text lines that open a PCD or PLY file, whose body may be binary."""

from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import numpy as np

from voxproof import limits
from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Hints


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


def hint_comments(hints: Hints, mark: str) -> str:
    """A comment line that starts with `mark` for each thing known, such as "# voxproof units mm"."""
    texts = {name: ",".join(map(str, np.ravel(value).tolist())) for name, value in hints.known.items()}
    return "".join(f"{mark} voxproof {name} {text}\n" for name, text in texts.items())


def commented_hints(lines: Iterable[list[str]]) -> Hints:
    """What `hint_comments` wrote, among the words of a header's lines."""
    known: dict[str, Any] = {}
    for words in lines:
        match words:
            case [_, "voxproof", "units" | "up" as name, text]:
                known[name] = text
            case [_, "voxproof", "floor", text]:
                (known["floor"],) = numbers([text], "the floor")
    return Hints(**known)


def numbers(words: list[str], what: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, words))
    except ValueError as error:
        raise VoxproofError(f"{what} must be in numbers, not {' '.join(words)[:60]!r}") from error

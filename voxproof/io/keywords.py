"""Formats whose lines begin with a keyword, made into the plain lines of numbers that `text` parses."""

import re
from collections.abc import Mapping

import numpy as np

from voxproof.io.text import worth_compiling
from voxproof.jit import kernel

_NEWLINE, _RETURN, _SPACE, _SLASH = b"\n\r /"
_BLANKS = bytes(range(_SPACE + 1))


def keyword_lines(text: bytes, marks: Mapping[bytes, bytes], slashes: bool = False) -> bytes:
    """Each keyword of `marks` that starts a line is replaced with its mark, and every other line is left blank.

    Keywords and marks all have one length. With `slashes`, a word ends at its first slash.
    """
    if not worth_compiling(text):
        length = len(next(iter(marks)))
        lines = (line.lstrip(_BLANKS) for line in text.splitlines())
        marked = b"\n".join(marks[line[:length]] + line[length:] if line[:length] in marks else b"" for line in lines)
        return re.sub(rb"/[^\0- ]*", b"", marked) if slashes else marked
    table = np.array([[list(keyword), list(mark)] for keyword, mark in marks.items()], np.uint8)
    kept = np.empty(len(text) + 1, np.uint8)
    # The newline ends every scan.
    return kept[: _select(np.frombuffer(text + b"\n", np.uint8), table, slashes, kept)].tobytes()


@kernel
def _ends_line(byte: int) -> bool:
    return (byte == _NEWLINE) | (byte == _RETURN)


@kernel
def _select(text: np.ndarray, table: np.ndarray, slashes: bool, kept: np.ndarray) -> np.uint64:
    # Unsigned offsets spare each byte a check for a negative index.
    one, length = np.uint64(1), np.uint64(table.shape[2])
    at = end = np.uint64(0)
    while at < len(text):
        while text[at] <= _SPACE and not _ends_line(text[at]):
            at += one
        for row in range(len(table)):
            matched = np.uint64(0)
            while matched < length and text[at + matched] == table[row, 0, matched]:
                kept[end + matched] = table[row, 1, matched]
                matched += one
            if matched == length:
                at, end, skipping = at + length, end + length, False
                while not _ends_line(text[at]):
                    skipping = slashes & (text[at] > _SPACE) & (skipping | (text[at] == _SLASH))
                    kept[end] = text[at]
                    at, end = at + one, end + np.uint64(not skipping)
                break
        while not _ends_line(text[at]):
            at += one
        kept[end] = text[at]
        at, end = at + one, end + one
    return end

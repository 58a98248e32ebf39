"""Lines of numbers, the body of every text format."""

import re
import sys
from dataclasses import dataclass
from decimal import Decimal
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from voxproof.errors import VoxproofError

POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(309)] + [np.inf])
WINDOWS_NAN = r"[+-]?1\.#(?:[QS]NAN|IND|INF)\d*(?:[eE][+-]\d+)?"
"""How programs built with older versions of Microsoft's C library print a number that is not finite."""
# Up to this size, Python parses a text sooner than Numba loads.
_SMALL_BYTES = 1 << 21


@dataclass(frozen=True)
class Rows:
    """Row i is `values[bounds[i]:bounds[i + 1]]`. Blank lines and `#` comments give no row."""

    text: bytes
    values: NDArray[np.float64]
    bounds: NDArray[np.int64]
    line_ends: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.line_ends)

    def __getitem__(self, rows: slice) -> Rows:
        start, stop, _ = rows.indices(len(self))
        return Rows(self.text, self.values, self.bounds[start : stop + 1], self.line_ends[start:stop])

    @property
    def starts(self) -> NDArray[np.int64]:
        return self.bounds[:-1]

    @property
    def widths(self) -> NDArray[np.int64]:
        return np.diff(self.bounds)

    def columns(self, columns: list[int]) -> NDArray[np.float64]:
        return np.stack([self.values[self.starts + column] for column in columns], axis=1)

    def require(self, holds: NDArray[np.bool_], cause: str) -> None:
        """Refuse the file at the first row for which `holds` is false."""
        if not holds.all():
            _refuse(self.text, self.line_ends[holds.argmin()], cause)

    def list_lengths(self, positions: NDArray[np.int64]) -> NDArray[np.int64]:
        """The number at one position in each row, checked as the length of a list that follows it."""
        lengths = self.values[positions]
        self.require((lengths >= 0) & (lengths == np.floor(lengths)), "the number of corners must be a whole number")
        self.require(lengths < self.bounds[1:] - positions, "fewer corners than the line announces")
        return lengths.astype(np.int64)

    def lists(self, positions: NDArray[np.int64], lengths: NDArray[np.int64]) -> NDArray[np.float64]:
        """The lists that follow `positions`, end to end."""
        if (lengths == 3).all():
            return np.stack([self.values.take(positions + item) for item in (1, 2, 3)], axis=1).ravel()
        return self.values[np.repeat(positions + 1 + lengths - np.cumsum(lengths), lengths) + np.arange(lengths.sum())]


def worth_compiling(text: bytes) -> bool:
    """Whether a compiled pass over `text` is quicker than Python's. Both give the same result."""
    return "numba" in sys.modules or len(text) > _SMALL_BYTES


def parse_rows(text: bytes, start: int) -> Rows:
    """The numbers of `text` from the offset `start`, line by line. A word that is no number is refused."""
    if text.find(b"#", start) >= 0:
        text = text[:start] + re.sub(WINDOWS_NAN.encode(), b"nan", text[start:])
    if not worth_compiling(text) and (rows := _parse_in_python(text, start)) is not None:
        return rows
    from voxproof.io.tokeniser import tokenise

    values, bounds, line_ends, fault = tokenise(np.frombuffer(text, np.uint8), start)
    if fault >= 0:
        word = re.split(rb"\s", text[fault : fault + 40])[0].decode(errors="replace")
        _refuse(text, fault, f"{word!r} is not a number")
    return Rows(text, values, bounds, line_ends)


def _refuse(text: bytes, offset: int, cause: str) -> NoReturn:
    line = len((text[:offset] + b".").splitlines())
    raise VoxproofError(f"line {line}: {cause}")


def _parse_in_python(text: bytes, start: int) -> Rows | None:
    """None where there is anything unusual, which the tokeniser then reads or refuses."""
    lines = text[start:].replace(b"\r", b"\n").split(b"\n")
    rows = [line.partition(b"#")[0].split() for line in lines]
    words = [word for row in rows for word in row]
    try:
        if b"_" in b"".join(words):
            return None
        values = np.array([_rounded(word) if word[15:] or b"e" in word.lower() else float(word) for word in words])
    except ValueError, ArithmeticError:
        return None
    widths = np.array([len(row) for row in rows])
    line_ends = start - 1 + np.cumsum([len(line) + 1 for line in lines])
    return Rows(text, values, np.append(0, np.cumsum(widths[widths > 0])), line_ends[widths > 0])


def _rounded(word: bytes) -> float:
    """A long number rounded as the tokeniser rounds it, so that a file gives the same bits either way."""
    negative, digits, exponent = Decimal(word.decode()).as_tuple()
    if isinstance(exponent, str):
        return float(word)
    mantissa, exponent = float("".join(map(str, digits[:18]))), exponent + len(digits[18:])
    scale = float(POWERS_OF_TEN[min(abs(exponent), len(POWERS_OF_TEN) - 1)])
    return (-1 if negative else 1) * (mantissa / scale if exponent < 0 or mantissa == 0 else mantissa * scale)

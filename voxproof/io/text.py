"""Lines of numbers, the body of every text OFF, PCD and PLY file, parsed in one compiled pass."""

import re
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
from numba import njit
from numpy.typing import NDArray

from voxproof.errors import VoxproofError
from voxproof.jit import kernel

_NEWLINE, _RETURN, _SPACE, _HASH, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _E = b"\n\r #+-.09e"
_NAN, _INF = (int.from_bytes(word) for word in (b"nan", b"inf"))
_LOWER_CASE = 0x20
_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(309)] + [np.inf])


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
        return _gather(self.values, positions, lengths)


def parse_rows(text: bytes, start: int) -> Rows:
    values, bounds, line_ends, fault = _tokenise(np.frombuffer(text, np.uint8), start)
    if fault >= 0:
        word = re.split(rb"\s", text[fault : fault + 40])[0].decode(errors="replace")
        _refuse(text, fault, f"{word!r} is not a number")
    return Rows(text, values, bounds, line_ends)


def _refuse(text: bytes, offset: int, cause: str) -> NoReturn:
    line = len((text[:offset] + b".").splitlines())
    raise VoxproofError(f"line {line}: {cause}")


@kernel
def _gather(values: np.ndarray, positions: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    gathered = np.empty(lengths.sum())
    count = 0
    for row in range(len(positions)):
        for item in range(lengths[row]):
            gathered[count] = values[positions[row] + 1 + item]
            count += 1
    return gathered


@njit(inline="always")
def _byte(text: np.ndarray, at: int) -> int:
    """The text reads as if newlines followed it, so no scan can leave it."""
    return text[np.uint64(at)] if at < len(text) else np.uint8(_NEWLINE)  # type: ignore[return-value]


@njit(inline="always")
def _number(text: np.ndarray, at: int) -> tuple[float, int]:
    """The number at `at` and the offset after it, or -1. Exact to 15 digits, and within 1e-15 beyond."""
    sign = -1.0 if _byte(text, at) == _MINUS else 1.0
    if _byte(text, at) == _MINUS or _byte(text, at) == _PLUS:
        at += 1
    mantissa = exponent = digits = 0
    past_point = False
    while True:
        byte = _byte(text, at)
        if _ZERO <= byte <= _NINE:
            digits += 1
            if mantissa < 10**17:
                mantissa = mantissa * 10 + (byte - _ZERO)
            else:
                exponent += 1
            exponent -= past_point
        elif byte == _POINT and not past_point:
            past_point = True
        else:
            break
        at += 1
    if digits == 0:
        word = 0
        for letter in range(3):
            word = word << 8 | _byte(text, at + letter) | _LOWER_CASE
        if past_point or (word != _NAN and word != _INF):
            return 0.0, -1
        while _byte(text, at) > _SPACE:  # "infinity", and Windows' "nan(ind)"
            at += 1
        return (np.nan if word == _NAN else sign * np.inf), at
    if byte | _LOWER_CASE == _E:
        at += 1
        direction = -1 if _byte(text, at) == _MINUS else 1
        if _byte(text, at) == _MINUS or _byte(text, at) == _PLUS:
            at += 1
        if not _ZERO <= _byte(text, at) <= _NINE:
            return 0.0, -1
        power = 0
        while _ZERO <= _byte(text, at) <= _NINE:
            power = min(power * 10 + (_byte(text, at) - _ZERO), 9999)
            at += 1
        exponent += direction * power
    scale = _POWERS_OF_TEN[min(abs(exponent), len(_POWERS_OF_TEN) - 1)]
    return sign * (mantissa / scale if exponent < 0 or mantissa == 0 else mantissa * scale), at


@kernel
def _tokenise(text: np.ndarray, at: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Values, row bounds, the offset of each row's line end, and the offset of the first fault or -1."""
    most_values = most_rows = 1
    for offset in range(1, len(text)):
        most_values += (text[offset] > _SPACE) & (text[offset - 1] <= _SPACE)
        most_rows += (text[offset] == _NEWLINE) | (text[offset] == _RETURN)
    values = np.empty(most_values + 1)
    bounds = np.zeros(most_rows + 2, np.int64)
    line_ends = np.empty(most_rows + 1, np.int64)
    count = rows = 0
    while at <= len(text):
        byte = _byte(text, at)
        if byte == _HASH:
            while _byte(text, at) != _NEWLINE and _byte(text, at) != _RETURN:
                at += 1
        elif byte > _SPACE:
            values[count], end = _number(text, at)
            if end < 0 or (_byte(text, end) > _SPACE and _byte(text, end) != _HASH):
                return values, bounds, line_ends, at
            count += 1
            at = end
        else:
            if ((byte == _NEWLINE) | (byte == _RETURN)) and count > bounds[rows]:
                line_ends[rows] = at
                rows += 1
                bounds[rows] = count
            at += 1
    return values[:count], bounds[: rows + 1], line_ends[:rows], -1

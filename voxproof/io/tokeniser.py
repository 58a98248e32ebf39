"""The compiled pass over lines of numbers. Importing this module loads Numba."""

import numpy as np
from numba import njit

from voxproof.io.text import POWERS_OF_TEN
from voxproof.jit import kernel

_NEWLINE, _RETURN, _SPACE, _HASH, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _E = b"\n\r #+-.09e"
_NAN, _INF = (int.from_bytes(word) for word in (b"nan", b"inf"))
_LOWER_CASE = 0x20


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
    scale = POWERS_OF_TEN[min(abs(exponent), len(POWERS_OF_TEN) - 1)]
    return sign * (mantissa / scale if exponent < 0 or mantissa == 0 else mantissa * scale), at


@kernel
def tokenise(text: np.ndarray, at: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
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

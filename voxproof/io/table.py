"""Clouds as text tables (.xyz, .csv), with or without a header row."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Cloud
from voxproof.geometry.points import make_cloud

_NUMBER = re.compile(r"[+-]?(?:(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d+)?|nan|inf|infinity)", re.IGNORECASE)
_AXIS = re.compile(r"([xyz])(?:[_ ][cm]?m)?", re.IGNORECASE)
_UNIT = re.compile(r" ?[(\[]\w{1,12}[)\]]")
# A spreadsheet's error value, such as #DIV/0! or #N/A, is a damaged point and not a comment.
_COMMENT = re.compile(r"\s*(?://|#(?![A-Z/0]+[!?]|N/A))")
# In order of trust, since a comma may be a decimal comma. None stands for any white space.
_DELIMITERS = (";", "\t", ",", None)
_MAX_HEADING_LINES = 1000


def read(path: Path) -> Cloud:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        top = list(islice(file, _MAX_HEADING_LINES))
        first, delimiter = _first_point(top)
        if first + 1 < len(top) and (header := _name_pandas_columns(top[first], top[first + 1])):
            top[first] = header
            first += 1
        columns = _columns(top[:first], _cells(top[first], delimiter), delimiter)
        table = _plain_table(path, first, delimiter, columns)
        return make_cloud(_load(chain(top[first:], file), first + 1, delimiter, columns) if table is None else table)


def _cells(line: str, delimiter: str | None) -> list[str]:
    try:
        cells = next(csv.reader([line if delimiter else " ".join(line.split())], delimiter=delimiter or " "))
    except csv.Error as error:
        raise VoxproofError(f"not a table: {error}") from error
    return [cell.strip() for cell in cells]


def _first_point(lines: list[str]) -> tuple[int, str | None]:
    """The first line that is not a title, a header or a comment, and its delimiter."""
    for position, line in enumerate(lines):
        if _COMMENT.match(line):
            continue
        # Two numbers at the start are a damaged point, not a title.
        for damaged in (False, True):
            for delimiter in _DELIMITERS:
                is_number = [bool(_NUMBER.fullmatch(cell)) for cell in _cells(line, delimiter)]
                if sum(is_number[:3]) == 2 if damaged else sum(is_number) >= 3:
                    return position, delimiter
    raise VoxproofError("no points: found no line of UTF-8 text with three numbers")


def _name_pandas_columns(line: str, following: str) -> str | None:
    """pandas heads unnamed columns 0, 1, 2. Above decimals, or beside an index column, that is not a point."""
    numbers = line.strip().removeprefix(",").split(",")
    if numbers == [str(column) for column in range(max(len(numbers), 3))] and (line[0] == "," or "." in following):
        return line.replace("0,1,2", "x,y,z", 1)
    return None


def _columns(heading: list[str], first_row: list[str], delimiter: str | None) -> list[int]:
    """The columns headed x, y and z, or without a header the first three."""
    width = max((column for column, cell in enumerate(first_row, 1) if cell), default=0)
    for line in reversed(heading):
        names = _cells(_UNIT.sub("", line.lstrip("#/ ")), delimiter)
        axes = [match[1].lower() if (match := _AXIS.fullmatch(name)) else None for name in names]
        if all(axis in axes for axis in "xyz"):
            if len(names) < width:
                raise VoxproofError(f"the header names {len(names)} columns, but the first point has {width}")
            return [axes.index(axis) for axis in "xyz"]
        if len(names) >= width > 3 and any(names[1:]) and not _COMMENT.match(line):
            raise VoxproofError(f"cannot tell which columns are the coordinates; head them x, y and z: {line[:60]!r}")
    return [0, 1, 2]


def _plain_table(path: Path, first: int, delimiter: str | None, columns: list[int]) -> np.ndarray | None:
    """The short way, for a body of nothing but numbers and delimiters, with every cell filled. Else None."""
    from voxproof.io.text import parse_rows

    content = path.read_bytes()
    heading = re.match(rb"(?:\xef\xbb\xbf)?(?:[^\r\n]*(?:\r\n?|\n)){%d}" % first, content)
    body, between = content[heading.end() if heading else 0 :], (delimiter or " ").encode()
    leftover = body.translate(None, b"0123456789+-.eE\r\n")
    if leftover.strip(between):
        return None
    try:
        rows = parse_rows(body.replace(between, b" ") if delimiter else body, 0)
    except VoxproofError:
        return None
    filled = not delimiter or len(leftover) == len(rows.values) - len(rows)
    return rows.columns(columns) if filled and len(rows) and rows.widths.min() > max(columns) else None


def _load(lines: Iterable[str], first_number: int, delimiter: str | None, columns: list[int]) -> np.ndarray:
    number, line = first_number, ""

    def cleaned() -> Iterator[str]:
        nonlocal number, line
        for number, line in enumerate(lines, first_number):  # noqa: B007 (the error below reads `number`)
            row = line.rstrip("\n")
            if not row.strip(" \t,;") or _COMMENT.match(row):
                continue
            if delimiter != ",":
                row = row.replace(",", ".")
            # Spreadsheets and pandas leave the cell of a missing value empty.
            if delimiter and delimiter * 2 in delimiter + row + delimiter:
                row = delimiter.join(cell or "nan" for cell in row.split(delimiter))
            yield row

    try:
        return np.loadtxt(cleaned(), delimiter=delimiter, usecols=columns, quotechar='"', comments=None, ndmin=2)
    except ValueError as error:
        raise VoxproofError(f"line {number}: expected numbers for x, y and z, not {line.strip()[:60]!r}") from error

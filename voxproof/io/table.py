"""Clouds as text tables (.xyz, .csv, .txt, .pts, .asc), as scanners, spreadsheets, R and pandas write them."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from voxproof import limits
from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Cloud
from voxproof.geometry.points import make_cloud
from voxproof.io import columns
from voxproof.io.text import WINDOWS_NAN, parse_rows

_MISSING = re.compile(rf"#?N/?A|null|none|[+-]?nan(?:\(\w*\))?|{WINDOWS_NAN}", re.IGNORECASE)
_NUMBER = re.compile(
    rf"[+\-−]?(?:(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+\-−]?\d+)?|inf|infinity)|{_MISSING.pattern}", re.IGNORECASE
)
_DECIMAL = re.compile(r"\W*\d[\d\s.,]*[.,]\d+\W*")
_SUMMARY_ROW = re.compile(r'[\s,;|"]*(?:(?:grand )?totals?|sum|mean|average)[:"]*[\s,;|]', re.IGNORECASE)
# A spreadsheet's error value, such as #DIV/0!, is a damaged point and not a comment.
_COMMENT = re.compile(r"\s*(?://|%|#(?![A-Z/0]+[!?]|N/A))")
_HEADER_START = re.compile(r"^[#/%\s]*(?:(?:columns?|fields?|format|header)(?:\s*[:=]\s*|\s+))?", re.IGNORECASE)
# In order of trust, since a comma may be a decimal comma. None stands for any white space.
_DELIMITERS = (";", "\t", "|", ",", None)
_MAX_HEADING_LINES = 1000
_NAME_THEM = "head the coordinates' columns x, y and z"


@dataclass(frozen=True)
class _Layout:
    """`first` is the number of lines above the first point. `header` is the line among them that names the columns."""

    first: int
    delimiter: str | None
    columns: list[int]
    header: str = ""
    units: str | None = None


def read(path: Path) -> Cloud:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        top = list(islice(file, _MAX_HEADING_LINES))
        layout = _layout(top)
        # Leica's .pts gives the number of points before each scan.
        has_counts = path.suffix.lower() == ".pts" and layout.first > 0 and _is_count(top[layout.first - 1])
        table = _plain_table(path, layout)
        if table is None:
            table = _load(chain(top[layout.first :], file), layout, has_counts)
    if has_counts:
        limits.check_held(int(top[layout.first - 1]), len(table), "points")
    cloud = make_cloud(table)
    columns.refuse_degrees(cloud.points)
    return replace(cloud, units=layout.units)


def _is_count(line: str) -> bool:
    return line.strip().isdecimal() and len(line) < 30


def _cells(line: str, delimiter: str | None) -> list[str]:
    try:
        text = line if delimiter else " ".join(line.split())
        cells = next(csv.reader([text], delimiter=delimiter or " ", skipinitialspace=True))
    except csv.Error as error:
        raise VoxproofError(f"not a table: {error}") from error
    return [cell.strip() for cell in cells]


def _kinds(cells: list[str]) -> str:
    """A letter for each cell: N for a number, w for a word, and a space for an empty one."""
    return "".join("N" if _NUMBER.fullmatch(cell) else "w" if cell else " " for cell in cells)


def _number(cell: str) -> float:
    """Spreadsheets and pandas leave the cell of a missing value empty, and R writes NA."""
    try:
        return float(cell)
    except ValueError:
        cell = cell.strip().strip('"')
        return math.nan if not cell or _MISSING.fullmatch(cell) else float(cell.replace(",", ".").replace("−", "-"))


def _layout(lines: list[str]) -> _Layout:
    if lines and lines[0].lower().startswith("ncols"):
        raise VoxproofError("holds a raster of heights, not points; export it as XYZ")
    first, delimiter = _first_point(lines)
    if first + 1 < len(lines) and (header := _name_pandas_columns(lines[first], lines[first + 1])):
        lines[first] = header
        first += 1
    layout = _Layout(first, delimiter, [0, 1, 2])
    return _by_header(lines, layout) or replace(layout, columns=_by_content(lines, layout))


def _first_point(lines: list[str]) -> tuple[int, str | None]:
    """The first line that is not a title, a header or a comment, and its delimiter."""
    for position, line in enumerate(lines):
        if _COMMENT.match(line):
            continue
        kinds = {each: _kinds(_cells(line, each)) for each in _DELIMITERS if (each or "") in line}
        # A title may hold a few numbers among its words. Two numbers at the start are a damaged point.
        for delimiter, cells_are in kinds.items():
            if "NNN" in cells_are or (delimiter and cells_are.count("N") >= 3):
                return position, delimiter
        for delimiter, cells_are in kinds.items():
            if cells_are.startswith("NN") or (delimiter and re.match(r"[Nw ]? *N *N(?: |$)|N[w ]N", cells_are)):
                return position, delimiter
    raise VoxproofError("no points: found no line of UTF-8 text with three numbers")


def _name_pandas_columns(line: str, following: str) -> str | None:
    """pandas heads unnamed columns 0, 1, 2. Above decimals, or beside an index column, that is not a point."""
    if match := re.fullmatch(r"([,;\t ]?)0([,;\t ])1\2(2(?:\2\d+)*)\s*", line):
        index, between, rest = match.groups()
        in_order = rest.split(between) == [str(column) for column in range(2, 3 + rest.count(between))]
        if in_order and (index.strip(" ") or (between != " " and "." in following)):
            return index + between.join("xyz") + rest[1:]
    return None


def _headings(line: str, delimiter: str | None) -> Iterator[list[str]]:
    """The ways to split a header, which as a comment need not use the points' delimiter."""
    line = columns.BRACKETED_UNIT.sub(r"(\1)", _HEADER_START.sub("", line) if _COMMENT.match(line) else line)
    for each in dict.fromkeys((delimiter, *_DELIMITERS)):
        yield _cells(line, each)


def _by_header(lines: list[str], layout: _Layout) -> _Layout | None:
    row = _cells(lines[layout.first], layout.delimiter)
    width = max((column for column, cell in enumerate(row, 1) if cell), default=0)
    for position in reversed(range(layout.first)):
        line = lines[position]
        for names in _headings(line, layout.delimiter):
            if (named := columns.named_columns(names)) is None:
                if columns.names_degrees(names) and (len(names) == len(row) or not _COMMENT.match(line)):
                    raise VoxproofError(columns.DEGREES)
                continue
            units = columns.stated_units([names[column] for column in named])
            below = next(_headings(lines[position + 1], layout.delimiter))
            if position + 1 < layout.first and len(below) > max(named):
                units = units or columns.stated_units([below[column] for column in named])
            # R names every column but that of its row names.
            if len(names) + 1 == width and (lines[layout.first].startswith('"') or _by_content(lines, layout)[0] == 1):
                named = [column + 1 for column in named]
            elif len(names) < width:
                raise VoxproofError(f"the header names {len(names)} columns, but the first point has {width}")
            elif len(names) > len(row) and (layout.delimiter is None or _COMMENT.match(line)) and max(named) > 2:
                continue  # A sentence, or names with spaces in them: its words are not the columns.
            return replace(layout, columns=named, header=line, units=units)
    for line in lines[: layout.first]:
        names = next(_headings(line, layout.delimiter))
        is_header = len(names) == len(row) and width > 3 and all(names[1:width]) and not _COMMENT.match(line)
        if is_header and _by_content(lines, layout)[0] != width - 3:
            raise VoxproofError(f"cannot tell which columns are the coordinates; {_NAME_THEM}: {line[:60]!r}")
    return None


def _by_content(lines: list[str], layout: _Layout) -> list[int]:
    """The first three columns that hold neither names nor the rows' numbers."""
    row = _cells(lines[layout.first], layout.delimiter)
    if _kinds(row).startswith("NNN") and _number(row[0]) % 1 > 0:
        return [0, 1, 2]
    rows = [_cells(line, layout.delimiter) for line in lines[layout.first :] if not _COMMENT.match(line)]
    # Go by most rows, since any one may have a gap or a fault.
    runs = Counter(run.span() for cells in rows if (run := re.search("N{3,}", _kinds(cells))))
    start, end = runs.most_common(1)[0][0] if runs else (0, 3)
    # A column with a decimal in it holds no names. If some of its cells are damaged, loading it will say so.
    if early := [column for cells in rows for column, cell in enumerate(cells[:start]) if _DECIMAL.fullmatch(cell)]:
        start = end = min(early)
    cut = [cells[start:end] for cells in rows if _kinds(cells[start:end]) == "N" * (end - start)]
    table = np.array([list(map(_number, cells)) for cells in cut])
    if end - start > 3:
        if columns.counts_rows(table[:, :4]):
            start += 1
        elif len(table) >= 10 and _leads_with_labels(table):
            raise VoxproofError(f"column {start + 1} holds only whole numbers, and may not be x; {_NAME_THEM}")
    elif end - start == 3 and len(table) >= 10 and max(map(len, rows)) > end and columns.counts_rows(table):
        # The third coordinate is then empty, or written as no number is, such as 1,056.0.
        raise VoxproofError(
            f"column {start + 1} seems to count the rows, but column {end + 1} does not hold plain numbers; "
            f"correct that, or {_NAME_THEM}"
        )
    return [start, start + 1, start + 2]


def _leads_with_labels(table: np.ndarray) -> bool:
    """Whether a label, or a pixel's row and column, seems to come before three coordinates."""
    has_fractions = (np.nan_to_num(table, posinf=0, neginf=0) % 1).any(axis=0).tolist()
    return has_fractions[:4] == [False, True, True, True] or has_fractions == [False, False, True, True, True]


def _plain_table(path: Path, layout: _Layout) -> np.ndarray | None:
    """The short way, for a body of nothing but numbers and delimiters, with every cell filled. Else None."""
    content, delimiter = path.read_bytes(), layout.delimiter
    heading = re.match(rb"(?:\xef\xbb\xbf)?(?:[^\r\n]*(?:\r\n?|\n)){%d}" % layout.first, content)
    body, between = content[heading.end() if heading else 0 :], (delimiter or " ").encode()
    leftover = body.translate(None, b"0123456789+-.eE\r\n")
    if leftover.strip(between):
        return None
    try:
        rows = parse_rows(body.replace(between, b" ") if delimiter else body, 0)
    except VoxproofError:
        return None
    filled = not delimiter or len(leftover) == len(rows.values) - len(rows)
    return rows.columns(layout.columns) if filled and len(rows) and rows.widths.min() > max(layout.columns) else None


def _load(lines: Iterable[str], layout: _Layout, has_counts: bool) -> np.ndarray:
    number, line = layout.first + 1, ""

    def points() -> Iterator[str]:
        nonlocal number, line
        for number, line in enumerate(lines, layout.first + 1):  # noqa: B007 (the error below reads `number`)
            is_heading = line == layout.header or _COMMENT.match(line) or (has_counts and _is_count(line))
            if line.strip(' \t,;|"\n\x1a') and not is_heading and not _SUMMARY_ROW.match(line):
                yield line

    try:
        return np.loadtxt(
            points(),
            delimiter=layout.delimiter,
            usecols=layout.columns,
            converters=_number,
            quotechar='"',
            comments=None,
            ndmin=2,
        )
    except ValueError as error:
        raise VoxproofError(f"line {number}: expected numbers for x, y and z, not {line.strip()[:60]!r}") from error

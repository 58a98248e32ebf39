"""List files: a table with a header, or a path and perhaps a label on each line."""

import csv
import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

from voxproof.errors import VoxproofError, errors_about
from voxproof.geometry.cloud import Hints
from voxproof.io.files import SUFFIXES
from voxproof.io.layout import SPLIT_FOLDERS, Entry, place, shared_folders
from voxproof.io.tree import normal_name
from voxproof.settings import require

type _Rows = Iterator[tuple[int, dict[str, str]]]
"""Each object's line number, and its cells by column. An empty cell is left out."""

# Each column's headings, without case, spaces or punctuation. Where a table has several, the earliest counts.
_HEADINGS = {
    "file": ("file", "path", "filepath", "relativepath", "filename", "files", "paths", "cloud", "mesh", "scan", "name"),
    "label": ("label", "class", "classname", "labelname", "category", "labels", "target", "classid", "labelid"),
    "split": ("split", "set", "subset", "partition", "phase"),
    "group": ("group", "groupid", "groups"),
    "units": ("units", "unit"),
    "up": ("up", "upaxis", "upvector"),
    "floor": ("floor", "floorheight", "floorz"),
}
_SPLITS = SPLIT_FOLDERS | {"training": "train", "testing": "test", "dev": "validation"}
_UNITS = {"met": "m", "centimet": "cm", "millimet": "mm", "inch": "in", "foot": "ft", "feet": "ft"}
_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-"}
_LINE = re.compile(
    rf"""["']?(?P<file>.+(?:{"|".join(map(re.escape, SUFFIXES))}))["']?(?:[\s,;]+"?(?P<label>[^",;\t]*?)"?)?[\s,;]*""",
    re.IGNORECASE,
)
_PLAIN_HEADER = re.compile(r"""["']?(?:path|file|file_?name|name)\b[^./\\]*""", re.IGNORECASE)
_MAX_TITLE_LINES = 30


def list_entries(list_file: Path, labelled: bool = True) -> list[Entry]:
    """The objects of a list file. Unless it is `labelled`, they need no class."""
    folder, entries = str(list_file.parent.resolve()), dict[str, Entry]()
    with errors_about(list_file):
        try:
            lines = list_file.read_text(encoding="utf-8-sig").splitlines(keepends=True)
        except UnicodeDecodeError as error:
            raise VoxproofError('a list file must be UTF-8 text; in Excel, save it as "CSV UTF-8"') from error
        require(not any("\0" in line for line in lines), "a list file must be UTF-8 text")
        for number, cells in _table_rows(lines) or _plain_rows(lines):
            with errors_about(f"line {number}"):
                entry = _entry(folder, cells)
                require(entry.file not in entries, f"{cells['file']!r} is listed twice")
            entries[entry.file] = entry
        require(entries, "lists no files")
        unlabelled = [file for file, entry in entries.items() if not entry.class_name]
        if labelled and 0 < len(unlabelled) < len(entries):
            raise VoxproofError(f"{unlabelled[0]!r} has no label, but other lines have")
        with errors_about("with no labels, the folders give the classes") if unlabelled else nullcontext():
            return place(list(entries.values()), len(shared_folders(list(entries))), labelled)


def _plain_rows(lines: list[str]) -> _Rows:
    first = True
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line.strip(",;") or line.startswith("#") or (first and _PLAIN_HEADER.fullmatch(line)):
            continue
        if not (match := _LINE.fullmatch(line)):
            raise VoxproofError(
                f"line {number}: expected a mesh or cloud's path and perhaps a label, not {line[:60]!r}; "
                "other columns need a header, such as file,label,split"
            )
        first = False
        yield number, {column: cell for column, cell in match.groupdict().items() if cell}


def _table_rows(lines: list[str]) -> _Rows | None:
    """The rows under the header, or None if the list has none. Titles may stand above it."""
    for start, line in enumerate(lines[:_MAX_TITLE_LINES]):
        if not line.startswith("#") and _LINE.fullmatch(line.strip()):
            break
        for separator in ",;\t| ":
            header = next(csv.reader([line[:10_000].strip("#\r\n ")], delimiter=separator, skipinitialspace=True), [])
            headings = [re.sub(r"\(.*\)|[\W_]", "", cell).casefold() for cell in header]
            columns = {
                column: headings.index(heading)
                for column, known in _HEADINGS.items()
                for heading in reversed(known)
                if heading in headings
            }
            # A comment or a title may mention files too.
            prose = (separator == " " or line.startswith("#")) and (len(columns) < len(header) or len(columns) < 2)
            # Typed without quotes under "path label", a path or a label may hold spaces.
            typed = columns == {"file": 0, "label": 1} and (line[0] == "#" or (separator == " " and line[0] != '"'))
            if "file" in columns and len(header) > 1 and not prose and not typed:
                with errors_about(f"line {start + 1}"):
                    _settle_columns(columns, headings, header)
                return _cells(lines, start + 1, separator, columns, len(header))
    return None


def _settle_columns(columns: dict[str, int], headings: list[str], header: list[str]) -> None:
    for position in columns.values():
        require(headings.count(headings[position]) == 1, f"two columns are headed {header[position]!r}")
    others = [position for position, heading in enumerate(headings) if heading and position not in columns.values()]
    if "label" not in columns and others:
        # With more columns, a class taken from the path could pass over the column that was meant.
        require(others == [1] and columns == {"file": 0}, f"no column is headed label, among {', '.join(header)}")
        columns["label"] = 1


def _cells(lines: list[str], start: int, separator: str, columns: dict[str, int], width: int) -> _Rows:
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    shift = None
    try:
        for row in reader:
            number, row = start + reader.line_num, [cell.strip() for cell in row]
            if not any(row) or lines[number - 1].startswith("#"):
                continue
            if shift is None:  # R writes a row's name first, and no heading for it.
                shift = len(row) == width + 1 and row[columns["file"] + 1].lower().endswith(SUFFIXES)
            require(
                not any(row[width + shift :]),
                f"line {number}: has more cells than the header; put quotes around a cell that holds {separator!r}",
            )
            cells = {column: row[at + shift] for column, at in columns.items() if at + shift < len(row)}
            if "floor" in cells and separator == ";":
                cells["floor"] = cells["floor"].replace(",", ".")
            yield number, {column: cell for column, cell in cells.items() if not _is_missing(column, cell)}
    except csv.Error as error:
        raise VoxproofError(f"line {start + reader.line_num}: {error}") from None


def _is_missing(column: str, cell: str) -> bool:
    """A class may be called "none"."""
    return cell in ("", "NA", "#N/A") if column == "label" else cell.lower() in _MISSING


def _entry(folder: str, cells: dict[str, str]) -> Entry:
    listed = cells.get("file", "")
    require(listed.lower().endswith(SUFFIXES), f"expected a mesh or cloud's path, not {listed!r}")
    if (file := _locate(folder, listed)) is None:
        raise VoxproofError(f"there is no file {listed!r}; paths start at the list's folder")
    split = cells.get("split", "").lower()
    require(not split or split in _SPLITS, f"the split must be train, val or test, not {split!r}")
    # pandas writes whole numbers as 3.0 in a column that has a gap.
    label, group = (re.sub(r"^(\d+)\.0$", r"\1", normal_name(cells.get(column, ""))) for column in ("label", "group"))
    return Entry(file, label, _SPLITS.get(split), _hints(cells), group or None)


def _hints(cells: dict[str, str]) -> Hints:
    units, up, floor = (
        cells[column].lower().replace("\N{MINUS SIGN}", "-") if column in cells else None
        for column in ("units", "up", "floor")
    )
    if units:
        units = _UNITS.get(re.sub(r"(?:re|er)s?$|es$", "", units), units)
    return Hints(units=units, up=up, floor=_number(floor) if floor else None)


def _number(cell: str) -> float:
    try:
        # 1,202 could be a thousand times more or less. No other comma leaves a doubt.
        return float(cell if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell) else cell.replace(",", "."))
    except ValueError:
        raise VoxproofError(f"the floor must be a number such as -1.25, not {cell!r}") from None


def _locate(folder: str, listed: str) -> str | None:
    """The listed path from `folder` as the disk spells it, though the list was made on Windows or macOS."""
    file = os.path.normpath(listed.replace("\\", "/"))
    if file.startswith("/"):
        file = os.path.relpath(file, folder)
    for spelling in (file, normal_name(file), unicodedata.normalize("NFD", file)):
        if os.path.isfile(f"{folder}/{spelling}"):  # noqa: PTH113 (a Path for each line is slow)
            return spelling
    return None

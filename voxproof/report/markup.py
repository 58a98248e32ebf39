"""A table, and its four written forms. Text in a cell stays text in each."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from voxproof.io.spreadsheet import as_text

Cell = str | int | float | None
"""A float is shown to three places, and None as nothing."""

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
# An underscore within a word is no emphasis, and brackets alone are no link.
_MARKDOWN = re.compile(r"[\\`*<>|&$~]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[]")
_LATEX = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        # At the start of a row, these would be options of the line break before it.
        **{sign: f"{{{sign}}}" for sign in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "σ": r"$\sigma$",
    }
)


def printable(text: str) -> str:
    """With line breaks, terminal escapes and undecodable bytes spelt out."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def shown(cell: Cell) -> str:
    return "" if cell is None else f"{cell:z.3f}" if isinstance(cell, float) else printable(str(cell))


def span(interval: tuple[float, float]) -> str:
    return f"[{shown(interval[0])}, {shown(interval[1])}]"


def _markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", text)


def _csv(cell: Cell) -> str:
    return as_text(shown(cell)) if isinstance(cell, str) else shown(cell)


@dataclass(frozen=True)
class Table:
    """`note` goes under the table, except in CSV."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""

    @property
    def numeric(self) -> list[bool]:
        """Which columns are aligned to the right."""
        return [any(isinstance(row[column], int | float) for row in self.rows) for column in range(len(self.header))]

    @property
    def lines(self) -> list[list[str]]:
        """The header and the rows, as they are shown."""
        return [[shown(cell) for cell in row] for row in (self.header, *self.rows)]

    def to_text(self) -> str:
        widths = [max(map(cell_len, column)) for column in zip(*self.lines, strict=True)]
        lines = []
        for line in self.lines:
            gaps = [" " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True)]
            cells = zip(line, gaps, self.numeric, strict=True)
            lines.append("  ".join(gap + text if right else text + gap for text, gap, right in cells).rstrip())
        return "\n".join(lines + [printable(self.note)] * bool(self.note)) + "\n"

    def to_markdown(self) -> str:
        header, *rows = (f"| {' | '.join(map(_markdown, line))} |" for line in self.lines)
        rule = f"|{'|'.join('--:' if right else '---' for right in self.numeric)}|"
        return "\n".join([header, rule, *rows, *["", _markdown(printable(self.note))] * bool(self.note)]) + "\n"

    def to_csv(self) -> str:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(map(_csv, row) for row in (self.header, *self.rows))
        return text.getvalue()

    def to_latex(self) -> str:
        """A `tabular` that needs no package."""
        header, *rows = (" & ".join(text.translate(_LATEX) for text in line) + r" \\" for line in self.lines)
        columns = "".join("r" if right else "l" for right in self.numeric)
        lines = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"]
        return "\n".join(lines + ["", printable(self.note).translate(_LATEX)] * bool(self.note)) + "\n"

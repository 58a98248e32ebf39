"""A table, and its four written forms. Text in a cell stays text in each."""

import csv
import io
import re
import statistics
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from rich.cells import cell_len

from voxproof.io.spreadsheet import as_text


class Spread(NamedTuple):
    """A mean, and the standard deviation over seeds where there are several. A `best` one is set in bold."""

    mean: float
    deviation: float | None = None
    best: bool = False
    signed: bool = False

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        return cls(statistics.fmean(values), statistics.stdev(values) if len(values) > 1 else None)

    def __str__(self) -> str:
        mean = f"{self.mean:+z.3f}" if self.signed else f"{self.mean:z.3f}"
        return mean if self.deviation is None else f"{mean} ± {self.deviation:.3f}"


Cell = str | int | float | Spread | None
"""A float is shown to three places, and None as nothing."""

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
# An underscore within a word is no emphasis, and brackets alone are no link.
_MARKDOWN = re.compile(r"[\\`*<>|&$~]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[]")
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?", re.ASCII)
_FIGURES = re.compile(r"-?\d\.\d+|\[-?\d\.\d+, -?\d\.\d+\]")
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
        # pdfLaTeX has these only as mathematics.
        **{sign: rf"$\{unicodedata.name(sign).split()[-1].lower()}$" for sign in "αβγδεζηθικμνξπρστυφχψω"},
        **{sign: rf"$\{unicodedata.name(sign).split()[-1].title()}$" for sign in "ΓΔΘΞΠΣΦΨΩ"},
        **{"λ": r"$\lambda$", "Λ": r"$\Lambda$", "±": r"$\pm$", "−": "$-$", "≤": r"$\le$", "≥": r"$\ge$"},
    }
)


def printable(text: str) -> str:
    """With line breaks, terminal escapes and undecodable bytes spelt out."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def literal(text: str) -> str:
    """Text that Matplotlib will not read as mathematics."""
    return printable(text).replace("$", r"\$")


def shown(cell: Cell) -> str:
    return "" if cell is None else f"{cell:z.3f}" if isinstance(cell, float) else printable(str(cell))


def span(interval: tuple[float, float]) -> str:
    return f"[{shown(interval[0])}, {shown(interval[1])}]"


def _markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", text)


def _csv(cell: Cell, places: int) -> str:
    if isinstance(cell, str) and not _NUMBER.fullmatch(cell):
        return as_text(shown(cell))
    return f"{cell:z.{places}f}" if isinstance(cell, float) else shown(cell)


def _latex(cell: Cell, minus: bool) -> str:
    if not isinstance(cell, Spread):
        text = shown(cell).translate(_LATEX)
        # A true minus sign, in numbers and their intervals.
        return text.replace("-", "$-$") if minus and _FIGURES.fullmatch(shown(cell)) else text
    mean, _, deviation = str(cell).partition(" ± ")
    return (rf"$\mathbf{{{mean}}}" if cell.best else f"${mean}") + (rf"_{{\pm {deviation}}}$" if deviation else "$")


@dataclass(frozen=True)
class Table:
    """`note` goes under the table, except in CSV."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""

    @property
    def numeric(self) -> list[bool]:
        """Which columns are aligned to the right."""
        columns = range(len(self.header))
        return [any(isinstance(row[column], int | float | Spread) for row in self.rows) for column in columns]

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

    def to_csv(self, places: int = 3) -> str:
        text, rows = io.StringIO(), (self.header, *self.rows)
        csv.writer(text, lineterminator="\n").writerows([_csv(cell, places) for cell in row] for row in rows)
        return text.getvalue()

    def to_latex(self, booktabs: bool = False) -> str:
        """A `tabular`. It needs no package, unless it is to have the rules of `booktabs`."""
        cells = ([_latex(cell, booktabs) for cell in row] for row in (self.header, *self.rows))
        header, *rows = (" & ".join(row) + r" \\" for row in cells)
        columns = "".join("r" if right else "l" for right in self.numeric)
        columns = f"@{{}}{columns}@{{}}" if booktabs else columns
        top, middle, bottom = (r"\toprule", r"\midrule", r"\bottomrule") if booktabs else [r"\hline"] * 3
        lines = [rf"\begin{{tabular}}{{{columns}}}", top, header, middle, *rows, bottom, r"\end{tabular}"]
        return "\n".join(lines + ["", printable(self.note).translate(_LATEX)] * bool(self.note)) + "\n"


def page_templates() -> Any:
    """The Jinja environment of the HTML pages, in which users' names stay text."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    return Environment(
        loader=PackageLoader("voxproof.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )

"""What the experiments of both papers have in common."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from voxproof.errors import errors_about
from voxproof.io.atomic import write_text
from voxproof.report.figures import save_figure
from voxproof.report.markup import Table

NOT_RUN = "not run"
SCHEDULE_NAMES = ("paper", "cpu-full", "cpu", "tiny")


@dataclass(frozen=True)
class Experiment:
    """`nets` are the recipes that it trains, and `outputs` the names of its tables and figures."""

    summary: str
    nets: Sequence[str]
    outputs: Sequence[str]


@dataclass(frozen=True)
class Request:
    """The arguments of `run_experiment`."""

    data: Path
    out: Path
    schedule: str
    iterations: int | None
    engine: str | None
    precision: str
    cluster: str | None
    units: str | None
    scans: Path | None
    cad: Path | None = None
    other: Path | None = None
    extra: Path | None = None


def write_outputs(tables: Mapping[str, Table], figures: Mapping[str, Figure], out: Path) -> list[Path]:
    written = []
    for name, table in tables.items():
        for suffix, text in {"md": table.to_markdown(), "csv": table.to_csv(), "tex": table.to_latex()}.items():
            written.append(out / f"{name}.{suffix}")
            with errors_about(written[-1]):
                write_text(written[-1], text)
    for name, figure in figures.items():
        written.append(out / f"{name}.png")
        save_figure(figure, written[-1])
    return written

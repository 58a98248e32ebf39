"""One HTML page about one or more models, with everything in the one file."""

import base64
import io
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.image import imsave

from voxproof import __version__
from voxproof.errors import errors_about
from voxproof.feed.data import Location, as_paths, in_memory
from voxproof.feed.settings import SPLITS, Sources
from voxproof.geometry.cloud import Hints
from voxproof.geometry.up import Up
from voxproof.io.atomic import require_replaceable, write_text
from voxproof.progress import log
from voxproof.report import comparing
from voxproof.report.choosing import Request
from voxproof.report.curves import learning_of, robustness_of
from voxproof.report.entries import Entry, open_entries
from voxproof.report.figures import colour
from voxproof.report.markup import page_templates, printable
from voxproof.report.objects import mistakes
from voxproof.report.paper import COLUMN_INCHES, own_files, write_paper
from voxproof.report.pooling import Variant, pool
from voxproof.report.render import Picture
from voxproof.report.saving import figure_bytes
from voxproof.report.tables import class_table, confusion_table, robustness_table
from voxproof.settings import require, require_choice

# Pages of release 0.2.0 have these too.
_MARKS = ("<title>voxproof: ", "<h1>voxproof report</h1>")
_MOST_OPEN_LINES = 16


def _png(picture: Picture) -> str:
    content = io.BytesIO()
    imsave(content, picture, format="png", pil_kwargs={"compress_level": 3})
    return "data:image/png;base64," + base64.b64encode(content.getvalue()).decode()


def _svg(figure: Figure | None) -> str:
    if figure is None:
        return ""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser sets the text, in fonts that have it.
        return "data:image/svg+xml;base64," + base64.b64encode(figure_bytes(figure, "svg", outlines=False)).decode()


def _status(entry: Entry) -> str:
    """How far an unfinished run has come, and what else the reader should know of a model's results."""
    if not (record := entry.record) or record.done == record.iterations:
        return entry.note
    doing = "It is training" if entry.live else "It has stopped"
    return f"{doing}, with {record.done:,} of {record.iterations:,} iterations saved. {entry.note}".strip()


def _section(variant: Variant, number: int) -> dict[str, Any]:
    """The clean objects' details are those of the first seed."""
    first = variant.members[0]
    section = {"variant": variant, "colour": colour(number), "first": first, "evaluation": first.evaluation}
    if first.evaluation and variant.pooled:
        section |= {
            "clean": variant.pooled.rows[0],
            "accuracy": variant.spread(lambda each: each.accuracy),
            "robustness": robustness_table(variant.pooled),
            "recalls": comparing.recall_table(variant),
            "confusion": confusion_table(first.evaluation),
            "classes": class_table(first.evaluation),
            "mistakes": mistakes(first.evaluation, first.items),
        }
    return section


def _page(variants: Sequence[Variant], notes: Sequence[str]) -> str:
    environment = page_templates()
    environment.filters["png"] = _png
    scored = [variant for variant in variants if variant.evaluations]
    levels, compared = comparing.by_level(scored), len(scored) > 1 or any(len(each.members) > 1 for each in scored)
    # Many levels are summed up by kind, and the whole tables are folded away.
    views = [levels] if len(levels) <= _MOST_OPEN_LINES else [comparing.by_kind(scored), levels]
    tables = [(comparing.accuracy_table(scored, each), comparing.difference_table(scored, each)) for each in views]
    differing, shared = comparing.settings_tables(variants)
    return environment.get_template("page.html").render(
        version=__version__,
        most_open_lines=_MOST_OPEN_LINES,
        models=[_section(variant, number) for number, variant in enumerate(variants)],
        notes=notes,
        pooled=any(len(variant.members) > 1 for variant in variants),
        overview=comparing.overview_table(variants),
        differing=differing,
        shared=shared,
        baseline=scored[0].name if scored else "",
        comparisons=tables if compared else [],
        robustness=_svg(robustness_of(variants)),
        learning=_svg(learning_of(variants)),
    )


def write_report(
    runs: Location | Sequence[Location],
    out: Location,
    *,
    data: Location | Sequence[Location] | None = None,
    other: Location | Sequence[Location] = (),
    split: str | None = None,
    units: str | None = None,
    up: Up | None = None,
    floor: float | None = None,
    net: Location | None = None,
    classes: Sequence[str] | None = None,
    trust_code: bool = False,
    names: Sequence[str] = (),
    paper: Location | None = None,
    paper_width: float = COLUMN_INCHES,
) -> None:
    """Write a page about models. Runs that differ only in their seed are pooled, and all are compared with the first.

    A stored evaluation is shown only if it is of the model's weights and of the data as it is now. Otherwise the model
    is evaluated first. A run that is still training is evaluated only if `data` is given.

    Args:
        runs: Run folders, exports, shipped models' names, `.caffemodel` files, or files of `Evaluation.save`.
        out: The page. It replaces only an earlier report.
        data: One data set or several to show results on. By default, what a run was last evaluated on, or else what
            the model was trained on. For a saved evaluation it only says where to look for pictures.
        other: Objects that are none of the classes.
        split: "test", "validation", "train" or "all". By default the test split, or that of a stored evaluation.
        units: The objects' units. With `up` and `floor`, it is as in `evaluate`.
        up: Their up direction.
        floor: The floor's height along it.
        net: The prototxt of the `.caffemodel` files.
        classes: Their classes, if their training data is not at hand.
        trust_code: Let a model run the copy that it keeps of its author's encoding.
        names: What to call the models: one for each of `runs`, or for each that is left after pooling.
        paper: A folder for LaTeX tables, CSV files, and PDF and SVG figures.
        paper_width: The width of those figures, in inches.

    Example:
        `write_report(["runs/narrow", "runs/wide", "robust"], "report.html", data="clouds", paper="paper")`
    """
    paths = [Path(runs)] if isinstance(runs, str | os.PathLike) else list(map(Path, runs))
    target, names = Path(out), [names] if isinstance(names, str) else names
    require(paths, "give at least one model or evaluation file")
    require(target.suffix.lower() in (".html", ".htm"), f"{target}: the page's name must end in .html")
    require(not in_memory(data), "a report takes data on disk: give it the saved result of evaluating your arrays")
    require(2 <= paper_width <= 20, f"the figures' width must be from 2 to 20 inches, not {paper_width:g}")
    require_choice("the split", split or "test", SPLITS)
    for mark in _MARKS:
        require_replaceable(target, mark)
    if paper is not None:
        own_files(Path(paper))
    sources = Sources(as_paths(data), as_paths(other), hints=Hints(units=units, up=up, floor=floor))
    for path in sources.paths + sources.others:
        require(Path(path).exists(), f"{path}: no such file or folder")
    request = Request(sources, split, Path(net) if net else None, classes, trust_code)
    variants = pool(open_entries(paths, request), names)
    notes = [f"{entry.name}: {status}" for each in variants for entry in each.members if (status := _status(entry))]
    notes += comparing.cautions(variants)
    for note in notes:
        log.info("%s", printable(note))
    page = _page(variants, notes)
    with errors_about(target):
        write_text(target, page)
    if paper is not None:
        write_paper(variants, Path(paper), paper_width)

"""Tables and figures for a paper, in one folder."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import msgspec

from voxproof.errors import errors_about
from voxproof.io.atomic import write_bytes, write_text
from voxproof.io.stored import checksum, read_stored
from voxproof.report import comparing
from voxproof.report.curves import learning_of, robustness_of, summary_of
from voxproof.report.pooling import Variant
from voxproof.report.saving import figure_bytes, svg_with_font
from voxproof.settings import Settings, require

FORMAT = 1
COLUMN_INCHES = 3.3
_MANIFEST = ".voxproof-paper.json"
_FILES = (
    *(f"{name}.tex" for name in ("accuracy", "levels", "differences", "models")),
    *(f"{name}.csv" for name in ("results", "classes", "settings")),
    *(f"{name}.{kind}" for name in ("robustness", "summary", "learning") for kind in ("pdf", "svg")),
)


class _Manifest(Settings, frozen=True):
    """The hashes of the files that a report wrote, by their names. A CSV file has no other place for a mark."""

    format: int
    files: dict[str, list[str]] = msgspec.field(default_factory=dict)


def own_files(folder: Path) -> dict[str, str]:
    """The hashes of an earlier report's files. Any other file of one of our names is refused, as is an edited one."""
    require(folder.is_dir() or not folder.exists(), f"{folder} is not a folder: choose another --paper")
    known = read_stored(_Manifest, folder / _MANIFEST, FORMAT).files if (folder / _MANIFEST).exists() else {}
    found = {name: checksum(folder / name) for name in _FILES if (folder / name).exists()}
    for name, content in found.items():
        remedy = "move it, or choose another --paper"
        require(content in known.get(name, ()), f"{folder / name} is not a report's, or has been edited: {remedy}")
    return found


def _contents(variants: Sequence[Variant], width: float) -> dict[str, bytes]:
    scored = [variant for variant in variants if variant.evaluations]
    require(scored, "--paper needs a model that has been evaluated: pass --data")
    kinds = comparing.by_kind(scored)
    tables = {
        "accuracy": comparing.accuracy_table(scored, kinds, summaries=True),
        "levels": comparing.accuracy_table(scored, comparing.by_level(scored)),
        "differences": comparing.difference_table(scored, kinds),
        "models": comparing.overview_table(variants),
    }
    files = {f"{name}.tex": table.to_latex(booktabs=True).encode() for name, table in tables.items() if table}
    files["results.csv"] = comparing.long_table(scored, per_class=False).to_csv(places=5).encode()
    files["classes.csv"] = comparing.long_table(scored, per_class=True).to_csv(places=5).encode()
    if (differing := comparing.settings_tables(variants)[0]).rows:
        files["settings.csv"] = differing.to_csv().encode()
    for name, draw in (("robustness", robustness_of), ("summary", summary_of), ("learning", learning_of)):
        if figure := draw(variants, width):
            files[f"{name}.pdf"] = figure_bytes(figure, "pdf")
            figure.set_layout_engine("none")  # It has been laid out.
            files[f"{name}.svg"] = svg_with_font(figure)
    return files


def write_paper(variants: Sequence[Variant], folder: Path, width: float = COLUMN_INCHES) -> None:
    """Write the files, with figures `width` inches wide, and remove those of an earlier report that do not apply."""
    files, earlier = _contents(variants, width), own_files(folder)
    hashes = {name: [hashlib.sha256(content).hexdigest()] for name, content in files.items()}
    for name, content in earlier.items():
        hashes.setdefault(name, []).append(content)
    with errors_about(folder):
        # The old hashes and the new ones come first, so that an interrupted report can be run again.
        write_text(folder / _MANIFEST, _Manifest(format=FORMAT, files=hashes).to_json(indent=1) + "\n")
        for name, data in files.items():
            write_bytes(folder / name, data)
        for name in earlier.keys() - files.keys():
            (folder / name).unlink()

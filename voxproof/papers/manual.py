"""Regenerating the manual's tables and figures from the result files.

In a checkout's root: `python -m voxproof.papers.manual`.
"""

import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from voxproof.errors import VoxproofError
from voxproof.io.atomic import write_text
from voxproof.papers import beyond
from voxproof.papers.fusion import measured as fusion_measured
from voxproof.papers.fusion import outputs as fusion
from voxproof.papers.headline import headline
from voxproof.papers.occlusion import outputs as occlusion
from voxproof.papers.occlusion.measured import Measured
from voxproof.papers.real import measured as real
from voxproof.papers.trials import by_recipe, load_results
from voxproof.report.figures import save_figure
from voxproof.report.markup import Table
from voxproof.settings import require, require_choice

RESULTS = Path("experiments/results")
_BLOCK = re.compile(r"(<!-- table: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
_SCAN_TABLES = ("figure5", "table1", "table4")
type Tables = dict[str, Callable[[], Table]]


def outputs(folder: Path) -> tuple[Tables, dict[str, Callable[[], Figure]]]:
    """What can be made of the results in `folder`, by name."""
    first, second = Measured.load(folder), fusion_measured.Measured.load(folder / "fusion")
    ours, modelnet40 = by_recipe(load_results(folder / "beyond")), folder / "fusion-modelnet40"
    tables: Tables = {"fusion-volume-modelnet40": lambda: fusion.volume(fusion_measured.Measured.load(modelnet40))}
    tables |= {name: partial(make, first) for name, make in occlusion.TABLES.items()}
    tables |= {name: partial(make, second) for name, make in fusion.TABLES.items()}
    tables |= {name: partial(make, ours) for name, make in beyond.TABLES.items()}
    on_real, to_real = (fusion_measured.Measured.load(folder / name) for name in ("fusion-real", "fusion-real-scans"))
    tables["fusion-real-controls"] = partial(fusion.controls, on_real)
    tables |= {f"fusion-real-{name}": partial(fusion.TABLES[f"fusion-{name}"], to_real) for name in _SCAN_TABLES}
    tables["gap"] = lambda: occlusion.TABLES["gap"](Measured.load(folder / "cpu-full"))
    scans = real.load(folder / "real-scans")
    tables |= {name: partial(make, scans) for name, make in real.TABLES.items()}
    figures: dict[str, Callable[[], Figure]] = {name: partial(draw, first) for name, draw in occlusion.FIGURES.items()}
    figures["headline"] = partial(headline, first, ours.get("robust"))
    return tables, figures | {name: partial(draw, second) for name, draw in fusion.FIGURES.items()}


def with_tables(text: str, tables: Tables) -> str:
    """A page with each table written anew between its `<!-- table: NAME -->` and `<!-- end -->`."""

    def block(match: re.Match[str]) -> str:
        require_choice("a table's name", match[2], tables)
        return f"{match[1]}\n{tables[match[2]]().to_markdown()}\n{match[3]}"

    return _BLOCK.sub(block, text)


def pages(root: Path) -> list[Path]:
    """Those that have a generated table."""
    return [
        page
        for page in sorted([*root.glob("*.md"), *root.glob("docs/*.md"), *root.glob("voxproof/models/*/*.md")])
        if _BLOCK.search(page.read_text("utf-8"))
    ]


def regenerate(root: Path) -> None:
    require(
        (root / "experiments").is_dir(), f"{root.absolute()} has no experiments folder: run this in a checkout's root"
    )
    tables, figures = outputs(root / RESULTS)
    for page in pages(root):
        write_text(page, with_tables(page.read_text("utf-8"), tables))
    for name, draw in figures.items():
        save_figure(draw(), root / "docs" / "generated" / f"{name}.png")


if __name__ == "__main__":
    try:
        regenerate(Path())
    except VoxproofError as error:
        sys.exit(str(error))

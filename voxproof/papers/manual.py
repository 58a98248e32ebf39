"""Regenerating the manual's tables and figures from the result files.

In a checkout's root: `python -m voxproof.papers.manual`.
"""

import re
import sys
from pathlib import Path

from voxproof.errors import VoxproofError
from voxproof.io.atomic import write_text
from voxproof.papers.measured import Measured
from voxproof.papers.outputs import FIGURES, TABLES
from voxproof.report.figures import save_figure
from voxproof.settings import require, require_choice

RESULTS = Path("experiments/results")
_BLOCK = re.compile(r"(<!-- table: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def with_tables(text: str, measured: Measured) -> str:
    """A page with each table written anew between its `<!-- table: NAME -->` and `<!-- end -->`."""

    def block(match: re.Match[str]) -> str:
        require_choice("a table's name", match[2], TABLES)
        return f"{match[1]}\n{TABLES[match[2]](measured).to_markdown()}\n{match[3]}"

    return _BLOCK.sub(block, text)


def pages(root: Path) -> list[Path]:
    """Those that have a generated table."""
    return [
        page for page in sorted([*root.glob("*.md"), *root.glob("docs/*.md")]) if _BLOCK.search(page.read_text("utf-8"))
    ]


def regenerate(root: Path) -> None:
    require(
        (root / "experiments").is_dir(), f"{root.absolute()} has no experiments folder: run this in a checkout's root"
    )
    measured = Measured.load(root / RESULTS)
    for page in pages(root):
        write_text(page, with_tables(page.read_text("utf-8"), measured))
    for name, draw in FIGURES.items():
        save_figure(draw(measured), root / "docs" / "generated" / f"{name}.png")


if __name__ == "__main__":
    try:
        regenerate(Path())
    except VoxproofError as error:
        sys.exit(str(error))

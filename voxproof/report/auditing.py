"""`audit`, and what it writes: a ranked table, and a page of pictures."""

import base64
import hashlib
import io
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from voxproof import __version__
from voxproof.errors import errors_about
from voxproof.feed.data import Corpus, Data, as_paths
from voxproof.feed.settings import Sources
from voxproof.geometry.cloud import Hints
from voxproof.geometry.up import Up
from voxproof.io.atomic import require_replaceable, write_text
from voxproof.io.stored import checksum
from voxproof.parallel import run_jobs
from voxproof.progress import track
from voxproof.report.markup import Cell, Table, page_templates, printable
from voxproof.scan.loading import load_cloud
from voxproof.settings import require
from voxproof.study.audit import Audit, Verdict, gather, judge

TABLE, PAGE = "audit.csv", "audit.html"
_MARK = '<meta name="generator" content="voxproof audit">'
_PICTURED, _TYPICAL, _MOST_CLASSES_PICTURED = 100, 3, 40


def notes(result: Audit) -> list[str]:
    """What a reader of the accuracy must know."""
    alone = [each.label for each in result.objects if not each.checked]
    said = {
        f"The accuracy leaves out {len(alone):,} of the objects, whose class has no other object to learn from "
        f"outside their group and copies: {', '.join(sorted(set(alone)))}.": alone,
        f"The shipped model was trained on {result.seen:,} of the objects, so only features that need no training "
        "were used.": result.seen,
        f"{result.uniform:,} of the objects are near copies of much of their class, and were learned from each other. "
        "The accuracy holds only for objects that are as alike.": result.uniform,
        f"{len(result.unreadable):,} of the objects could not be used, and were left out.": result.unreadable,
    }
    return [printable(note) for note, applies in said.items() if applies]


def ranking(verdicts: Sequence[Verdict]) -> Table:
    rows = [(each.file, each.label, each.suggested, each.doubt) for each in verdicts]
    return Table(("file", "label", "suggested", "doubt"), rows)


def _class_table(result: Audit) -> Table:
    rows: list[tuple[Cell, ...]] = []
    for name in sorted({each.label for each in result.objects}):
        own = [each for each in result.objects if each.label == name]
        agreed = sum(each.suggested == name for each in own) / len(own) if own[0].checked else None
        others = Counter(each.suggested for each in own if each.suggested != name).most_common(2)
        rows.append((name, len(own), agreed, ", ".join(f"{other} ({count})" for other, count in others)))
    return Table(("class", "objects", "accuracy", "most often taken for"), rows)


def _picture(verdict: Verdict) -> str:
    """The object from two sides, as a data address. A single view is hard to make out from some."""
    from PIL import Image

    from voxproof.report.render import View, draw_cloud

    points, content = load_cloud(verdict.item).points, io.BytesIO()
    views = [draw_cloud(points, View(side=150, azimuth=azimuth)) for azimuth in (-114, -34)]
    Image.fromarray(np.hstack(views)).save(content, "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(content.getvalue()).decode()


def _page(result: Audit, title: str, table_hash: str) -> str:
    suspects, typical = result.suspects[:_PICTURED], {}
    named = [name for each in suspects for name in (each.label, each.suggested)]
    for name in sorted(list(dict.fromkeys(named))[:_MOST_CLASSES_PICTURED]):
        typical[name] = [x for x in reversed(result.objects) if x.label == x.suggested == name][:_TYPICAL]
    pictured = suspects + [each for examples in typical.values() for each in examples]
    pictures = track(run_jobs(_picture, pictured), "Drawing", len(pictured), "objects")
    template = page_templates().get_template("audit.html")
    return template.render(
        title=title,
        result=result,
        notes=notes(result),
        suspects=suspects,
        typical={name: examples for name, examples in typical.items() if examples},
        pictures={each.file: picture for each, picture in zip(pictured, pictures, strict=True)},
        classes=_class_table(result),
        table_hash=table_hash,
        version=__version__,
    )


def _require_ours(out: Path) -> None:
    """The page holds its table's hash, so that a table in which someone has made notes is kept too."""
    table, page = out / TABLE, out / PAGE
    require(all(each.is_dir() or not each.exists() for each in (out, *out.parents)), f"{out} cannot be a folder")
    require_replaceable(page, _MARK)
    ours = not table.exists() or (page.exists() and checksum(table).encode() in page.read_bytes())
    require(ours, f"{table} exists, and has been edited or was made by something else; choose another --out")


def _write(result: Audit, title: str, out: Path) -> None:
    table = ranking(result.objects).to_csv()
    page = _page(result, title, hashlib.sha256(table.encode()).hexdigest())
    _require_ours(out)
    with errors_about(out):
        # In this order, a kill at any moment leaves no table that the page does not vouch for.
        (out / TABLE).unlink(missing_ok=True)
        write_text(out / PAGE, page)
        write_text(out / TABLE, table)


def audit(
    data: Data,
    out: str | os.PathLike[str] | None = None,
    *,
    units: str | None = None,
    up: Up | None = None,
    floor: float | None = None,
    seed: int = 0,
) -> Audit:
    """Rank a data set's labels by how likely they are to be wrong, and measure its cross-validated accuracy.

    All the splits count. Each object is judged by a quick classifier that has met neither it, its copies nor its
    group. It needs neither PyTorch nor Caffe, and changes nothing in the data (docs/audit.md).

    Args:
        data: A folder or a list file, several of those, or a pair of clouds and their labels.
        out: A folder for `audit.csv` and `audit.html`. Only an earlier audit's files are replaced.
        units: Those of all the files, whatever they or their list say. Real sizes help.
        up: The same, for the direction against gravity.
        floor: The same, for the floor's height along `up`.
        seed: Deals the folds.

    Example:
        ```
        result = audit("scans", "scans-audit", units="m")
        print(result.accuracy, result.ci95, result.objects[0].file)
        ```
    """
    if out is not None:
        _require_ours(Path(out))
    sources = Sources(as_paths(data), hints=Hints(units=units, up=up, floor=floor))
    # By name, so that the result does not depend on the splits.
    evidence = gather(sorted(Corpus.open(sources, given=data).split("all"), key=lambda item: (item.key, item.path)))
    result = judge(evidence, [item.class_name for item in evidence.items], seed)
    if out is not None:
        _write(result, str(sources), Path(out))
    return result

"""One HTML page about one or more models, with everything in the one file."""

import base64
import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.image import imsave

from voxproof import __version__
from voxproof.errors import VoxproofError, errors_about
from voxproof.io.atomic import write_text
from voxproof.report.figures import colour, distinct, figure_bytes, learning_figure, robustness_figure
from voxproof.report.markup import Cell, Table, printable
from voxproof.report.render import View
from voxproof.report.show import drawing_of
from voxproof.report.tables import class_table, comparison_table, confusion_table, robustness_table, worst_mistakes
from voxproof.runs.models import find_model
from voxproof.runs.run import Record, Run
from voxproof.settings import require
from voxproof.study.evaluation import evaluate, stored_evaluations
from voxproof.study.results import Evaluation

MISTAKES = 12
_THUMBNAIL = View(side=240)


@dataclass(frozen=True)
class Mistake:
    """`picture` is a data address, or empty where `fault` says why there is none."""

    name: str
    true: str
    predicted: str
    confidence: float
    picture: str
    fault: str


def _address(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()


def _merged(evaluations: Sequence[Evaluation]) -> Evaluation:
    """The newest of the test split, or else of any, with the rows that earlier sweeps of the same objects add."""
    newest = next((each for each in evaluations if each.split == "test"), evaluations[0])
    rows = {(row.kind, row.level): row for row in newest.rows}
    for each in evaluations:
        if (each.data, each.objects, each.predicted) == (newest.data, newest.objects, newest.predicted):
            rows |= {(row.kind, row.level): row for row in each.rows if (row.kind, row.level) not in rows}
    kinds = [kind for kind, _ in rows]
    return newest.replace(rows=tuple(sorted(rows.values(), key=lambda row: (kinds.index(row.kind), row.level))))


def _load_file(path: Path) -> Evaluation:
    found = Evaluation.load(path)
    count, known = len(found.labels), range(len(found.classes))
    require(count and found.rows and found.rows[0].kind == "clean", f"{path}: it needs objects, and a clean row first")
    lengths = {len(found.predicted), len(found.confidence), len(found.objects) or count}
    lengths |= {len(row.correct) for row in found.rows}
    require(lengths == {count}, f"{path}: its lists do not all have one entry for each of the {count} labels")
    require(all(label in known for label in found.labels + found.predicted), f"{path}: a label has no class")
    require(all(row.draws > 0 for row in found.rows), f"{path}: a row has no draws")
    return found


def _load(path: Path, data: Path | None) -> tuple[str, Record | None, Evaluation]:
    """A name, the training record if there is one, and the evaluation."""
    if path.is_file():
        evaluation = _load_file(path)
        return evaluation.model or path.stem, None, evaluation
    run = Run.open(path)
    if not (evaluations := stored_evaluations(run)):
        source = data or Path(run.record.data)
        require(source.exists(), f"{path} has no evaluation, and {source} is not there to make one on: pass --data")
        evaluations = [evaluate(path, source, units=find_model(path).encoding.metric_units)]
    return path.resolve().name, run.record, _merged(evaluations)


def _thumbnail(places: Sequence[Path]) -> tuple[str, str]:
    """From the first of `places` that exists: the picture, and why there is none."""
    path = next(filter(os.path.isfile, places), places[0])
    try:
        picture = drawing_of(path)[0](_THUMBNAIL)
    except VoxproofError as error:
        return "", str(error)
    content = io.BytesIO()
    imsave(content, picture, format="png")
    return _address(content.getvalue()), ""


def _mistakes(evaluation: Evaluation, data: Path | None) -> list[Mistake]:
    """The wrong answers that the model was surest of."""
    roots = [*([data.parent if data.is_file() else data] if data else []), Path(evaluation.data)]
    mistakes = []
    for number in worst_mistakes(evaluation)[:MISTAKES]:
        true, predicted = (evaluation.classes[each[number]] for each in (evaluation.labels, evaluation.predicted))
        if evaluation.objects:
            name = evaluation.objects[number]
            picture, fault = _thumbnail([root / name for root in roots])
        else:
            name, picture, fault = f"object {number}", "", "the evaluation names no files"
        mistakes.append(Mistake(name, true, predicted, evaluation.confidence[number], picture, fault))
    return mistakes


def _settings(record: Record | None, evaluation: Evaluation) -> dict[str, Cell]:
    settings: dict[str, Cell] = {"model": evaluation.model}
    if record:
        settings |= {
            "iterations": f"{record.done:,} of {record.iterations:,}, in batches of {record.batch_size}",
            "training seed": str(record.seed),
            "trained with": f"{record.engine} ({record.device}, {record.precision})",
            "trained on": record.data,
            "objects": ", ".join(f"{count:,} {split}" for split, count in record.objects.items()),
            "chosen snapshot": f"iteration {record.best.iteration:,}",
            "versions": ", ".join(f"{name} {version}" for name, version in record.versions.items()),
        }
    return settings | {
        "evaluated on": evaluation.data,
        "split": f"{evaluation.split}, {len(evaluation.labels):,} objects",
        "corruption seed": str(evaluation.seed),
    }


def _settings_table(records: Sequence[Record | None], evaluations: Sequence[Evaluation], names: list[str]) -> Table:
    each = list(map(_settings, records, evaluations, strict=False))
    return Table(["", *names], [(key, *(one.get(key) for one in each)) for key in max(each, key=len)])


def write_report(
    runs: Sequence[str | os.PathLike[str]],
    out: str | os.PathLike[str],
    *,
    data: str | os.PathLike[str] | None = None,
) -> None:
    """Write a page about run folders and stored `Evaluation` files. Later ones are compared with the first.

    A run that has no evaluation gets the default sweep, on `data` or else on the data that it was trained on. The
    pictures come from `data`, or else from where the objects were when they were evaluated.
    """
    require(runs, "give at least one run folder or evaluation file")
    target, source = Path(out), None if data is None else Path(data)
    require(target.suffix.lower() in (".html", ".htm"), f"{target}: the page's name must end in .html")
    titles, records, evaluations = zip(*(_load(Path(run), source) for run in runs), strict=True)
    names = distinct(titles)
    models = [
        {
            "name": name,
            "colour": colour(number),
            "clean": evaluation.rows[0],
            "robustness": robustness_table(evaluation),
            "confusion": confusion_table(evaluation),
            "classes": class_table(evaluation),
            "mistakes": _mistakes(evaluation, source),
        }
        for number, (name, evaluation) in enumerate(zip(names, evaluations, strict=True))
    ]
    environment = Environment(
        loader=PackageLoader("voxproof.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    page = environment.get_template("page.html").render(
        version=__version__,
        models=models,
        settings=_settings_table(records, evaluations, names),
        comparison=comparison_table(evaluations, names) if len(runs) > 1 else None,
        robustness=_address(figure_bytes(robustness_figure(evaluations, names))),
        learning=_address(figure_bytes(learning_figure(records, names))) if any(records) else None,
    )
    with errors_about(target):
        write_text(target, page)

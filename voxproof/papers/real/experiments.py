"""Training each row of the real-scan benchmark, and scoring it once on the scans' test split."""

import csv
import io
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from voxproof.corrupt import Corruption, parse_kind
from voxproof.engines import get_engine
from voxproof.feed.checks import all_hashes, checked, fingerprint
from voxproof.feed.data import Corpus
from voxproof.feed.settings import Sources
from voxproof.geometry.cloud import Hints
from voxproof.inference.model import Model, load_model
from voxproof.io import Dataset, Item, index
from voxproof.io.atomic import write_text
from voxproof.nets import sensing
from voxproof.nets.recipes import recipe
from voxproof.papers.common import Experiment, Request, write_outputs
from voxproof.papers.prepared import clouds_of
from voxproof.papers.real.furnishing import furnished
from voxproof.papers.real.measured import GIVEN, TABLES, TITLES, RealResult
from voxproof.papers.real.refitting import refitted
from voxproof.papers.stored import FORMAT
from voxproof.papers.trials import brief
from voxproof.runs.run import Run
from voxproof.seeding import digest
from voxproof.settings import require
from voxproof.study.evaluation import evaluate
from voxproof.study.measuring import from_scores
from voxproof.study.scoring import score_items
from voxproof.training.loop import run_plan
from voxproof.training.options import Options
from voxproof.training.plan import make_plan

EXPERIMENTS = {"real-scans": Experiment("CAD, real scans and a sensor's hints, on real objects", [*TITLES], [*TABLES])}
FEW = 10
# Of CAD models, real scans and other objects.
_SHARES = (0.3, 0.42, 0.28)
_RATE, _ITERATIONS = 2e-3, 18_000
_WITHHELD = dict(zip(GIVEN, ([Corruption("no-hints", 100)], [Corruption("no-floor", 100)], []), strict=True))
_SIMULATED = [each for kind in ("view=0,45", "cluttered-view=0", "room-view=100") for each in parse_kind(kind)]


@dataclass(frozen=True)
class _Row:
    """`iterations` of None are the default. Its unknowns are `strangers`, or all other objects."""

    data: Sequence[Path]
    iterations: int | None
    others: Sequence[Path] = ()
    parent: Path | None = None
    lr: float | None = None
    shares: tuple[float, ...] = ()
    recipe: str = "scan"
    strangers: Sequence[str] | None = None
    feed: Mapping[str, Any] = field(default_factory=dict)


def _write_list(path: Path, splits: Mapping[str, Iterable[Item]]) -> Path:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(("file", "label", "split", "units", "up", "floor"))
    for split, items in splits.items():
        for item in items:
            require(item.row is None, f"{item.path}: this experiment needs one file for each scan")
            file, hints = os.path.relpath(item.path.resolve(), path.parent.resolve()), item.hints
            up = hints.up and " ".join(map(str, hints.up))
            writer.writerow((file, item.class_name, split, hints.units, up, hints.floor))
    write_text(path, text.getvalue())
    return path


def _few(items: Sequence[Item]) -> list[Item]:
    ordered = sorted(items, key=lambda item: digest(item.key))
    return [item for label in {each.label for each in items} for item in [x for x in ordered if x.label == label][:FEW]]


def _rows(corpus: Corpus, cad: Path | None, extra: Sequence[Item], folder: Path) -> dict[str, _Row]:
    def listed(name: str, sets: Sequence[Dataset], names: Iterable[str] | None = None) -> Path:
        wanted = None if names is None else set(names)
        splits = {
            split: [x for each in sets for x in each.split(split) if wanted is None or x.class_name in wanted]
            for split in ("train", "validation", "test")
        }
        return _write_list(folder / "lists" / f"{name}.csv", splits)

    def everything(name: str, sets: Sequence[Dataset], known: bool, names: Iterable[str] | None = None) -> Path:
        more = tuple(item for item in extra if (item.label >= 0) == known)
        return listed(name, [*sets, replace(sets[0], train=more, validation=(), test=())], names)

    real, most = listed("real", corpus.parts), everything("all-real", corpus.parts, known=True)
    others = [everything("all-other", corpus.others, known=False)] if corpus.others else []
    rows = {"everything": _Row([most], 5_000, others)}
    if cad:
        few = _write_list(folder / "lists" / "ten.csv", {"train": _few(corpus.parts[0].train)})
        parent, shares = folder / "runs" / "cad", _SHARES[: 2 + len(others)]
        rows = {
            "cad": _Row([cad], None),
            "everything": _Row([cad, most], _ITERATIONS, others, parent, _RATE, shares, feed=sensing.WITH_MANY_SCANS),
            "cad-ten": _Row([cad, few], 1_000, parent=parent),
            "cad-tuned": _Row([few], None, parent=parent),
        }
    rows["real"] = _Row([real], 2_500)
    if len(kinds := sorted({item.class_name for each in corpus.others for item in each.train})) > 1:
        half = [everything("half-the-kinds", corpus.others, False, kinds[::2])]
        rows["half-the-kinds"] = replace(rows["everything"], others=half, strangers=kinds[1::2])
    if len(classes := corpus.classes) >= 4:
        rows["half-the-classes"] = _Row([listed("half", corpus.parts, classes[::2])], 2_500, strangers=classes[1::2])
    return rows | {name: _Row([real], 1_500, recipe=name) for name in ("adaptive-binary-32", "voxnet")}


def _on_test(model: Model, corpus: Corpus, row: _Row) -> tuple[dict[str, Any], dict[str, Any]]:
    """The evaluation and the unknowns' figures, for each set of hints."""
    places, seen = (
        {name: label for label, name in enumerate(model.classes)},
        model.stored.seen() if model.stored else set(),
    )
    pairs = list(zip(corpus.split("test"), checked(corpus.split("test")), strict=True))
    items = [replace(x, label=places.get(x.class_name, -1)) for x, facts in pairs if not facts.hashes & seen]
    usable = {
        "units": row.recipe == "scan" and any(facts.metres for _, facts in pairs),
        "units and floor": row.recipe == "scan" and any(facts.metres and facts.has_floor for _, facts in pairs),
    }
    found = {
        given: from_scores(model, items, score_items(model, items, withheld))
        for given, withheld in _WITHHELD.items()
        if usable.get(given, True)
    }
    stored = {given: brief(each).replace(others=(), unknown=()) for given, each in found.items()}
    return stored, {given: each.unknowns(row.strangers) for given, each in found.items()}


def _cad_clouds(request: Request, folder: Path) -> Path:
    return clouds_of(Path(str(request.cad)), folder / "cad-clouds", "default", request.cluster)


def _trained(name: str, row: _Row, request: Request, folder: Path) -> Run:
    tiny, chosen = request.schedule == "tiny", recipe(row.recipe).fed(**row.feed)
    sources = Sources(tuple(map(str, row.data)), tuple(map(str, row.others)), row.shares)
    iterations = request.iterations or (2 if tiny else row.iterations)
    options = Options(sources=sources, iterations=iterations, lr=row.lr, start_from=row.parent)
    plan = make_plan(chosen.shrunk() if tiny else chosen, options)
    engine, out = get_engine(request.engine, request.precision), folder / "runs" / name
    if name == "everything":
        return refitted(plan, run_plan(plan, out.with_name("everything-validated"), engine), out, engine)
    run = run_plan(plan, out, engine)
    if name == "cad":  # Its objects are resized copies of these, which no score may include either.
        original = index(_cad_clouds(request, folder))
        run.add_seen(all_hashes(checked(original.train + original.validation)))
    return run


def _result(name: str, row: _Row, corpus: Corpus, request: Request, folder: Path) -> RealResult:
    run, draws = _trained(name, row, request, folder), 1 if request.schedule == "tiny" else 3
    key = digest(run.record.checksums, fingerprint([corpus.split("test")], hints=True))
    if found := RealResult.current(folder / "results", key, name):
        return found
    with load_model(run, request.engine, request.precision) as model:
        evaluations, unknowns = _on_test(model, corpus, row)
        simulated = None
        if name == "everything" and request.cad:
            simulated = brief(evaluate(model, _cad_clouds(request, folder), _SIMULATED, draws=draws))
    record = run.record.replace(data="", checksums={})
    return RealResult(FORMAT, key, record, evaluations, unknowns, simulated).save(folder / "results", name)


def run(experiment: Experiment, request: Request) -> list[Path]:
    folder = request.out / "real-scans"
    others = (str(request.other),) if request.other else ()
    corpus = Corpus.open(Sources((str(request.data),), others, hints=Hints(units=request.units)))
    require(corpus.parts[0].test, f"{request.data} has too few objects to hold any out for testing")
    cad, extra = None, index(request.extra, corpus.classes, others="keep").split("all") if request.extra else ()
    if request.cad:
        cad = furnished(_cad_clouds(request, folder), folder / "cad", request.cluster)
    done = {
        name: _result(name, row, corpus, request, folder) for name, row in _rows(corpus, cad, extra, folder).items()
    }
    results = {name: done[name] for name in TITLES if name in done}
    return write_outputs({name: make(results) for name, make in TABLES.items()}, {}, request.out)

"""Opening what a report is about: runs, exports, shipped models, snapshots and saved evaluations."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock, Timeout

from voxproof.errors import VoxproofError
from voxproof.io import Item
from voxproof.report.choosing import Choice, Request, choose
from voxproof.report.figures import distinct
from voxproof.report.matching import told_apart
from voxproof.report.objects import MISTAKES, find_objects, with_contents
from voxproof.report.tables import worst_mistakes
from voxproof.report.variants import Design, design_of
from voxproof.runs.models import find_model
from voxproof.runs.run import Record, Run
from voxproof.settings import require
from voxproof.study.results import Evaluation

_TRIES_WHILE_TRAINING = 5


@dataclass(frozen=True)
class Entry:
    """One model in a report.

    Args:
        evaluation: None for a run that has no results to show yet. `note` then says why.
        items: The objects that can be drawn, by their contents.
        live: Whether it is being trained just now.
    """

    name: str
    path: Path
    evaluation: Evaluation | None
    items: dict[str, Item] = field(default_factory=dict)
    note: str = ""
    record: Record | None = None
    design: Design = field(default_factory=Design)
    live: bool = False


def _load_file(path: Path) -> Evaluation:
    found = Evaluation.load(path)
    count, known = len(found.labels), range(len(found.classes))
    require(count and found.rows and found.rows[0].kind == "clean", f"{path}: it needs objects, and a clean row first")
    lengths = {len(found.predicted), len(found.confidence), *(len(row.correct) for row in found.rows)}
    lengths |= {len(each) or count for each in (found.objects, found.contents, found.unknown)}
    require(lengths == {count}, f"{path}: its lists do not all have one entry for each of the {count} labels")
    require(all(label in known for label in found.labels + found.predicted), f"{path}: a label has no class")
    require(all(row.draws > 0 for row in found.rows), f"{path}: a row has no draws")
    require(found.hints.keys() <= {"units", "up", "floor"}, f"{path}: its hints may only be units, up and floor")
    return found if found.contents else with_contents(found, path)


def _of_file(path: Path, request: Request) -> Entry:
    found = _load_file(path)
    items = find_objects(found, worst_mistakes(found)[:MISTAKES], request.sources.paths)
    note = f"These saved results are on {found.data or 'their own data'}: --data only helps to find their pictures."
    elsewhere = {Path(each).resolve() for each in request.sources.paths} - {*map(Path, found.paths or [found.data])}
    return Entry(found.model or path.stem, path, found, items, note * bool(elsewhere))


def _is_live(folder: Path) -> bool:
    """Whether a command holds the run's lock. A killed run holds none."""
    if not (path := folder / ".voxproof.lock").exists():
        return False
    try:
        with FileLock(path, blocking=False):
            return False
    except OSError as error:
        return isinstance(error, Timeout)


def _of_run(path: Path, request: Request, tries: int = _TRIES_WHILE_TRAINING) -> Entry:
    run, live = Run.open(path), _is_live(path)
    net, solver = path / "net.prototxt", path / "solver.prototxt"
    choice = Choice(note="It has no snapshot to evaluate yet.")
    try:
        if run.record.done:
            choice = choose(path, find_model(path), request, live)
        moved = choice.evaluation is not None and choice.evaluation.iteration != run.chosen
    except VoxproofError, OSError:
        # Training removes a snapshot as soon as it has a better one.
        if not (moved := Run.open(path).chosen != run.chosen):
            raise
    if moved and tries > 1:
        return _of_run(path, request, tries - 1)
    if moved:
        choice = Choice(note="Its snapshots change faster than they can be evaluated.")
    # A run that has just started writes these after its record.
    design = design_of(net, solver) if net.exists() and solver.exists() else Design()
    name = run.record.name or path.resolve().name
    return Entry(name, path, choice.evaluation, choice.items, choice.note, run.record, design, live)


def _of_path(path: Path, request: Request) -> Entry:
    if (path / "run.json").exists():
        return _of_run(path, request)
    if path.is_file() and not any(kind in path.name for kind in (".caffemodel", ".solverstate")):
        return _of_file(path, request)
    require(path.suffix != ".json" or path.exists(), f"{path}: no such file")
    model = find_model(path, request.net, request.classes)
    choice = choose(path, model, request, live=False)
    return Entry(model.name, path, choice.evaluation, choice.items, choice.note, design=design_of(model.net))


def _distinct_names(entries: Sequence[Entry]) -> list[str]:
    """Entries of one name get the part of their paths that differs: "a/seed0", or "net (a)"."""
    names = []
    for entry in entries:
        paths = {each.path.resolve().parts for each in entries if each.name == entry.name}
        parts = entry.path.resolve().parts
        depth = next(n for n in range(1, max(map(len, paths)) + 1) if len({each[-n:] for each in paths}) == len(paths))
        ending = "/".join(parts[-depth:])
        names.append(
            entry.name if len(paths) == 1 else ending if parts[-1] == entry.name else f"{entry.name} ({ending})"
        )
    return distinct(names)


def open_entries(paths: Sequence[Path], request: Request) -> list[Entry]:
    """The models under distinct names, each with its evaluation, which is made if it has to be."""
    entries = [_of_path(path, request) for path in paths]
    apart = iter(told_apart([entry.evaluation for entry in entries if entry.evaluation]))
    return [
        replace(entry, name=name, evaluation=next(apart) if entry.evaluation else None)
        for entry, name in zip(entries, _distinct_names(entries), strict=True)
    ]
